/* http_load PORT CONNECTIONS REQUESTS PAUSE_US PATH: asks a server on loopback for "/", and once in a hundred times for
 * PATH. It prints each request's latency in microseconds, from before its write until after its last read. */
#include <arpa/inet.h>
#include <err.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { MOST_CONNECTIONS = 64, ONE_IN = 100 };

static int port, requests, pause_us;
static const char* rare_path;
static atomic_int next_request;
static double* latencies;

static double microseconds(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec * 1e6 + (double)time.tv_nsec / 1e3;
}

static int connect_to_server(void) {
  const struct sockaddr_in server = {AF_INET, htons((uint16_t)port), {htonl(INADDR_LOOPBACK)}, {0}};
  const int connection = socket(AF_INET, SOCK_STREAM, 0), on = 1;
  if (connect(connection, (const struct sockaddr*)&server, sizeof server) != 0) err(1, "connect");
  setsockopt(connection, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  return connection;
}

/* The body is "ok". Returns whether the connection stays open. */
static int read_reply(int connection) {
  char reply[1024] = "";
  for (size_t size = 0; !strstr(reply, "\r\n\r\nok");) {
    const ssize_t got = read(connection, reply + size, sizeof reply - 1 - size);
    if (got <= 0) errx(1, "the reply ended early: %s", reply);
    size += (size_t)got;
  }
  return !strcasestr(reply, "Connection: close");
}

static void* ask(void* unused) {
  int connection = -1;
  for (int number; (number = next_request++) < requests;) {
    char request[256];
    const int size = snprintf(request, sizeof request, "GET %s HTTP/1.1\r\nHost: localhost\r\n\r\n",
                              number % ONE_IN == ONE_IN / 2 ? rare_path : "/");
    if (connection < 0) connection = connect_to_server();
    const double start = microseconds();
    if (write(connection, request, (size_t)size) != size) err(1, "write");
    const int stays_open = read_reply(connection);
    latencies[number] = microseconds() - start;
    if (!stays_open) close(connection), connection = -1;
    if (pause_us) usleep((useconds_t)pause_us);
  }
  return unused;
}

int main(int count, char** words) {
  if (count != 6 || atoi(words[2]) > MOST_CONNECTIONS) errx(2, "usage: PORT CONNECTIONS REQUESTS PAUSE_US PATH");
  port = atoi(words[1]), requests = atoi(words[3]), pause_us = atoi(words[4]), rare_path = words[5];
  latencies = calloc((size_t)requests, sizeof *latencies);
  pthread_t threads[MOST_CONNECTIONS];
  const int connections = atoi(words[2]);
  for (int i = 0; i < connections; ++i) pthread_create(&threads[i], NULL, ask, NULL);
  for (int i = 0; i < connections; ++i) pthread_join(threads[i], NULL);
  for (int i = 0; i < requests; ++i) printf("%.1f\n", latencies[i]);
}

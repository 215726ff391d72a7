/* held_up locks: one thread waits for a lock that is held for long, and one for a lock that is not, beside a pool with
 *                nothing to do. It prints the seconds that each waited.
 * held_up kinds: waits for one thing of each kind, while threads called "bystander" keep every CPU busy.
 * held_up starved: six threads share one connection.
 * held_up returns, held_up quits: the process ends while a thread that nobody waits for spins. The main thread ends it
 *                once a worker is done, or the worker does so itself.
 * held_up rally SECONDS: two threads wake each other, with an uneven pause. Each prints its name, its life and its CPU
 *                time in seconds, and how often it blocked. */
#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

static atomic_int done;

static double seconds_on(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void must(int succeeded) {
  if (succeeded) return;
  perror("held_up");
  exit(1);
}

static pthread_t start(const char* name, void* (*run)(void*), void* argument) {
  pthread_t thread;
  must(pthread_create(&thread, NULL, run, argument) == 0);
  pthread_setname_np(thread, name);
  return thread;
}

enum { ROUNDS = 12 };
struct contest {
  pthread_mutex_t lock;
  sem_t taken, released;
  double waited;
};
static struct contest slow = {.lock = PTHREAD_MUTEX_INITIALIZER}, quick = {.lock = PTHREAD_MUTEX_INITIALIZER};

FRAME void rebuild_index(void) {
  pthread_mutex_lock(&slow.lock);
  sem_post(&slow.taken);
  for (const double end = seconds_on(CLOCK_MONOTONIC) + 0.005; seconds_on(CLOCK_MONOTONIC) < end;) continue;
  usleep(35000);
  pthread_mutex_unlock(&slow.lock);
}
FRAME void bump_counter(void) {
  pthread_mutex_lock(&quick.lock);
  sem_post(&quick.taken);
  usleep(8000);
  pthread_mutex_unlock(&quick.lock);
}
FRAME void look_up(void) { pthread_mutex_lock(&slow.lock); }
FRAME void read_counter(void) { pthread_mutex_lock(&quick.lock); }

static void* hold(void* argument) {
  struct contest* contest = argument;
  for (int i = 0; i < ROUNDS; ++i) {
    contest == &slow ? rebuild_index() : bump_counter();
    sem_wait(&contest->released);
  }
  return NULL;
}

static void* contend(void* argument) {
  struct contest* contest = argument;
  for (int i = 0; i < ROUNDS; ++i) {
    sem_wait(&contest->taken);
    const double begun = seconds_on(CLOCK_MONOTONIC);
    contest == &slow ? look_up() : read_counter();
    contest->waited += seconds_on(CLOCK_MONOTONIC) - begun;
    pthread_mutex_unlock(&contest->lock);
    sem_post(&contest->released);
  }
  return NULL;
}

static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t queue_changed = PTHREAD_COND_INITIALIZER;

FRAME void* await_job(void* unused) {
  pthread_mutex_lock(&queue_lock);
  while (!done) pthread_cond_wait(&queue_changed, &queue_lock);
  pthread_mutex_unlock(&queue_lock);
  return unused;
}

static void locks(void) {
  pthread_t pool[8];
  for (int i = 0; i < 8; ++i) pool[i] = start("pool", await_job, NULL);
  const pthread_t threads[] = {start("indexer", hold, &slow), start("reader", contend, &slow),
                               start("counter", hold, &quick), start("reporter", contend, &quick)};
  for (int i = 0; i < 4; ++i) pthread_join(threads[i], NULL);
  pthread_mutex_lock(&queue_lock);
  done = 1;
  pthread_cond_broadcast(&queue_changed);
  pthread_mutex_unlock(&queue_lock);
  for (int i = 0; i < 8; ++i) pthread_join(pool[i], NULL);
  printf("%f %f\n", slow.waited, quick.waited);
}

enum { PAUSE_US = 60000, FILE_BYTES = 1 << 20 };
static char block[FILE_BYTES];

static void* stand_by(void* unused) {
  while (!done) continue;
  return unused;
}

FRAME void* send_late(void* descriptor) {
  usleep(PAUSE_US);
  must(write(*(int*)descriptor, "x", 1) == 1);
  return NULL;
}

FRAME void on_disk(int file) { must(pwrite(file, block, sizeof block, 0) > 0 && fsync(file) == 0); }
FRAME void on_page(const volatile char* mapped) { block[0] = mapped[FILE_BYTES / 2]; }
FRAME void on_socket(int socket) { must(read(socket, block, 1) == 1); }
FRAME void on_pipe(int pipe) { must(read(pipe, block, 1) == 1); }
FRAME void on_poll(int pipe) { must(poll(&(struct pollfd){.fd = pipe, .events = POLLIN}, 1, -1) == 1); }
FRAME void on_child(pid_t child) { must(waitpid(child, NULL, 0) == child); }
FRAME void on_timer(void) { usleep(PAUSE_US); }

static void wait_for_sender(void (*wait)(int), int from, int to) {
  const pthread_t sender = start("sender", send_late, &to);
  wait(from);
  pthread_join(sender, NULL);
}

static void kinds(void) {
  for (long cpu = sysconf(_SC_NPROCESSORS_ONLN); cpu > 0; --cpu) start("bystander", stand_by, NULL);
  const int file = open("/var/tmp", O_TMPFILE | O_RDWR, 0600);
  for (int i = 0; i < 8; ++i) {
    on_disk(file);
    must(posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED) == 0);
    char* mapped = mmap(NULL, FILE_BYTES, PROT_READ, MAP_SHARED, file, 0);
    on_page(mapped);
    munmap(mapped, FILE_BYTES);
  }

  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  const int listener = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
  must(bind(listener, &address, size) == 0 && listen(listener, 1) == 0 && getsockname(listener, &address, &size) == 0);
  must(connect(client, &address, size) == 0);
  wait_for_sender(on_socket, client, accept(listener, NULL, NULL));

  int ends[2];
  must(pipe(ends) == 0);
  wait_for_sender(on_pipe, ends[0], ends[1]);
  wait_for_sender(on_poll, ends[0], ends[1]);
  const pid_t child = fork();
  if (child == 0) _exit(usleep(PAUSE_US));
  on_child(child);
  on_timer();
}

static sem_t connections;

FRAME void get_connection(void) { sem_wait(&connections); }
FRAME void* handle_request(void* unused) {
  for (int i = 0; i < 4; ++i) {
    get_connection();
    usleep(10000);
    sem_post(&connections);
    usleep(1000);
  }
  return unused;
}

static void starved(void) {
  pthread_t pool[6];
  sem_init(&connections, 0, 1);
  for (int i = 0; i < 6; ++i) pool[i] = start("pool", handle_request, NULL);
  for (int i = 0; i < 6; ++i) pthread_join(pool[i], NULL);
}

FRAME void* last_job(void* quits) {
  usleep(300000);
  if (quits) exit(0);
  return NULL;
}

static void leave_running(int worker_quits) {
  start("bystander", stand_by, NULL);
  pthread_join(start("worker", last_job, worker_quits ? block : NULL), NULL);
}

static sem_t turns[2];
static double rally_end;

FRAME void* play(void* side) {
  const int own = side != NULL;
  const double begun = seconds_on(CLOCK_MONOTONIC);
  for (unsigned hit = 1; !done; ++hit) {
    if (own && hit % 4096 == 0) usleep(3000);
    if (own && hit % 64 == 0) done = seconds_on(CLOCK_MONOTONIC) > rally_end;
    sem_post(&turns[!own]);
    if (!done) sem_wait(&turns[own]);
  }
  sem_post(&turns[!own]);
  struct rusage usage;
  getrusage(RUSAGE_THREAD, &usage);
  printf("%s %f %f %ld\n", own ? "left" : "right", seconds_on(CLOCK_MONOTONIC) - begun,
         seconds_on(CLOCK_THREAD_CPUTIME_ID), usage.ru_nvcsw);
  return NULL;
}

static void rally(double seconds) {
  rally_end = seconds_on(CLOCK_MONOTONIC) + seconds;
  const pthread_t left = start("left", play, &turns), right = start("right", play, NULL);
  pthread_join(left, NULL);
  pthread_join(right, NULL);
}

int main(int argc, char** argv) {
  sem_t* const semaphores[] = {&slow.taken, &slow.released, &quick.taken, &quick.released, &turns[0], &turns[1]};
  for (int i = 0; i < 6; ++i) sem_init(semaphores[i], 0, 0);
  if (argc == 2 && strcmp(argv[1], "locks") == 0)
    locks();
  else if (argc == 2 && strcmp(argv[1], "kinds") == 0)
    kinds();
  else if (argc == 2 && strcmp(argv[1], "starved") == 0)
    starved();
  else if (argc == 2 && (strcmp(argv[1], "returns") == 0 || strcmp(argv[1], "quits") == 0))
    leave_running(strcmp(argv[1], "quits") == 0);
  else if (argc == 3 && strcmp(argv[1], "rally") == 0)
    rally(strtod(argv[2], NULL));
  else
    return 2;
  return 0;
}

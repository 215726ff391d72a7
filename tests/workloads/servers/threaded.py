"""A server with a thread for each connection, or gunicorn's application. Like the others here, it prints its port, and
takes 40 ms for the paths /compute, /lock and /backend. Its path /sleep makes it their backend, on the port $BACKEND."""

import http.server
import os
import threading
import time
import urllib.request

cache_lock = threading.Lock()


def render_report():
    end = time.monotonic() + 0.04
    while time.monotonic() < end:
        sum(range(200))


def refresh_cache(locked):
    with cache_lock:
        locked.set()
        time.sleep(0.04)


def read_cache():
    locked = threading.Event()
    threading.Thread(target=refresh_cache, args=(locked,)).start()
    locked.wait()
    with cache_lock:
        pass


def ask_backend():
    opener.open(f"http://127.0.0.1:{os.environ['BACKEND']}/sleep").read()


opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
WORK = {"/compute": render_report, "/lock": read_cache, "/backend": ask_backend, "/sleep": lambda: time.sleep(0.04)}


def application(environment, start_response):
    WORK.get(environment["PATH_INFO"], bool)()
    start_response("200 OK", [("Content-Length", "2")])
    return [b"ok"]


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        WORK.get(self.path, bool)()
        self.send_response_only(200)
        self.send_header("Content-Length", "2")
        self.end_headers()
        self.wfile.write(b"ok")


if __name__ == "__main__":
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    print(server.server_port, flush=True)
    server.serve_forever()

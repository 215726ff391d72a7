# Leaks 1 MB a second beside a hundred times that churn, a scratch buffer and a cache that is full.
import collections
import itertools
import time

sessions = []
cache = collections.deque(maxlen=100)


def leak_session():
    sessions.append(bytes(5000))


def fill_cache():
    cache.append(bytes(5000))


def take_scratch():
    return bytes(4 << 20)


def handle_request():
    for _ in range(100):
        bytes(5000)


def serve():
    for _ in range(cache.maxlen):
        fill_cache()
    open("ready", "w").close()
    start = time.monotonic()
    for request in itertools.count(1):
        handle_request()
        leak_session()
        fill_cache()
        if request % 20 == 0:
            scratch = take_scratch()
        time.sleep(max(0, start + request / 200 - time.monotonic()))


serve()

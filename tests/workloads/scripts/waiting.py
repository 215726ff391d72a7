"""One thread sleeps, and two take the GIL from each other."""

import threading
import time


def nap():
    time.sleep(600)


def compete():
    while True:
        pass


for target in nap, compete, compete:
    threading.Thread(target=target, name=target.__name__).start()
time.sleep(0.2)
print("ready", flush=True)

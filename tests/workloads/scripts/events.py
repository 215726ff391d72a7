"""Faults pages and makes a system call, each from a function of its own, until a profiler has had time to see it."""

import mmap
import os
import time


def touch() -> None:
    with mmap.mmap(-1, mmap.PAGESIZE) as page:
        page[0] = 1


def ask() -> None:
    os.getppid()


def serve() -> None:
    for _ in range(400):
        touch()
        ask()
        time.sleep(0.003)


serve()

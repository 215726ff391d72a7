"""Spins at known points, and prints the interpreter's own traceback of each, in the form of a folded stack.

Each point is a function whose name begins with at_, and spins on one line.
"""

import asyncio
import ctypes
import multiprocessing
import os
import sys
import threading
import time


def tell(frame):
    frames = []
    while frame:
        code = frame.f_code
        frames.append("%s|%s|%d" % (getattr(code, "co_qualname", code.co_name), code.co_filename, frame.f_lineno))
        frame = frame.f_back
    os.write(1, (";".join(reversed(frames)) + "\n").encode())


def spin():
    tell(sys._getframe(1))
    end = time.thread_time() + 0.06
    while time.thread_time() < end:
        for _ in range(3000):
            pass


def at_sort_key(value):
    spin()
    return value


def at_callback(a, b):
    spin()
    return 0


def at_generator():
    yield spin()


def delegate():
    yield from at_generator()


async def at_coroutine():
    await asyncio.sleep(0)
    spin()


async def awaiting():
    await at_coroutine()


def at_thread():
    spin()


def at_child():
    spin()


def at_depth():
    spin()


def recurse(depth):
    return recurse(depth - 1) if depth else at_depth()


def at_größe_函数():
    spin()


class Shape:
    def __init__(self):
        self.at_method()

    def at_method(self):
        try:
            (
                lambda: None,
                spin(),
            )
        finally:
            pass


def main():
    Shape()
    sorted([1], key=at_sort_key)
    compare = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(at_callback)
    ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), 2, 4, compare)
    list(delegate())
    asyncio.run(awaiting())
    for worker in threading.Thread(target=at_thread), multiprocessing.get_context("fork").Process(target=at_child):
        worker.start()
        worker.join()
    recurse(900)
    at_größe_函数()
    # Each is freed before the next is made, which then gets its addresses.
    for number in range(8):
        names = {"spin": spin}
        exec("def at_reused_%d():\n spin()" % number, names)
        names.pop("at_reused_%d" % number)()
        del names


main()

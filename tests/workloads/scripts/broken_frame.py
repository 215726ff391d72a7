"""Spins while its caller's frame points to a string instead of its code. For Python 3.14."""

import ctypes
import sys
import time

VALUE = "a value that must not be taken for a name " * 9


def spin():
    # The fourth word of a frame object points to the interpreter's frame, whose first is its code.
    frame = ctypes.c_void_p.from_address(id(sys._getframe(1)) + 24).value
    code = ctypes.c_void_p.from_address(frame)
    saved, code.value = code.value, id(VALUE)
    while time.process_time() < 0.4:
        pass
    code.value = saved


spin()

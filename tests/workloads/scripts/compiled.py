"""Runs in compiled code, which a native sort calls back."""

import sys
import time

assert sys._jit.is_enabled()


def heavy(count):
    total = 1000
    for number in range(1000, 1000 + count):
        total += number
    return total


def light(count):
    total = 1000
    for number in range(1000, 1000 + count):
        total += number
    return total


def rank(value):
    return heavy(9000) + light(3000) + value


def outer(values):
    return sorted(values, key=rank)


while time.thread_time() < 0.5:
    outer(range(20))

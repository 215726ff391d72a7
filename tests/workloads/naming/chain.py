"""Spins in outer > middle > inner for half a second of CPU time."""

import time


def inner(n):
    total = 0
    for i in range(n):
        total += i * i
    return total


def middle(n):
    return inner(n) + 1


def outer(n):
    return middle(n) + 1


while time.process_time() < 0.5:
    outer(100000)

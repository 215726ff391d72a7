"""Runs one function under twin callers, which are made anew and freed many times between two samples."""

import itertools


def leaf():
    for _ in range(4000):
        pass


def left(made, depth):
    return right(made, depth - 1) if depth else made()


def right(made, depth):
    return left(made, depth - 1) if depth else made()


shared = {"leaf": leaf, "__builtins__": __builtins__}
print("started", flush=True)
for number in itertools.count():
    # Some live for many samples. Each gets the addresses of the last, and no global changes.
    names = {}
    exec(compile("def made%05d(): leaf()" % (number % 99999), "file%d.py" % (number % 7), "exec"), shared, names)
    for call in range(300 if number % 50 == 0 else 3):
        (left if call % 2 else right)(*names.values(), 9)
    del names

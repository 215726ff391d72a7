"""Makes many small calls beneath 30 different Python functions. The argument is the number of calls, in thousands."""

import sys
from typing import Any


def add(a: int, b: int) -> int:
    return a + b


def level_0(thousands: int) -> None:
    for _ in range(thousands):
        total = 0
        for i in range(1000):
            total = add(total, i)


names: dict[str, Any] = globals()
exec("".join(f"def level_{n}(thousands): level_{n - 1}(thousands)\n" for n in range(1, 28)))
names["level_27"](int(sys.argv[1]))

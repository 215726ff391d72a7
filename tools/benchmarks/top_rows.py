"""What `skewless top` takes while it runs."""

import time
from collections.abc import Iterator
from pathlib import Path

from .bench import Bench, Words, cpu_seconds_of
from .collector_rows import busy_on_every_cpu
from .table import Figure, Line, at_most


def reaped_cpu_seconds(pid: int) -> float:
    """Of the children that it has waited for, such as those that read symbols."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[13]) + int(fields[14])) / 100


def memory_bytes(pid: int) -> int:
    """Private memory, and the intervals that it keeps in files in memory."""
    (anonymous,) = (line for line in Path(f"/proc/{pid}/status").read_text().splitlines() if line.startswith("RssAnon"))
    kept = 0
    for file in Path(f"/proc/{pid}/fd").iterdir():
        try:
            kept += file.stat().st_blocks * 512 if "memfd:" in str(file.readlink()) else 0
        except FileNotFoundError:
            continue
    return 1024 * int(anonymous.split()[1]) + kept


def top(bench: Bench) -> Iterator[Line]:
    """the CPU time and memory of `top` in a terminal"""
    # Its history is full after a minute.
    filling, window, windows = bench.size(65), bench.size(20), bench.rounds(3)
    tmux = ["tmux", "-f", "/dev/null", "-S", "tmux.socket"]
    command: Words = [bench.skewless, "top", "--", *busy_on_every_cpu(filling + window * windows + 5)]
    collector = int(bench.run([*tmux, "new-session", "-dP", "-F", "#{pane_pid}", "-x", 120, "-y", 40, *command]).out)
    try:
        time.sleep(filling)
        viewer = int(bench.run(["pgrep", "-P", collector, "-x", "skewless"]).out)

        def cpu_seconds() -> float:
            return cpu_seconds_of(collector) + cpu_seconds_of(viewer) + reaped_cpu_seconds(viewer)

        shares, memories = [], [memory_bytes(collector) + memory_bytes(viewer)]
        for _ in range(windows):
            before = cpu_seconds()
            time.sleep(window)
            shares.append(100 * (cpu_seconds() - before) / window)
            memories.append(memory_bytes(collector) + memory_bytes(viewer))
    finally:
        bench.run([*tmux, "kill-server"])
    yield at_most("`top` on `xz` on every CPU: share of a core, with its viewer", Figure.of(shares), 2, "%")
    yield Line("… their private memory, with the last minute's samples", f"{memories[-1] / 1e6:.1f} MB")
    yield at_most(f"… to that {window * windows} s before", Figure.of([memories[-1] / memories[0]]), 1.05)

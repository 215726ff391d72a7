"""What an event costs, and what a storm of them does."""

import os
from collections.abc import Iterator

from .bench import PROBES, Bench, RunFailed, Words
from .table import Figure, Line, at_most

CAUSE = PROBES / "event_cost"
# Our name for each, and perf's. The last two of perf's need tracefs.
EVENTS = {
    "page-faults": ("page-faults", "page-faults"),
    "syscalls": ("syscalls", "raw_syscalls:sys_enter"),
    "calls": (f"{CAUSE}:probed", f"skewless_bench_{os.getpid()}:probed"),
}
WITH_TRACEFS: Words = ["unshare", "--mount", "sh", "-c", 'mount -t tracefs none /sys/kernel/tracing; exec "$@"', "sh"]


def cost_beside_perf(bench: Bench, kind: str) -> Iterator[Line]:
    count = bench.size(10_000)
    command: Words = [CAUSE, kind, count, 30_000]
    ours, theirs = EVENTS[kind]
    options: Words = ["-NB", "-m", "64M", "-o", "perf.data", "-e", theirs, "-c", 1, "--call-graph", "dwarf"]
    perf: Words = [*WITH_TRACEFS, "perf", "record", *options, "--"]
    own, perfs = [], []
    for _ in range(bench.rounds(5)):
        alone = float(bench.run(command).out)
        own.append((float(bench.run([*bench.record("-e", ours), *command]).out) - alone) / 1000)
        if (complete := bench.report()["samples"]["complete"]) < 0.95 * count:
            raise RunFailed(f"skewless has complete stacks for only {complete} of {count} {kind}")
        perfs.append((float(bench.run([*perf, *command]).out) - alone) / 1000)
    ratio = Figure.of(mine / other for mine, other in zip(own, perfs))
    yield Line(f"time added to each of the {kind}, under 20 to 39 frames", Figure.of(own).text(" µs"))
    yield Line("… by `perf record -e` with DWARF", Figure.of(perfs).text(" µs"))
    yield Line("… skewless to perf", ratio.text(), "below 1×", ratio.value < 1)


def event(bench: Bench) -> Iterator[Line]:
    """the cost of an event with its complete stack, against perf record -e with DWARF"""
    probe = EVENTS["calls"][1]
    bench.run([*WITH_TRACEFS, "perf", "probe", "-q", "-x", CAUSE, "--add", f"{probe}=probed"])
    try:
        for kind in EVENTS:
            yield from cost_beside_perf(bench, kind)
    finally:
        bench.run([*WITH_TRACEFS, "perf", "probe", "-q", "--del", probe])


def storm(bench: Bench) -> Iterator[Line]:
    """a loop that does nothing but fault, under --max-overhead"""
    command: Words = [CAUSE, "page-faults", bench.size(1_000_000), 0]
    for limit in (50, 5):
        walking, covered = [], []
        for _ in range(bench.rounds(3)):
            bench.run([*bench.record("-e", "page-faults", "--max-overhead", limit), *command])
            report = bench.report()
            faults = report["events"][0]
            walking.append(100 * faults["stack_walk_seconds"] / (report["capture"]["seconds"] - faults["stack_walk_seconds"]))
            covered.append(100 * abs(faults["periods"] / faults["occurred"] - 1))
        yield at_most(f"a storm of page faults, `--max-overhead {limit}`: time in samples", Figure.of(walking), limit, "%", 1)
        yield at_most("… the samples' weights against the count", Figure.of(covered), 1, "%", 3)

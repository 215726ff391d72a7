"""How much slower whole programs run, by `skewless overhead`."""

import os
from collections.abc import Iterator

from .bench import PROBES, ROOT, Bench, Words, cpu_count, need
from .table import Figure, Line, at_most


def firefox(bench: Bench) -> Iterator[Line]:
    """a JavaScript-heavy page, beside Firefox's own profiler"""
    need("firefox-esr")
    built_in = ["env", "MOZ_PROFILER_STARTUP=1", "MOZ_PROFILER_STARTUP_INTERVAL=1", "MOZ_PROFILER_STARTUP_FILTERS=*"]
    page: Words = ["env", f"FIREFOX_HOME={bench.scratch}/firefox", ROOT / "tests/workloads/firefox/run"]
    bench.run([*page, 1])  # makes the browser's profile
    arguments: Words = ["--score", "page took ([0-9.]+) ms", "--lower-is-better", "--", *page, bench.size(100)]
    ours, theirs = bench.overhead(bench.rounds(20), arguments, [built_in], warmup=0)

    slowdown, their_slowdown = Figure.interval(ours["score"]), Figure.interval(theirs["score"])
    # A browser's speed varies so much that the interval often holds the limit, and then it gives no verdict.
    holds = None if slowdown.low < 3 < slowdown.high else slowdown.high <= 3
    yield Line("Firefox, every thread: slowdown of a JavaScript-heavy page", slowdown.text("%", 1), "at most 3%", holds)
    estimated = Figure.of(run["estimated_percent"] for run in ours["runs"])
    yield at_most("… by the recordings' own estimate", estimated, 3, "%", 1)
    holds = slowdown.value <= their_slowdown.value / 5
    yield Line("… under the built-in profiler", their_slowdown.text("%", 1), "at least 5× skewless's", holds)
    memory = Figure.of(run["profiler_memory_bytes"] / 1e6 for run in ours["runs"])
    yield at_most("memory with BPF maps, on Firefox", memory, 200, " MB", 0)


def idle(bench: Bench) -> Iterator[Line]:
    """an application that mostly sleeps"""
    with bench.background([PROBES / "stress", "idle", 8]) as application:
        (ours,) = bench.overhead(bench.rounds(15), ["--window", 0.5, "-p", application.pid])
    added = Figure.interval(ours["cpu_use"], "points")
    yield at_most("added CPU use of an idle application (160 wake-ups a second)", added, 0.1, " points", 3)


def estimate(bench: Bench) -> Iterator[Line]:
    """a recording's own estimate at 10 kHz, beside the measured slowdown"""
    (ours,) = bench.overhead(bench.rounds(40), ["-F", 10000, "--", PROBES / "fixed_work", 250])
    measured = Figure.interval(ours["cpu"])
    estimated = Figure.of(run["estimated_percent"] for run in ours["runs"])
    yield Line("slowdown of a loop at 10 kHz, measured", measured.text("%", 1))
    holds = abs(estimated.value - measured.value) <= measured.value / 4
    yield Line("… by the recordings' own estimate", estimated.text("%", 1), "within a quarter of that", holds)


def per_task(bench: Bench) -> Iterator[Line]:
    """--per-task beside the usual clock on each CPU"""
    cases = {"threads that live 0.2 ms": ("threads", 1000), "two threads that switch all the time": ("switches", 50000)}
    for title, (kind, count) in cases.items():
        command: Words = [PROBES / "stress", kind, bench.size(count)]
        clocks = {"a clock on each CPU": bench.record(), "`--per-task`": bench.record("--per-task")}
        results = bench.overhead(bench.rounds(10), ["--", *command], [clocks["`--per-task`"]])
        for (name, prefix), result in zip(clocks.items(), results):
            bench.run([*prefix, *command])
            share = 100 * bench.report()["samples"]["taken"] / 997 / result["median"]["cpu_seconds"]
            slowdown = Figure.interval(result["wall"]).text("%", 1)
            yield Line(f"{title}, with {name}", f"slower by {slowdown}; samples cover {share:.0f}% of the CPU time")


def budget(bench: Bench) -> Iterator[Line]:
    """-F 20000 under --max-overhead 5"""
    options: Words = ["-F", 20000, "--max-overhead", 5]
    (ours,) = bench.overhead(bench.rounds(30), [*options, "--", PROBES / "fixed_work", 400])
    yield at_most("slowdown of a loop with `-F 20000 --max-overhead 5`", Figure.interval(ours["cpu"]), 7, "%", 1)


def short(bench: Bench) -> Iterator[Line]:
    """a command of 50 ms that shares its only CPU with the collector"""
    command: Words = ["perl", "-e", "$sum += $_ for 1 .. 1_000_000"]
    os.sched_setaffinity(0, {cpu_count() - 1})
    try:
        (ours,) = bench.overhead(bench.rounds(150), ["--", *command])
    finally:
        os.sched_setaffinity(0, range(cpu_count()))
    title = f"slowdown of a command of {1000 * ours['median']['wall_seconds']:.0f} ms with no CPU to spare, its tables cached"
    yield at_most(title, Figure.interval(ours["wall"]), 3, "%", 1)

"""How long one sample keeps a thread from its work."""

import ctypes
import json
import os
import re
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from .bench import PROBES, SAMPLY_SKIPPED, Bench, RunFailed, Words, cpu_count
from .table import Figure, Line, at_least, at_most

# Near 1 kHz, but clear of a hypervisor's tick and of each other. A rate changes what its interrupts cost by a little,
# so the samplers take turns at them.
RATES = [887, 941, 1063, 1129]
FEWEST_GAPS = 100
BPF_PROG_TYPE_PERF_EVENT = 7
CLOCK_MONOTONIC_COARSE = 6


def rates_for(names: Sequence[str], turn: int) -> dict[str, int]:
    return {name: RATES[(place + turn) % len(RATES)] for place, name in enumerate(names)}


def probe(bench: Bench, prefix: Words, program: str, options: Words, rates: dict[str, int]) -> Any:
    words = [*prefix, PROBES / program, *options, *(f"{k}={v}" for k, v in rates.items())]
    return json.loads(bench.run(["env", "SKEWLESS_FIXED_PERIOD=1", *words]).out)


def gap_ns(found: Any, name: str) -> float:
    if found[name]["gaps"] < FEWEST_GAPS:
        raise RunFailed(f"found only {found[name]['gaps']} interruptions by {name}: the machine is too busy")
    return float(found[name]["median_ns"])


def completeness(reports: Sequence[Any]) -> Line:
    """A fast wrong walk counts for nothing."""
    return at_least("… complete stacks meanwhile", (100 * each["samples"]["complete"] / each["samples"]["taken"] for each in reports), 99)


def interrupt(bench: Bench) -> Iterator[Line]:
    """a sample of 64 frames, beside an empty BPF program and the peers"""
    # Those that need frame pointers get a run of their own, with the same floor.
    groups = [
        ("interruptions", ["empty", "skewless", "dwarf"] + (["samply"] if bench.samply else [])),
        ("interruptions_fp", ["empty", "fp", "get_stack"]),
        ("interruptions", ["empty", "cut"]),
    ]
    perf_stacks = {"dwarf": "dwarf", "fp": "fp", "cut": "fp"}
    ratios: dict[str, list[float]] = defaultdict(list)
    floors_us, reports = [], []
    for turn in range(bench.rounds(12)):
        for program, names in groups:
            rates = rates_for(names, turn)
            prefix = [word for name in rates if name in perf_stacks for word in bench.perf(perf_stacks[name], rates[name])]
            if "samply" in rates:
                prefix += bench.samply_record(rates["samply"])
            if "skewless" in rates:
                prefix += bench.record("-F", rates["skewless"])
            found = probe(bench, prefix, program, ["-s", 1.5], rates)
            floors_us.append(gap_ns(found, "empty") / 1000)
            for name in names:
                ratios[name].append(gap_ns(found, name) / gap_ns(found, "empty"))
        reports.append(bench.report())

    ours = Figure.of(ratios["skewless"])
    yield Line("interruption by an empty BPF program: the floor", Figure.of(floors_us).text(" µs", 1))
    yield at_most("interruption by skewless, 64 frames without frame pointers, to the floor", ours, 1.15)
    above = Figure.of((mine - 1) / (theirs - 1) for mine, theirs in zip(ratios["skewless"], ratios["dwarf"]))
    yield at_most("… its cost above the floor, to that of `perf record --call-graph dwarf`", above, 0.5)
    yield completeness(reports)
    peers = {"fp": "`perf record -g`, with frame pointers", "dwarf": "`perf record --call-graph dwarf`", "samply": "samply"}
    for name, title in peers.items():
        if name not in ratios:
            yield Line(f"… by {title}", SAMPLY_SKIPPED)
            continue
        theirs = Figure.of(ratios[name])
        yield Line(f"… by {title}", theirs.text(), "above skewless", theirs.value > ours.value)
    yield Line("… by `bpf_get_stack`, with frame pointers", Figure.of(ratios["get_stack"]).text())
    yield Line("… by `perf record -g` without frame pointers, which cuts every stack", Figure.of(ratios["cut"]).text())


def tick(bench: Bench) -> Iterator[Line]:
    """what a sample adds to the scheduler's tick, beside a sample of perf's"""
    rates = {"tick": round(1 / time.clock_getres(CLOCK_MONOTONIC_COARSE)), "dwarf": RATES[1]}
    options: Words = ["-s", 6 * FEWEST_GAPS / rates["tick"]]
    added_us, ratios, reports = [], [], []
    for _ in range(bench.rounds(15)):
        # perf runs in both, so that the tick finds the same caches.
        perf = bench.perf("dwarf", rates["dwarf"])
        without = probe(bench, perf, "interruptions", options, rates)
        within = probe(bench, [*perf, *bench.record("--clock", "tick")], "interruptions", options, rates)
        # What an interrupt costs drifts between two runs, so each tick is held against perf's samples of its own run.
        ratios.append(gap_ns(within, "tick") / gap_ns(within, "dwarf") - gap_ns(without, "tick") / gap_ns(without, "dwarf"))
        added_us.append(ratios[-1] * gap_ns(within, "dwarf") / 1000)
        reports.append(bench.report())
    yield Line("time that a sample of 64 frames adds to the scheduler's tick", Figure.of(added_us).text(" µs", 1))
    yield at_most("… to a whole interruption by `perf record --call-graph dwarf`", Figure.of(ratios), 0.2)
    yield completeness(reports)


def calibration(bench: Bench) -> Iterator[Line]:
    """a recording's own cost for each sample, beside what the thread feels"""
    ratios = []
    for turn in range(bench.rounds(10)):
        rates = rates_for(["skewless"], turn)
        felt_ns = gap_ns(probe(bench, bench.record("-F", rates["skewless"]), "interruptions", ["-s", 2], rates), "skewless")
        ratios.append(1000 * bench.report()["overhead"]["per_sample_us"] / felt_ns)
    close = sum(abs(ratio - 1) <= 0.25 for ratio in ratios)
    yield Line("a recording's cost for each sample, to what the thread feels", Figure.of(ratios).text())
    yield Line("… within a quarter", f"{close} of {len(ratios)}", "9 in 10", 10 * close >= 9 * len(ratios))


def mean_program_ns(descriptors: str) -> float:
    """From the text of a process's /proc/PID/fdinfo/*: the time per run of its programs for perf events."""
    pattern = rf"prog_type:\s+{BPF_PROG_TYPE_PERF_EVENT}\n.*?run_time_ns:\s+(\d+)\nrun_cnt:\s+(\d+)"
    programs = re.findall(pattern, descriptors, re.DOTALL)
    runs = sum(int(count) for _, count in programs)
    if runs == 0:
        raise RunFailed("the kernel counted no runs of skewless's BPF program")
    return sum(int(time) for time, _ in programs) / runs


def changing(bench: Bench) -> Iterator[Line]:
    """time in the BPF program on cc1plus, beside bpf_get_stack"""
    # The kernel times every BPF program for as long as this descriptor is open.
    timing = ctypes.CDLL("libbpf.so.1").bpf_enable_stats(0)
    if timing < 0:
        raise RunFailed(f"cannot turn on BPF statistics: {os.strerror(-timing)}")
    cpu = cpu_count() - 1
    warm: list[float] = []
    cold: list[float] = []
    ours, depths, reports = [], [], []
    try:
        for _ in range(bench.rounds(7)):
            # One CPU is sampled and kept busy, so that nearly every run of the program walks a stack.
            script = '"$@" && { cat /proc/$PPID/fdinfo/* || true; }'
            command = ["taskset", "-c", str(cpu), "sh", "-c", script, "sh", *bench.compile_command()]
            ours.append(mean_program_ns(bench.run([*bench.record("--cpu", cpu), *command]).out))
            reports.append(bench.report())
            depths.append(reports[-1]["frames"]["total"] / reports[-1]["samples"]["recorded"])
            for results, megabytes in ((warm, 0), (cold, 8)):
                # The probe has three frames of its own that bpf_get_stack can see.
                options = ["-s", 1, "-d", round(depths[-1]) - 3, "-m", megabytes]
                found = probe(bench, [], "interruptions_fp", options, {"get_stack": RATES[1]})["get_stack"]
                results.append(found["run_ns"] / found["runs"])
    finally:
        os.close(timing)
    title = f"time in skewless's BPF program on `cc1plus`, {Figure.of(depths).value:.0f} frames deep on average"
    yield Line(title, Figure.of(ns / 1000 for ns in ours).text(" µs"))
    yield at_most("… to `bpf_get_stack` at that depth, in a loop", Figure.of(a / b for a, b in zip(ours, warm)), 1.1)
    yield Line("… the same, when that loop roams over 8 MB", Figure.of(a / b for a, b in zip(ours, cold)).text())
    yield completeness(reports)


def bystander(bench: Bench) -> Iterator[Line]:
    """a task that is not a target, beside an empty BPF program"""
    ratios = []
    for turn in range(bench.rounds(12)):
        rates = rates_for(["empty", "skewless"], turn) if turn % 8 < 4 else rates_for(["skewless", "empty"], turn)
        target = ["sh", "-c", "echo sampling; exec sleep 600"]
        with bench.background([*bench.record("-F", rates["skewless"]), *target]) as recorder:
            assert recorder.stdout
            recorder.stdout.readline()
            found = probe(bench, [], "interruptions", ["-s", 1.5], rates)
        ratios.append(gap_ns(found, "skewless") / gap_ns(found, "empty"))
    yield at_most("interruption of a task that is not a target, to the floor", Figure.of(ratios), 1.03)


def skew(bench: Bench) -> Iterator[Line]:
    """what a sampled thread pays among 2, 64 and 2,000 threads"""
    ratios: dict[int, list[float]] = {2: [], 64: [], 2000: []}
    for turn in range(bench.rounds(8)):
        rates = rates_for(["empty", "skewless"], turn)
        for threads, results in ratios.items():
            found = probe(bench, bench.record("-F", rates["skewless"]), "interruptions", ["-s", 1, "-t", threads], rates)
            results.append(gap_ns(found, "skewless") / gap_ns(found, "empty"))
    for threads in (64, 2000):
        figure = Figure.of(many / two for many, two in zip(ratios[threads], ratios[2]))
        title = f"skew: a sampled thread's extra CPU time among {threads:,} threads, to that among 2"
        yield Line(title, figure.text(), "0.9× to 1.1×", 0.9 <= figure.value <= 1.1)

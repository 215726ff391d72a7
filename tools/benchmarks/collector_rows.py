"""What the profiler's own process takes: time, memory and disk."""

import json
import time
from collections.abc import Generator, Iterator
from typing import Any

from .bench import PROBES, SAMPLY_SKIPPED, Bench, Words, cpu_count, cpu_seconds_of
from .table import Figure, Line, at_most


def busy_on_every_cpu(seconds: int) -> Words:
    compress = f"timeout {seconds} xz -1 </dev/urandom >/dev/null"
    return ["sh", "-c", f"for cpu in $(seq {cpu_count()}); do {compress} & done; echo busy; wait"]


def collector(bench: Bench) -> Iterator[Line]:
    """the collector's CPU time and allocations while it records"""
    window_seconds, windows = 2, bench.rounds(5)
    shares = []
    with bench.background([*bench.record(), *busy_on_every_cpu(window_seconds * windows + 3)]) as recorder:
        assert recorder.stdout
        recorder.stdout.readline()
        time.sleep(2)  # until it has built its tables
        for _ in range(windows):
            before = cpu_seconds_of(recorder.pid)
            time.sleep(window_seconds)
            shares.append(100 * (cpu_seconds_of(recorder.pid) - before) / window_seconds / cpu_count())
        recorder.wait()
    yield at_most("the collector while recording `xz`: share of a core per busy CPU", Figure.of(shares), 0.3, "%")

    def allocations_a_second(rate: int) -> float:
        counted = ["env", f"LD_PRELOAD={PROBES}/libcount_allocations.so", *bench.record("-F", rate, "-d", 4)]
        readings = []
        with bench.background([*counted, PROBES / "fixed_work", 60000]) as recorder:
            for seconds in (1.5, 2):
                time.sleep(seconds)
                readings.append(int.from_bytes((bench.scratch / "allocations").read_bytes(), "little"))
            recorder.wait()
        return (readings[1] - readings[0]) / 2

    # Reading /proc and meeting a new address allocate, and cost the same at any rate.
    added = Figure.of((allocations_a_second(9997) - allocations_a_second(997)) / 9000 for _ in range(bench.rounds(3)))
    yield Line("… allocations for each further sample", added.text("", 3), "none: under 0.01", added.value < 0.01)


def cpu_ms(configuration: Any) -> list[float]:
    return [run["profiler_cpu_ms"] for run in configuration["runs"]]


def perf_to_names(bench: Bench) -> Words:
    # --no-inline spares perf from starting addr2line, which would take it several times as long.
    return ["sh", "-c", '"$@" && perf script --no-inline -i dwarf.data >/dev/null', "sh", *bench.perf("dwarf")]


def to_named_profile(bench: Bench, title: str, prefix: Words, rounds: int, limits: tuple[float, float]) -> Generator[Line, None, Any]:
    """The CPU time on a g++ build, and the most that it may be of perf's and of samply's. Returns the runs without an export."""
    prefixes = [prefix, perf_to_names(bench)]
    if bench.samply:
        prefixes.append(bench.samply_record(997, "--unstable-presymbolicate"))
    plain, ours, *peers = bench.overhead(bench.rounds(rounds), ["--", *bench.build_command()], prefixes, warmup=0)
    yield Line(title, Figure.of(cpu_ms(ours)).text(" ms", 0))
    for name, peer, limit in zip(("`perf record --call-graph dwarf` and `perf script`", "samply"), peers, limits):
        yield at_most(f"… to that of {name}", Figure.of(a / b for a, b in zip(cpu_ms(ours), cpu_ms(peer))), limit)
    if not bench.samply:
        yield Line("… to that of samply", SAMPLY_SKIPPED)
    return plain


def build(bench: Bench) -> Iterator[Line]:
    """CPU time to a named profile, and memory, on a g++ build"""
    title = "CPU time from start to a named profile of a `g++` build"
    plain = yield from to_named_profile(bench, title, bench.record("-o", "run.json.gz"), 4, (0.1, 0.33))
    memory = Figure.of(run["profiler_memory_bytes"] / 1e6 for run in plain["runs"])
    yield at_most("memory with BPF maps, on that build", memory, 43, " MB", 0)
    yield at_most("… the collector's CPU time for each sample, though nearly every stack is new", Figure.of([collector_us(bench)]), 2.5, " µs")


def collector_us(bench: Bench) -> float:
    """Of the last recording, with its start and its end."""
    report = bench.report()
    return float(1e6 * report["overhead"]["collector_cpu_seconds"] / report["samples"]["recorded"])


def many_cpus(bench: Bench) -> Iterator[Line]:
    """the pipeline, fed 128 CPUs' samples of a build by replay"""
    bench.run(["cmake", "--build", bench.skewless.parent, "--target", "many_cpus"])
    bench.run([*bench.record(), *bench.build_command()])
    replay: Words = [bench.skewless.parent / "many_cpus", "run.skl", 128, bench.size(10)]
    runs = [json.loads(bench.run(replay).out) for _ in range(bench.rounds(3))]
    yield at_most("cores that the pipeline needs for a build on 128 CPUs", Figure.of(run["cores"] for run in runs), 1 / 3)
    missing = sum(run["taken"] - run["recorded"] for run in runs)
    yield Line("… samples that it does not record", f"{missing:,}", "none", missing == 0)


def size(bench: Bench) -> Iterator[Line]:
    """the size of a recording, beside perf's"""
    for title, command in (("`xz`", busy_on_every_cpu(bench.size(5))), ("a `g++` build", bench.build_command())):
        sizes = []
        for _ in range(bench.rounds(2)):
            for prefix in (bench.record(), bench.perf("dwarf"), bench.perf("fp")):
                bench.run([*prefix, *command])
            sizes.append({name: (bench.scratch / name).stat().st_size for name in ("run.skl", "dwarf.data", "fp.data")})
        ours = Figure.of(each["run.skl"] / 1e3 for each in sizes)
        yield Line(f"size of a recording of {title}, with its names", ours.text(" kB", 0))
        for peer, name, limit in (("--call-graph dwarf", "dwarf.data", 0.01), ("-g", "fp.data", 0.1)):
            ratio = Figure.of(each["run.skl"] / each[name] for each in sizes)
            yield at_most(f"… to that of `perf record {peer}`", ratio, limit, digits=4)


def startup(bench: Bench) -> Iterator[Line]:
    """wall time added around true"""
    commands: list[Words] = [["true"], [bench.skewless, "record", "--", "true"], ["perf", "record", "-No", "perf.data", "--", "true"]]
    rounds = [[bench.run(command).wall_seconds for command in commands] for _ in range(bench.rounds(5))]
    yield Line("wall time added around `true`, with the export", Figure.of(1000 * (b - a) for a, b, _ in rounds).text(" ms", 0))
    yield at_most("… to that of `perf record` alone", Figure.of((b - a) / (c - a) for a, b, c in rounds), 1)
    if bench.released:
        commands[2] = [bench.released, "record", "--", "true"]
        rounds = [[bench.run(command).wall_seconds for command in commands] for _ in range(bench.rounds(21))]
        yield at_most("… to that of version 0.1", Figure.of((b - a) / (c - a) for a, b, c in rounds), 0.5)


def scaling(bench: Bench) -> Iterator[Line]:
    """ten times the samples, processes and mappings"""
    for kind, count in (("processes", 300), ("mappings", 2000)):
        ratios = []
        for _ in range(bench.rounds(3)):
            costs = []
            for factor in (1, 10):
                bench.run([*bench.record(), PROBES / "stress", kind, factor * bench.size(count)])
                exporting = bench.run([bench.skewless, "export", "run.skl", "-o", "run.json.gz"]).cpu_seconds
                costs.append(bench.report()["overhead"]["collector_cpu_seconds"] + exporting)
            ratios.append(costs[1] / costs[0])
        yield at_most(f"CPU time to record and export ten times the {kind} (from {count:,})", Figure.of(ratios), 11)

    for factor in (1, 10):
        bench.run([*bench.record("-F", 20000, output=f"{factor}.skl"), PROBES / "fixed_work", factor * bench.size(700)])
    times, memories = [], []
    for _ in range(bench.rounds(5)):
        peak = ["/usr/bin/time", "-f", "%M", "-o", "/dev/stdout"]
        few, many = (bench.run([*peak, bench.skewless, "export", f"{n}.skl", "-o", "run.json.gz"]) for n in (1, 10))
        times.append(many.cpu_seconds / few.cpu_seconds)
        memories.append(int(many.out) / int(few.out))
    samples = bench.report("1.skl")["samples"]["recorded"]
    yield at_most(f"CPU time to export ten times the samples (from {samples:,})", Figure.of(times), 11)
    yield at_most("… its memory, with the same stacks", Figure.of(memories), 1.2)


def loss(bench: Bench) -> Iterator[Line]:
    """10 kHz on every core for a minute"""
    seconds = bench.size(60)
    bench.run([*bench.record("-F", 10000), *busy_on_every_cpu(seconds)])
    report = bench.report()
    samples = report["samples"]
    title = f"samples lost at 10 kHz on {cpu_count()} busy CPUs in {seconds} s"
    yield Line(title, f"{samples['lost']:,} of {samples['taken']:,}", "none", samples["lost"] == 0 < samples["taken"])
    yield Line("… the collector's CPU time for each, start and finish included", f"{collector_us(bench):.2f} µs")

"""What a sample costs in each language: beside the cheapest peers, and beside an earlier build."""

import gzip
import json
import math
import re
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from .bench import ANY_STATUS, SAMPLY_SKIPPED, Bench, RunFailed, Words, conda
from .collector_rows import perf_to_names
from .java_rows import javac, jdk
from .node_rows import node, typescript
from .script_rows import DEBIAN_PYTHON, PY_SPY, REAL_WORK
from .table import Figure, Line, at_most


@dataclass(frozen=True)
class Profiler:
    title: str
    command: Words  # runs the program, and leaves a profile with complete stacks and names
    count_samples: Callable[[], int]
    limit: float = 0.5  # of skewless's cost, to this one's


def added_us(bench: Bench, plain: Words, profilers: Sequence[Profiler], rounds: int) -> list[Figure]:
    """The CPU time of all processes beyond that of a plain run, for each sample, give or take two standard errors."""
    commands = [plain, *(each.command for each in profilers)]
    seconds: list[list[float]] = [[] for _ in commands]
    samples = [0] * len(profilers)
    bench.run(profilers[0].command)  # fills the caches of files and of tables
    for turn in range(rounds):
        for place in range(len(commands)):
            index = (place + turn) % len(commands)
            seconds[index].append(bench.run(commands[index]).cpu_seconds)
            if index > 0:
                samples[index - 1] += profilers[index - 1].count_samples()

    def figure(profiled: Sequence[float], count: int) -> Figure:
        added = [1e6 * (a - b) * rounds / count for a, b in zip(profiled, seconds[0])]
        mean, error = statistics.mean(added), 2 * statistics.stdev(added) / math.sqrt(rounds)
        return Figure(mean, mean - error, mean + error)

    return [figure(profiled, count) for profiled, count in zip(seconds[1:], samples)]


def beside_peers(bench: Bench, title: str, plain: Words, peers: Sequence[Profiler], rounds: int) -> Iterator[Line]:
    skewless = Profiler("skewless", [*bench.record(), *plain], lambda: int(bench.report()["samples"]["recorded"]))
    ours, *others = added_us(bench, plain, [skewless, *peers], bench.rounds(rounds))
    yield Line(f"CPU time added for each sample of {title}, to a named profile", ours.text(" µs", 0))
    for peer, theirs in zip(peers, others):
        # Intervals that allow either give no verdict.
        holds = ours.high <= peer.limit * theirs.low
        is_settled = holds or ours.low > peer.limit * theirs.high
        result = f"{ours.value / theirs.value:.2f}× its {theirs.text(' µs', 0)}"
        yield Line(f"… to that of {peer.title}", result, f"at most {peer.limit:g}×", holds if is_settled else None)


def native_cost(bench: Bench) -> Iterator[Line]:
    """all CPU time that a sample of g++ adds, beside perf and samply"""

    def of_perf() -> int:
        return len(bench.run(["perf", "script", "-G", "-F", "tid", "-i", "dwarf.data"]).out.split())

    def of_samply() -> int:
        profile = json.loads(gzip.decompress((bench.scratch / "samply.json.gz").read_bytes()))
        return sum(thread["samples"]["length"] for thread in profile["threads"])

    plain = bench.compile_command()
    peers = [Profiler("perf with DWARF", [*perf_to_names(bench), *plain], of_perf)]
    if bench.samply:
        peers.append(Profiler("samply", [*bench.samply_record(997, "--unstable-presymbolicate"), *plain], of_samply, 0.25))
    yield from beside_peers(bench, "`g++`", plain, peers, 20)
    if not bench.samply:
        yield Line("… to that of samply", SAMPLY_SKIPPED)


def java_cost(bench: Bench) -> Iterator[Line]:
    """the same of javac, beside Java Flight Recorder"""

    def count() -> int:
        summary = bench.run([jdk(17) / "bin/jfr", "summary", "run.jfr"]).out
        return sum(map(int, re.findall(r"jdk\.ExecutionSample\s+(\d+)", summary)))

    settings = "filename=run.jfr,settings=none,+jdk.ExecutionSample#enabled=true,+jdk.ExecutionSample#period=1ms"
    flags = f"-XX:StartFlightRecording={settings}", "-XX:FlightRecorderOptions=stackdepth=1024"
    plain, recorded = (javac(bench, 17, *options, packages="**/javac/comp") for options in ((), flags))
    yield from beside_peers(bench, "`javac`", plain, [Profiler("Java Flight Recorder", recorded, count)], 20)


def node_cost(bench: Bench) -> Iterator[Line]:
    """the same of tsc, beside node --cpu-prof"""
    profiled: Words = [*ANY_STATUS, node(24), "--cpu-prof", "--cpu-prof-name=run.cpuprofile", *typescript()]

    def count() -> int:
        return len(json.loads((bench.scratch / "run.cpuprofile").read_text())["samples"])

    peers = [Profiler("`node --cpu-prof`", profiled, count)]
    yield from beside_peers(bench, "`tsc`", [*ANY_STATUS, node(24), *typescript()], peers, 20)


def python_cost(bench: Bench) -> Iterator[Line]:
    """the same of Python, beside py-spy and Python 3.15's own sampler"""

    def count() -> int:
        return sum(samples for _, samples in bench.stacks_in("spy.folded"))

    (bench.scratch / "work.py").write_text(REAL_WORK)
    work: Words = ["work.py", bench.size(340)]
    peers = []
    for flag in "", " --nonblocking":
        spy: Words = ["sh", "-c", PY_SPY.format(rate=f"997{flag}"), conda("py-spy", "py-spy")]
        peers.append(Profiler(f"`py-spy{flag}`", [*spy, DEBIAN_PYTHON, *work], count))
    yield from beside_peers(bench, "Debian's Python", [DEBIAN_PYTHON, *work], peers, 20)

    newest = conda("python=3.15", "python")
    own: Words = [newest, "-m", "profiling.sampling", "run", "-r", 997, "--collapsed", "-o", "spy.folded", *work]
    yield from beside_peers(bench, "Python 3.15", [newest, *work], [Profiler("its own sampler", own, count)], 20)


def walk_time(bench: Bench) -> Iterator[Line]:
    """time in the BPF program on javac, tsc, Python and cc1plus, beside the build that --released names"""
    programs: list[tuple[str, Words, float]] = [
        ("`javac`", javac(bench, 17), 0.4),
        ("`tsc`", [*ANY_STATUS, node(24), *typescript()], 0.4),
        ("Debian's Python on `ast`", [DEBIAN_PYTHON, "-c", REAL_WORK, bench.size(340)], 0.4),
        ("`cc1plus`", bench.compile_command(), 0.65),
    ]
    builds = [bench.skewless, *([bench.released] if bench.released else [])]

    def at_once(command: Words) -> list[float]:
        """All builds sample one run, which waits until they are ready."""
        with bench.background(["sh", "-c", 'sleep 1; exec "$@"', "sh", *command]) as program, ExitStack() as stack:
            time.sleep(0.1)
            recorders = [
                stack.enter_context(bench.background([build, "record", "-o", f"{number}.skl", "-p", program.pid]))
                for number, build in enumerate(builds)
            ]
            if any(each.wait() != 0 for each in (program, *recorders)):
                raise RunFailed((bench.scratch / "stderr").read_text(errors="replace")[-1000:])
        return [bench.report(f"{number}.skl")["overhead"]["stack_walk"]["per_sample_us"] for number in range(len(builds))]

    for title, command, limit in programs:
        rounds = [at_once(command) for _ in range(bench.rounds(5))]
        yield Line(f"time in the BPF program on {title}", Figure.of(times[0] for times in rounds).text(" µs", 1))
        if bench.released:
            yield at_most("… to that of version 0.1", Figure.of(ours / earlier for ours, earlier in rounds), limit)

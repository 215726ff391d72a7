"""What `record --heap -p` finds and costs, for native allocators and for HotSpot and Go."""

import math
import re
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from .bench import ROOT, Bench, Words, need
from .java_rows import jdk
from .table import Figure, Line, at_most

SOURCES = ROOT / "tests/workloads/leaking"
SITES = ("first", "second", "third", "fourth", "fifth")
USUAL_PROBES = """
uprobe:{libc}:malloc {{ @size[tid] = arg0; }}
uretprobe:{libc}:malloc /@size[tid]/ {{ @bytes[retval] = @size[tid]; @stack[retval] = ustack; delete(@size[tid]); }}
uprobe:{libc}:free /@bytes[arg0]/ {{ delete(@bytes[arg0]); delete(@stack[arg0]); }}
interval:ms:100 {{ printf("on\\n"); }}
"""


def leaking(bench: Bench) -> Path:
    options = ["-O2", "-fno-builtin", "-fno-optimize-sibling-calls"]
    bench.run(["gcc", *options, "-o", "leaking", SOURCES / "leaking.c"])
    return bench.scratch / "leaking"


@contextmanager
def running(bench: Bench, command: Words) -> Iterator[int]:
    """Gives its pid. What it prints goes to the file `progress`."""
    (bench.scratch / "ready").unlink(missing_ok=True)
    with bench.background(["sh", "-c", 'exec "$@" >progress', "sh", *command]) as process:
        bench.wait_for("ready")
        yield process.pid


def pace(bench: Bench, seconds: float) -> float:
    """The seconds that each step of the running workload takes, over that long from now."""
    start = time.monotonic()
    time.sleep(seconds)
    lines = (bench.scratch / "progress").read_text().split("\n")[:-1]
    marks = [mark for line in lines if (mark := [float(word) for word in line.split()])[0] >= start]
    return (marks[-1][0] - marks[0][0]) / (marks[-1][1] - marks[0][1])


def watching(bench: Bench, pid: int, *options: str) -> AbstractContextManager[int]:
    return bench.recording(pid, "--heap", *options, settling_seconds=0)


def slowdown(bench: Bench, pid: int, rounds: int, seconds: float) -> Figure:
    """Each watched stretch is compared with the mean of those before and after it."""
    before, percents = pace(bench, seconds / 2), []
    for _ in range(bench.rounds(rounds)):
        with watching(bench, pid):
            watched = pace(bench, seconds)
        after = pace(bench, seconds / 2)
        percents.append(100 * (2 * watched / (before + after) - 1))
        before = after
    return Figure.of(percents)


def heap_leak(bench: Bench) -> Iterator[Line]:
    """--heap -p on services that leak 1 MB a second beside a hundred times that churn"""
    program = leaking(bench)
    services: dict[str, Words] = {
        "C, with blocks of 2,000 bytes": [program, "serve", 2000],
        "C, with blocks of 200 bytes": [program, "serve", 200],
        "Python": ["/usr/bin/python3", SOURCES / "leaking.py"],
    }
    for name, command in services.items():
        with running(bench, command) as pid, watching(bench, pid):
            time.sleep(bench.size(20))
        report = bench.report("run.skl", "--heap", "growth", "--frames", "script" if name == "Python" else "mixed")
        growing = {row["function"]: rate for row in report["heap"] if (rate := row["growth_bytes_per_second"]) > 0}
        result = ", ".join(f"{function} {rate / 1e6:.2f} MB/s" for function, rate in growing.items()) or "nothing"
        result += f"; watched {100 * report['heap_total']['watched_share']:.0f}% of the time"
        holds = list(growing) == ["leak_session"] and abs(growing["leak_session"] / 1e6 - 1) <= 0.25
        yield Line(f"what grows in a running service: {name}", result, "only the leak, within a quarter", holds)


def heap_attach(bench: Bench) -> Iterator[Line]:
    """--heap -p on a loop that only allocates and frees, beside bpftrace"""
    need("bpftrace")
    with running(bench, [leaking(bench), "loop"]) as pid:
        yield at_most("slowdown by `--heap -p` of a loop that only allocates", slowdown(bench, pid, 5, 3), 12, "%", 1)
    with running(bench, ["/usr/bin/python3", SOURCES / "busy.py"]) as pid:
        yield at_most("… and of Python on `json`", slowdown(bench, pid, 5, 3), 12, "%", 1)

    # bpftrace would probe every process that has the file, so the loop gets a C library of its own.
    libc = bench.scratch / "libc.so.6"
    libc.write_bytes(Path(bench.run(["gcc", "-print-file-name=libc.so.6"]).out.strip()).read_bytes())
    ours, theirs = [], []
    with running(bench, ["env", f"LD_LIBRARY_PATH={bench.scratch}", leaking(bench), "loop"]) as pid:
        for _ in range(bench.rounds(5)):
            alone = pace(bench, 0.3)
            with watching(bench, pid, "--max-overhead", "10000"):
                ours.append((pace(bench, 0.5) - alone) / 2)
            with bench.background(["bpftrace", "-B", "line", "-q", "-e", USUAL_PROBES.format(libc=libc)]) as tracer:
                assert tracer.stdout
                tracer.stdout.readline()
                theirs.append((pace(bench, 0.5) - alone) / 2)
                tracer.kill()
    for name, costs in ("skewless", ours), ("bpftrace", theirs):
        yield Line(f"time that {name} adds to each `malloc` and `free`", Figure.of(1e9 * each for each in costs).text(" ns", 0))
    yield at_most("… skewless's to bpftrace's", Figure.of(a / b for a, b in zip(ours, theirs)), 0.5)


def agreement(name: str, report: Any, theirs: Mapping[str, float], their_samples: float) -> Line:
    """`theirs` has bytes by function."""
    ours = {row["function"]: row["allocated_bytes"] for row in report["managed_heap"]}

    def shares(amounts: Mapping[str, float]) -> list[float]:
        return [sum(each for key, each in amounts.items() if f".{site}" in key) / sum(amounts.values()) for site in SITES]

    per_sample = 1 / report["managed_heap_total"]["samples"] + 1 / their_samples
    pairs = list(zip(shares(ours), shares(theirs)))
    worst = max(abs(a - b) / math.sqrt(b * (1 - b) * per_sample) for a, b in pairs)
    result = ", ".join(f"{100 * a:.1f}% to {100 * b:.1f}%" for a, b in pairs)
    return Line(f"the five largest sites, to {name}", result, "within three standard errors", worst <= 3)


def heap_java(bench: Bench) -> Iterator[Line]:
    """--heap on a JVM, beside Java Flight Recorder"""
    tools = jdk(17) / "bin"
    bench.run([tools / "javac", "-d", ".", SOURCES / "Sites.java"])
    java: Words = [tools / "java", "-Xmx512m"]
    event = "+jdk.ObjectAllocationSample#enabled=true,+jdk.ObjectAllocationSample#throttle=1000/s"
    flight = [f"-XX:StartFlightRecording=filename=run.jfr,settings=none,{event},+jdk.ObjectAllocationSample#stackTrace=true"]
    bench.run([*bench.record("--heap"), *java, *flight, "Sites", bench.size(60_000_000)])
    text = bench.run([tools / "jfr", "print", "--json", "--stack-depth", 1, "--events", "ObjectAllocationSample", "run.jfr"]).out
    theirs: Counter[str] = Counter()
    samples = re.findall(r'"method": \{.*?\},\s*"name": "([^"]*)",\s*"descriptor".*?"weight": (\d+)', text, re.DOTALL)
    for method, weight in samples:
        theirs[f".{method}"] += int(weight)
    effective = sum(int(weight) for _, weight in samples) ** 2 / sum(int(weight) ** 2 for _, weight in samples)
    yield agreement("Java Flight Recorder's", bench.report(), theirs, effective)
    with running(bench, [*java, "Sites"]) as pid:
        time.sleep(2)
        yield at_most("slowdown of a JVM by `--heap -p`", slowdown(bench, pid, 9, 1), 3, "%", 1)


def heap_go(bench: Bench) -> Iterator[Line]:
    """--heap on Go, beside runtime/pprof"""
    need("golang-go")
    go: Words = ["env", f"GOCACHE={bench.scratch}/cache", f"HOME={bench.scratch}", "go"]
    bench.run([*go, "build", "-o", "sampling", SOURCES / "sites.go", SOURCES / "with_pprof.go"])
    bench.run([*go, "build", "-o", "plain", SOURCES / "sites.go"])
    for program, name in ("./sampling", "Go with `runtime/pprof`"), ("./plain", "Go without it"):
        bench.run([*bench.record("--heap"), program, bench.size(20_000_000)])
        top = bench.run([*go, "tool", "pprof", "-top", "-unit=B", "-sample_index=alloc_space", "p.pb.gz"]).out
        theirs = {function: float(amount) for amount, function in re.findall(r"^ *(\d+)B .*% +(\S+)$", top, re.MULTILINE)}
        yield agreement(f"`runtime/pprof`'s: {name}", bench.report(), theirs, sum(theirs.values()) / (512 << 10))
        with running(bench, [program]) as pid:
            yield at_most(f"slowdown by `--heap -p` of {name}", slowdown(bench, pid, 9, 1), 3, "%", 1)

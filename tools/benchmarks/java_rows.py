"""Attaching to a JVM: how much of javac is named, what that costs, and whether Java Flight Recorder sees the same."""

import gzip
import json
import re
import statistics
import time
import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from .bench import Bench, Words, need
from .script_rows import frames_read
from .table import Figure, Line, at_most, same_share

VERSIONS = 11, 17, 21, 25


def jdk(version: int) -> Path:
    if version == 17:
        need("default-jdk-headless", "openjdk-17-source")
        return Path("/usr/lib/jvm/default-java")
    return need("--conda", f"openjdk={version}") / "lib/jvm"


def javac(bench: Bench, version: int, *jvm_options: str, packages: str = "*/**") -> Words:
    """It compiles its own sources, the module jdk.compiler, which takes some ten seconds of CPU time."""
    folder, listing = bench.scratch / f"jdk{version}", bench.scratch / f"jdk{version}.sources"
    if not listing.exists():
        with zipfile.ZipFile(jdk(version) / "lib/src.zip") as archive:
            archive.extractall(folder, [name for name in archive.namelist() if name.startswith("jdk.compiler/")])
        listing.write_text("\n".join(str(path) for path in folder.glob(f"jdk.compiler/{packages}/*.java")))
    options = ["-nowarn", "-implicit:none", "--patch-module", f"jdk.compiler={folder}/jdk.compiler", "-d", "classes", f"@{listing}"]
    return [jdk(version) / "bin/javac", *(f"-J{option}" for option in jvm_options), *options]


def java_frames(bench: Bench) -> Iterator[Line]:
    """complete stacks and named frames of javac, attached with no flags"""
    for version in VERSIONS:
        yield from frames_read(f"javac {version}", [bench.attach(javac(bench, version)) for _ in range(bench.rounds(3))])


def walk_times(bench: Bench, thread_name: str) -> dict[int, list[float]]:
    """The microseconds in the BPF program of each sample of the threads with this name, by its number of frames."""
    bench.run([bench.skewless, "export", "run.skl", "--thread", thread_name, "-o", "run.json.gz"])
    times = defaultdict(list)
    root = json.loads(gzip.decompress((bench.scratch / "run.json.gz").read_bytes()))
    for process in root, *root["processes"]:
        for thread in process["threads"]:
            costs = {round(row[0]): row[1] + row[4] for row in process["profilerOverhead"]["samples"]["data"]}
            depths: list[int] = []
            for row in thread["stackTable"]["data"]:
                caller = row[thread["stackTable"]["schema"]["prefix"]]
                depths.append(1 if caller is None else depths[caller] + 1)
            schema = thread["samples"]["schema"]
            for row in thread["samples"]["data"]:
                cost = costs.get(round(1000 * row[schema["time"]]))
                if cost is not None and row[schema["stack"]] is not None:
                    times[depths[row[schema["stack"]]]].append(cost)
    return times


def java_walk(bench: Bench) -> Iterator[Line]:
    """time in the BPF program on javac, beside that on stacks of cc1plus that are as deep, and the collector's memory"""
    ours, ratios, depths, memory = [], [], [], []
    for _ in range(bench.rounds(3)):
        with_reader = bench.attach(javac(bench, 17))["overhead"]["collector_memory_bytes"]
        java = walk_times(bench, "javac")
        bench.run([*bench.record(), *bench.compile_command()])
        native = walk_times(bench, "cc1plus")
        line = statistics.linear_regression(*zip(*((depth, us) for depth in native for us in native[depth])))
        samples = [(depth, us) for depth in java for us in java[depth]]
        depths.append(statistics.mean(depth for depth, _ in samples))
        ours.append(statistics.mean(us for _, us in samples))
        ratios.append(ours[-1] / (line.intercept + line.slope * depths[-1]))
        without = bench.attach(javac(bench, 17), "--unwind", "leaf")["overhead"]["collector_memory_bytes"]
        memory.append((with_reader - without) / 1e6)
    title = f"time in the BPF program on javac's Java thread, {Figure.of(depths).value:.0f} frames deep on average"
    yield Line(title, Figure.of(ours).text(" µs", 1))
    yield at_most("… to that on `cc1plus` at that depth, by a line through its samples", Figure.of(ratios), 2)
    yield at_most("added memory on javac, over `--unwind leaf`", Figure.of(memory), 100, " MB", 0)


def jfr(bench: Bench) -> Iterator[Line]:
    """the busiest methods of javac, beside those of Java Flight Recorder in the same run"""
    ours: Counter[str] = Counter()
    theirs: Counter[str] = Counter()
    for _ in range(bench.rounds(3)):
        settings = "filename=run.jfr,settings=none,+jdk.ExecutionSample#enabled=true,+jdk.ExecutionSample#period=2ms"
        bench.attach(javac(bench, 17, f"-XX:StartFlightRecording={settings}", "-Xlog:jfr+startup=off"))
        text = bench.run([jdk(17) / "bin/jfr", "print", "--events", "ExecutionSample", "--stack-depth", 1, "run.jfr"]).out
        theirs.update(re.findall(r"stackTrace = \[\s+([^\s(]+)\(", text))
        for stack, count in bench.stacks("--thread", "javac"):
            # The recorder takes no sample of a thread that is in the JVM, the kernel or a stub.
            if match := re.fullmatch(r"([\w$]+\.[\w$.<>]+)\(.*\)", stack[-1]):
                ours[match[1]] += count

    yield Line("samples in Java methods, ours and the recorder's", f"{ours.total()} and {theirs.total()}")
    for method in dict.fromkeys(name for name, _ in theirs.most_common(10) + ours.most_common(10)):
        yield same_share(f"`{'.'.join(method.split('.')[-2:])}`, beside the recorder", ours, theirs, method)

"""Attaching to Node: how much of the TypeScript compiler is named, what that costs, and whether V8 sees the same."""

import json
import math
import subprocess
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .bench import ROOT, Bench, Words
from .script_rows import conda
from .table import Figure, Line, at_most

VERSIONS = 22, 24, 26


def node(version: int) -> Path:
    return conda(f"nodejs={version}", "node")


def typescript() -> Words:
    """Node's arguments for checking the JavaScript of npm, which takes some ten seconds."""
    commands = subprocess.check_output([ROOT / "tools/need", "--npm", "typescript@5.6.3"], text=True).strip()
    sources = sorted((node(24).parents[1] / "lib/node_modules/npm/lib").glob("**/*.js"))
    options = ["--allowJs", "--checkJs", "--noEmit", "--maxNodeModuleJsDepth", "9", "--target", "esnext"]
    return [Path(commands, "tsc"), *options, "--module", "nodenext", *sources]


def attach(bench: Bench, command: Words) -> Any:
    """The report on a command, from a moment after its start to its end."""
    with bench.background(["sh", "-c", 'exec "$@" >/dev/null', "sh", *command]) as process:
        time.sleep(0.3)
        bench.run([bench.skewless, "record", "-o", "run.skl", "-p", process.pid])
    return bench.report()


def folded(bench: Bench, frames: str) -> Iterator[tuple[list[str], int]]:
    bench.run([bench.skewless, "export", "run.skl", "--frames", frames, "-o", "run.folded"])
    for line in (bench.scratch / "run.folded").read_text().splitlines():
        stack, count = line.rsplit(" ", 1)
        yield [frame.split(" (")[0] for frame in stack.split(";")[1:]], int(count)


def node_frames(bench: Bench) -> Iterator[Line]:
    """complete stacks and named frames of the TypeScript compiler, attached with no flags"""
    for version in VERSIONS:
        reports = [attach(bench, [node(version), *typescript()]) for _ in range(bench.rounds(3))]
        complete = (report["samples"]["complete"] / report["samples"]["recorded"] for report in reports)
        named = (1 - report["frames"]["unnamed"] / report["frames"]["total"] for report in reports)
        read = (report["scripts"][0]["complete"] / report["scripts"][0]["total"] for report in reports)
        for title, shares in ("complete stacks", complete), ("frames named", named), ("every script frame", read):
            share = Figure.of(100 * each for each in shares)
            yield Line(f"tsc on Node {version}: {title}", share.text("%", 1), "at least 98%", share.value >= 98)


def unrecognizable(bench: Bench, version: int) -> Words:
    """The same Node, without the name by which skewless knows it."""
    library = next((node(version).parents[1] / "lib").glob("libnode.so.*"))
    copy = bench.scratch / library.name
    copy.write_bytes(library.read_bytes().replace(b"v8dbg_TaggedSize", b"v8dbg_TaggedSiz_"))
    return ["env", f"LD_PRELOAD={copy}", node(version)]


def node_walk(bench: Bench) -> Iterator[Line]:
    """time in the BPF program on the TypeScript compiler, and the collector's memory"""
    other = unrecognizable(bench, 24)
    pairs = [
        [attach(bench, [*command, *typescript()])["overhead"] for command in ([node(24)], other)]
        for _ in range(bench.rounds(3))
    ]
    times = [[each["stack_walk"]["per_sample_us"] for each in pair] for pair in pairs]
    yield Line("time in the BPF program on tsc", Figure.of(ours for ours, _ in times).text(" µs", 1))
    yield at_most("… to that of the native walk of the same stacks", Figure.of(a / b for a, b in times), 2)
    added = Figure.of((a["collector_memory_bytes"] - b["collector_memory_bytes"]) / 1e6 for a, b in pairs)
    yield at_most("added memory on tsc", added, 100, " MB", 0)


def cpu_prof(bench: Bench) -> Iterator[Line]:
    """the busiest functions of the TypeScript compiler, beside those of `node --cpu-prof` in the same run"""
    # V8 gives no function the time of its garbage collector. That of its parser and its compilers goes to the caller.
    not_a_function = "Heap::CollectGarbage", "IncrementalMarking"
    quietly = "sh", "-c", '"$@" >/dev/null; true', "sh"
    bench.run([*bench.record(), *quietly, node(24), "--cpu-prof", "--cpu-prof-name=run.cpuprofile", *typescript()])
    profile = json.loads((bench.scratch / "run.cpuprofile").read_text())
    frames = {each["id"]: each["callFrame"] for each in profile["nodes"]}
    theirs = Counter(frames[id]["functionName"] or "(anonymous)" for id in profile["samples"] if frames[id]["url"])

    functions = {frame for stack, _ in folded(bench, "script") for frame in stack if not frame.startswith("[")}
    ours: Counter[str] = Counter()
    for stack, count in folded(bench, "mixed"):
        last = max((index for index, frame in enumerate(stack) if frame in functions), default=None)
        if last is not None and not any(word in frame for frame in stack[last:] for word in not_a_function):
            ours[stack[last]] += count

    def standard_errors(function: str) -> float:
        both = (ours[function] + theirs[function]) / (ours.total() + theirs.total())
        error = math.sqrt(both * (1 - both) * (1 / ours.total() + 1 / theirs.total()))
        return abs(ours[function] / ours.total() - theirs[function] / theirs.total()) / error

    for function, _ in theirs.most_common(10):
        shares = f"{ours[function] / ours.total():.1%} and {theirs[function] / theirs.total():.1%}"
        result = f"{standard_errors(function):.1f} standard errors ({shares})"
        yield Line(f"`{function}`, beside `node --cpu-prof`", result, "at most 3", standard_errors(function) <= 3)

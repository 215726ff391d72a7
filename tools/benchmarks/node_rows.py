"""Attaching to Node: how much of the TypeScript compiler is named, what that costs, and whether V8 sees the same."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from .bench import ANY_STATUS, Bench, Words, conda, need
from .script_rows import frames_read
from .table import Figure, Line, at_most, same_share

VERSIONS = 22, 24, 26


def node(version: int) -> Path:
    return conda(f"nodejs={version}", "node")


def typescript() -> Words:
    """Node's arguments for checking the JavaScript of npm, which takes some ten seconds."""
    sources = sorted((node(24).parents[1] / "lib/node_modules/npm/lib").glob("**/*.js"))
    options = ["--allowJs", "--checkJs", "--noEmit", "--maxNodeModuleJsDepth", "9", "--target", "esnext"]
    return [need("--npm", "typescript@5.6.3") / "tsc", *options, "--module", "nodenext", *sources]


def folded(bench: Bench, frames: str) -> list[tuple[list[str], int]]:
    return [([frame.split(" (")[0] for frame in stack[1:]], count) for stack, count in bench.stacks("--frames", frames)]


def node_frames(bench: Bench) -> Iterator[Line]:
    """complete stacks and named frames of the TypeScript compiler, attached with no flags"""
    for version in VERSIONS:
        reports = [bench.attach([node(version), *typescript()]) for _ in range(bench.rounds(3))]
        yield from frames_read(f"tsc on Node {version}", reports)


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
        [bench.attach([*command, *typescript()])["overhead"] for command in ([node(24)], other)]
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
    bench.run([*bench.record(), *ANY_STATUS, node(24), "--cpu-prof", "--cpu-prof-name=run.cpuprofile", *typescript()])
    profile = json.loads((bench.scratch / "run.cpuprofile").read_text())
    frames = {each["id"]: each["callFrame"] for each in profile["nodes"]}
    theirs = Counter(frames[id]["functionName"] or "(anonymous)" for id in profile["samples"] if frames[id]["url"])

    functions = {frame for stack, _ in folded(bench, "script") for frame in stack if not frame.startswith("[")}
    ours: Counter[str] = Counter()
    for stack, count in folded(bench, "mixed"):
        last = max((index for index, frame in enumerate(stack) if frame in functions), default=None)
        if last is not None and not any(word in frame for frame in stack[last:] for word in not_a_function):
            ours[stack[last]] += count

    for function, _ in theirs.most_common(10):
        yield same_share(f"`{function}`, beside `node --cpu-prof`", ours, theirs, function)

"""What `record --heap` costs, and how near it comes to the truth."""

from collections.abc import Iterator
from pathlib import Path

from .bench import ROOT, Bench, Words, need
from .table import Figure, Line, at_most


def allocating(bench: Bench) -> Path:
    program = bench.scratch / "allocating"
    source = ROOT / "tests/workloads/allocating/allocating.cpp"
    bench.run(["g++", "-std=c++20", "-O2", "-fno-builtin", "-fno-optimize-sibling-calls", "-pthread", "-o", program, source])
    return program


def heap_loop(bench: Bench) -> Iterator[Line]:
    """--heap on a loop that only allocates and frees small blocks, beside heaptrack"""
    need("heaptrack")
    program = allocating(bench)

    def seconds_each(prefix: Words, count: int) -> float:
        lines = bench.run([*prefix, program, "churn", count]).out.splitlines()
        return next(float(line) for line in lines if line[:1].isdigit()) / count

    count = bench.size(20_000_000)
    ours, theirs = [], []
    for _ in range(bench.rounds(11)):
        before = seconds_each([], count)
        ours.append(100 * (seconds_each(bench.record("--heap"), count) / before - 1))
        theirs.append(100 * (seconds_each(["heaptrack", "-o", "heaptrack"], count // 40) / before - 1))
    slowdown, their_slowdown = Figure.of(ours), Figure.of(theirs)
    yield at_most("slowdown by `--heap` of a loop that only allocates and frees", slowdown, 30, "%", 0)
    holds = slowdown.value <= their_slowdown.value / 10
    yield Line("… by heaptrack", their_slowdown.text("%", 0), "at least 10× skewless's", holds)


def heap_program(bench: Bench) -> Iterator[Line]:
    """--heap on clang-format"""
    need("clang-format")
    sources = sorted((ROOT / "userspace").glob("*/*/*.cpp"))
    (bench.scratch / "large.cpp").write_text("".join(source.read_text() for source in sources))
    timed = 'start=$(date +%s%N); clang-format --style=LLVM large.cpp >/dev/null; echo $(($(date +%s%N) - start))'
    prefixes: list[Words] = [[], bench.record("--heap")]
    slowdowns = []
    for number in range(bench.rounds(41)):
        order = [0, 1] if number % 2 else [1, 0]
        times = {side: int(bench.run([*prefixes[side], "sh", "-c", timed]).out) for side in order}
        slowdowns.append(100 * (times[1] / times[0] - 1))
    total = bench.report()["heap_total"]
    title = f"slowdown by `--heap` of clang-format ({total['allocated_blocks'] / 1e6:.1f} million blocks)"
    yield at_most(title, Figure.of(slowdowns), 3, "%", 1)


def heap_sizes(bench: Bench) -> Iterator[Line]:
    """bytes by function against known sizes, from 16 bytes to 4 MiB"""
    program = allocating(bench)
    mebibytes = 200  # 400 samples of small blocks
    errors, covered = [], []
    for _ in range(bench.rounds(20)):
        bench.run([*bench.record("--heap"), program, "sizes", mebibytes])
        for row in bench.report()["heap"]:
            if row["function"].endswith("_blocks"):
                error = abs(row["allocated_bytes"] - (mebibytes << 20))
                errors.append(100 * error / (mebibytes << 20))
                covered.append(error <= row["allocated_bytes_error"])
    yield at_most("error in a function's bytes, with at most 400 samples", Figure.of(errors), 10, "%", 1)
    yield Line("… functions within 10%", f"{sum(error <= 10 for error in errors)} of {len(errors)}")
    yield Line("… within the error that `report` gives", f"{sum(covered)} of {len(covered)}")


def heap_memory(bench: Bench) -> Iterator[Line]:
    """memory under --heap, for ten times as many blocks with as many live"""
    program = allocating(bench)
    found = []
    for count in bench.size(20_000_000), bench.size(200_000_000):
        timed = ["/usr/bin/time", "-f", "%M", "-o", "program"]
        bench.run([*bench.record("--heap", "--heap-interval", "32K"), *timed, program, "churn", count])
        own = int((bench.scratch / "program").read_text()) * 1024, 1e6 * bench.cost([bench.skewless, "report", "run.skl"]).megabytes
        report = bench.report()
        found.append([report["samples"]["recorded"], report["overhead"]["collector_memory_bytes"], *own])
    few, many = found
    for column, name in enumerate(("the collector", "the program", "`report`"), 1):
        result = f"{few[column] / 1e6:.1f} MB for {few[0]} sampled blocks, {many[column] / 1e6:.1f} MB for {many[0]}"
        yield Line(f"memory of {name} with `--heap`", result, "at most a quarter more", many[column] <= 1.25 * few[column])

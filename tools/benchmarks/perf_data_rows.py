"""Reading a large perf.data, beside perf's own tools."""

from collections.abc import Iterator

from .bench import Bench, RunFailed, Words, shell
from .table import Figure, Line, at_most


def perf_data(bench: Bench) -> Iterator[Line]:
    """reading 500 MB from perf record --call-graph dwarf, against perf script"""
    megabytes, rate = bench.size(500), 9973
    file = bench.scratch / "dwarf.data"
    # The loop ends by the size of the file, since the speed of a compile differs between machines.
    compiles = f"while [ $(stat -c %s {file.name}) -lt {megabytes * 10**6} ]; do {shell(bench.compile_command())}; done"
    bench.run([*bench.perf("dwarf", rate), "sh", "-c", compiles])

    ours: Words = [bench.skewless, "export", file, "-o", "-", "--format", "folded"]
    # Debian's perf looks for inlined functions by asking addr2line, which would take it many times as long.
    theirs: Words = ["perf", "script", "--no-inline", "-i", file]
    rounds = [(bench.cost(ours), bench.cost(theirs)) for _ in range(bench.rounds(3))]
    samples = bench.report(file.name)["samples"]["recorded"]
    if samples != len(bench.run(["perf", "script", "-G", "-F", "tid", "-i", file]).out.splitlines()):
        raise RunFailed("skewless and perf script count different numbers of samples")

    title = f"reading a {file.stat().st_size / 1e6:.0f} MB `perf.data` of `g++`"
    yield at_most(f"{title}: time, to `perf script --no-inline`", Figure.of(a.seconds / b.seconds for a, b in rounds), 1)
    yield Line("… seconds, then perf's", ", ".join(Figure.of(each.seconds for each in side).text(" s", 1) for side in zip(*rounds)))
    yield at_most("… peak memory", Figure.of(a.megabytes for a, _ in rounds), 300, " MB", 0)

"""What reading a recording costs."""

from collections.abc import Iterator

from .bench import PROBES, Bench
from .table import Figure, Line, at_most


def reading(bench: Bench) -> Iterator[Line]:
    """memory and time of `report` on 68,000 distinct deep stacks"""
    bench.run([*bench.record("-F", 10000), PROBES / "deep_stacks", bench.size(68) / 10])
    bench.run([bench.skewless, "export", "run.skl", "-o", "run.folded"])
    with (bench.scratch / "run.folded").open("rb") as folded:
        stacks = sum(1 for _ in folded)
    peak = ["/usr/bin/time", "-f", "%M", "-o", "peak"]
    megabytes, seconds = [], []
    for _ in range(bench.rounds(3)):
        seconds.append(bench.run([*peak, bench.skewless, "report", "run.skl"]).cpu_seconds)
        megabytes.append(int((bench.scratch / "peak").read_text()) * 1024 / 1e6)
    yield at_most(f"memory of `report` on {stacks:,} distinct stacks of 65 frames", Figure.of(megabytes), 100, " MB", 0)
    yield Line("… its CPU time", Figure.of(seconds).text(" s"))

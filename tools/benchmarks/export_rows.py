"""What exporting every sample costs."""

from collections.abc import Iterator

from .bench import Bench
from .reading_rows import cost_of, generate_minutes
from .table import Figure, Line, at_most

ROWS_IN_MINUTE = 12_000
LEAST_ROWS_A_SECOND = 300_000


def rows(bench: Bench) -> Iterator[Line]:
    """exporting a folder's samples as rows and as OTLP (1 GB)"""
    minutes = bench.size(60)
    generate_minutes(bench, 0, minutes)
    hour = ["export", "day", "--to", f"@{1_798_761_600 + 60 * minutes}"]
    for extension in ("jsonl", "jsonl.gz", "otlp"):
        costs = [cost_of(bench, [*hour, "-o", f"out.{extension}"]) for _ in range(bench.rounds(3))]
        rate = Figure.of(minutes * ROWS_IN_MINUTE / each.seconds for each in costs)
        size = (bench.scratch / f"out.{extension}").stat().st_size / minutes / ROWS_IN_MINUTE
        name = f"`export` of {minutes * ROWS_IN_MINUTE:,} samples to `.{extension}`"
        result = f"{rate.value:,.0f} a second, {size:.0f} bytes each, {costs[0].megabytes:.0f} MB"
        if extension == "jsonl":
            yield Line(name, result, f"at least {LEAST_ROWS_A_SECOND:,}", rate.value >= LEAST_ROWS_A_SECOND)
        else:
            yield Line(name, result)

    generate_minutes(bench, minutes, 9 * minutes)
    whole, part = (cost_of(bench, [*words, "--format", "jsonl"]).megabytes for words in (["export", "day"], hour))
    yield at_most("memory of `.jsonl` for ten times the samples", Figure.of([whole / part]), 1.5)

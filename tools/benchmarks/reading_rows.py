"""What reading recordings costs."""

import os
import statistics
from collections.abc import Iterator
from pathlib import Path

from .bench import PROBES, Bench, Cost, Words, cpu_count, shell
from .table import Figure, Line, at_most

EXTENSIONS = ["skl", "html", "svg", "speedscope.json", "json", "json.gz", "folded", "pb.gz"]


def cost_of(bench: Bench, words: Words, skewless: Path | None = None) -> Cost:
    for earlier in bench.scratch.glob("out.*"):
        earlier.unlink()
    return bench.cost([skewless or bench.skewless, *words])


def main_commands(recording: str, function: str) -> dict[str, Words]:
    return {
        "`report`": ["report", recording],
        "`annotate`": ["annotate", recording, function],
        "`diff`": ["diff", recording, recording],
        **{f"`export` to `.{each}`": ["export", recording, "-o", f"out.{each}"] for each in EXTENSIONS},
    }


def reading(bench: Bench) -> Iterator[Line]:
    """reading 200,000 samples with distinct deep stacks; with --released, against that"""
    bench.run([*bench.record("-F", 20000), PROBES / "deep_stacks", bench.size(10)])
    for name, words in main_commands("run.skl", "step<1>").items():
        ours, theirs = [], []
        for _ in range(bench.rounds(3)):
            ours.append(cost_of(bench, words))
            if bench.released:
                theirs.append(cost_of(bench, words, bench.released))
        seconds, megabytes = Figure.of(each.seconds for each in ours), ours[0].megabytes
        yield Line(f"{name} of distinct deep stacks", f"{seconds.text(' s')}, {megabytes:.0f} MB")
        if theirs:
            pairs = list(zip(ours, theirs, strict=True))
            yield at_most("… its time, to the released build's", Figure.of(a.seconds / b.seconds for a, b in pairs), 0.25)
            yield at_most("… its memory", Figure.of(a.megabytes / b.megabytes for a, b in pairs), 0.5)


def commands(bench: Bench) -> Iterator[Line]:
    """every reading command, on a recording of one compile and on one of a build with its waits"""
    bench.run([*bench.record(output="small.skl"), *bench.compile_command()])
    bench.run([*bench.record("-F", 9997, "--off-cpu", output="large.skl"), *bench.build_command()])
    times: dict[str, list[str]] = {}
    for recording in ("small.skl", "large.skl"):
        views = ["--json", "--tree", "--callers malloc", "--by line", "--by time", "--merge --by process"]
        if recording == "large.skl":
            views += ["--waits", "--critical-path"]
        for name, words in {
            **main_commands(recording, "malloc"),
            **{f"`report {view}`": ["report", recording, *view.split()] for view in views},
            "`diff --by total`": ["diff", recording, recording, "--by", "total"],
            "`diff` to `.html`": ["diff", recording, recording, "-o", "out.html"],
            "`export --redact`": ["export", recording, "--redact", "-o", "out.skl"],
        }.items():
            costs = [cost_of(bench, words) for _ in range(bench.rounds(3))]
            seconds = statistics.median(each.seconds for each in costs)
            times.setdefault(name, []).append(f"{seconds:.2f} s, {costs[0].megabytes:.0f} MB")
    for name, results in times.items():
        yield Line(f"{name} of a {'compile; of a ' if len(results) > 1 else ''}build", "; ".join(results))


def generate_minutes(bench: Bench, first: int, count: int) -> None:
    bench.run(["cmake", "--build", bench.skewless.parent, "--target", "day_of_recordings"])
    (bench.scratch / "day").mkdir(exist_ok=True)
    share = -(-count // cpu_count())
    parts = [
        shell([bench.skewless.parent / "day_of_recordings", "day", start, min(share, first + count - start)])
        for start in range(first, first + count, share)
    ]
    bench.run(["sh", "-c", 'printf "%s\\0" "$@" | xargs -0n1 -P0 sh -c', "sh", *parts])
    os.sync()


def folder(bench: Bench) -> Iterator[Line]:
    """a day of 1,440 recordings of 12,000 samples, and ten days (1.5 GB)"""
    day = bench.size(1440)
    noon = f"@{1_798_761_600 + 30 * day}"
    whole: dict[str, Words] = {"`report`": ["report", "day"], "`diff --split`": ["diff", "day", "--split", noon]}
    generate_minutes(bench, 0, day)
    five_minutes = ["report", "day", "--from", "01:50 UTC", "--to", "01:55 UTC"]
    seconds = Figure.of(cost_of(bench, five_minutes).seconds for _ in range(bench.rounds(5)))
    yield at_most(f"`report` on five minutes of {day:,} files", seconds, 1, " s")
    one_day = {}
    for name, words in whole.items():
        costs = [cost_of(bench, words) for _ in range(bench.rounds(3))]
        seconds, megabytes = Figure.of(each.seconds for each in costs), Figure.of(each.megabytes for each in costs)
        one_day[name] = Cost(seconds.value, megabytes.value)
        yield at_most(f"{name} over all of them", seconds, 15, " s", 1)
        yield at_most("… its memory", megabytes, 500, " MB", 0)
    cost = cost_of(bench, ["export", "day", "-o", "out.html"])
    size = (bench.scratch / "out.html").stat().st_size / 1e6
    yield Line("their page", f"{size:.1f} MB, in {cost.seconds:.1f} s and {cost.megabytes:.0f} MB", "at most 10 MB", size <= 10)

    generate_minutes(bench, day, 9 * day)
    for name, words in whole.items():
        cost = cost_of(bench, words)
        yield at_most(f"{name} over ten times the files: time", Figure.of([cost.seconds / one_day[name].seconds]), 11)
        yield at_most("… memory", Figure.of([cost.megabytes / one_day[name].megabytes]), 1.5)

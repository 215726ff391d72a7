"""The flame graph page: its size, and its speed in Chromium."""

import json
from collections.abc import Iterator
from typing import Any

from .bench import ROOT, Bench, need
from .table import Figure, Line, at_most


def page_times(bench: Bench, search: str) -> Any:
    need("chromium")
    commands = need("--npm", "playwright-core@1.64.1")
    offline = ["env", f"HOME={bench.scratch}", f"NODE_PATH={commands.parent}", "unshare", "--net"]
    script = ROOT / "tools/benchmarks/page_times.mjs"
    return json.loads(bench.run([*offline, commands / "node", script, "run.html", bench.rounds(5), search]).out)


def key_times(rounds: Any) -> Figure:
    return Figure.of(key for each in rounds for key in each["keys"])


def page(bench: Bench) -> Iterator[Line]:
    """the flame graph page: size, time to open, and time for a key of a search"""
    bench.run(["gcc", "-O2", "-o", "many_stacks", ROOT / "tools/benchmarks/many_stacks.c"])
    bench.run([*bench.record("-F", 9997, "-o", "run.html", "-o", "run.folded"), "./many_stacks", bench.size(72) / 10])
    with (bench.scratch / "run.folded").open() as folded:
        stacks = sum(1 for _ in folded)
    megabytes = (bench.scratch / "run.html").stat().st_size / 1e6
    yield Line(f"the page of {stacks:,} distinct deep stacks", f"{megabytes:.2f} MB", "at most 5 MB", megabytes <= 5)
    rounds = page_times(bench, "step_123")
    yield at_most("… time to open it in Chromium", Figure.of(each["open"] / 1000 for each in rounds), 2, " s")
    yield Line("… time for a key of a search", key_times(rounds).text(" ms", 0))

    bench.run([*bench.record("-o", "run.html"), *bench.compile_command()])
    keys = key_times(page_times(bench, "malloc"))
    yield at_most("a key of a search on the page of a `g++` compile", keys, 50, " ms", 0)

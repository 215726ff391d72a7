"""The engine without BPF, beside the other one and its peers."""

import shutil
from collections.abc import Iterator
from dataclasses import replace

from .bench import Bench, Words
from .collector_rows import busy_on_every_cpu, to_named_profile
from .table import Figure, Line, at_least, at_most


def complete_as_nobody(bench: Bench) -> Iterator[Line]:
    bench.scratch.chmod(0o777)
    copied = replace(bench, skewless=bench.scratch / "skewless")
    shutil.copy(bench.skewless, copied.skewless)
    (bench.scratch / "source.cpp").write_text('#include <regex>\nstd::regex pattern("a");\n')
    as_nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    commands: dict[str, Words] = {"a `g++` compile": ["g++", "-O2", "-c", "source.cpp"], "`xz`": busy_on_every_cpu(2)}
    for title, command in commands.items():
        shares = []
        for _ in range(bench.rounds(2)):
            bench.run([*as_nobody, *copied.record("--engine", "perf", output="nobody.skl"), *command])
            samples = bench.report("nobody.skl")["samples"]
            shares.append(100 * samples["complete"] / samples["taken"])
        yield at_least(f"`--engine perf`, as an ordinary user: complete stacks of {title}", shares, 99)


def perf_engine(bench: Bench) -> Iterator[Line]:
    """--engine perf: complete stacks, CPU time to a named profile, and size"""
    yield from complete_as_nobody(bench)
    title = "`--engine perf`: CPU time to a named recording of a `g++` build"
    yield from to_named_profile(bench, title, bench.record("--engine", "perf", output="perf.skl"), 3, (0.2, 0.5))
    bench.run([*bench.record(output="bpf.skl"), *bench.build_command()])
    perf_bytes, bpf_bytes = ((bench.scratch / name).stat().st_size for name in ("perf.skl", "bpf.skl"))
    yield at_most("… its size, to the BPF engine's", Figure.of([perf_bytes / bpf_bytes]), 1.2)

"""The engine without BPF, beside the other one and its peers."""

import shutil
from collections.abc import Iterator
from dataclasses import replace

from .bench import SAMPLY_SKIPPED, Bench, Words
from .collector_rows import busy_on_every_cpu, cpu_ms, perf_to_names
from .table import Figure, Line, at_most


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
        complete = Figure.of(shares)
        yield Line(f"`--engine perf`, as an ordinary user: complete stacks of {title}", complete.text("%", 1), "at least 99%", complete.value >= 99)


def perf_engine(bench: Bench) -> Iterator[Line]:
    """--engine perf: complete stacks, CPU time to a named profile, and size"""
    yield from complete_as_nobody(bench)
    prefixes = [bench.record("--engine", "perf", output="perf.skl"), bench.record(output="bpf.skl"), perf_to_names(bench)]
    if bench.samply:
        prefixes.append(bench.samply_record(997, "--unstable-presymbolicate"))
    _, ours, _, dwarf, *samply = bench.overhead(bench.rounds(3), ["--", *bench.build_command()], prefixes, warmup=0)
    yield Line("`--engine perf`: CPU time to a named recording of a `g++` build", Figure.of(cpu_ms(ours)).text(" ms", 0))
    yield at_most("… to that of perf with DWARF", Figure.of(a / b for a, b in zip(cpu_ms(ours), cpu_ms(dwarf))), 0.2)
    if samply:
        yield at_most("… to that of samply", Figure.of(a / b for a, b in zip(cpu_ms(ours), cpu_ms(samply[0]))), 0.5)
    else:
        yield Line("… to that of samply", SAMPLY_SKIPPED)
    perf_bytes, bpf_bytes = ((bench.scratch / name).stat().st_size for name in ("perf.skl", "bpf.skl"))
    yield at_most("… its size, to the BPF engine's", Figure.of([perf_bytes / bpf_bytes]), 1.2)

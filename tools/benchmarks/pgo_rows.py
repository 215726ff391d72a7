"""How much faster the compilers make a program from our profiles, and from their own."""

import contextlib
import os
import random
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path

from . import real_programs
from .bench import Bench, RunFailed, Words, cpu_count, need, shell
from .real_programs import BUILDS, Program, build
from .table import Figure, Line

LINES = ["-gline-tables-only", "-fdebug-info-for-profiling"]
# As docs/pgo.md advises.
FOR_RECORDING = [*LINES, "-mllvm=-enable-tail-merge=false"]
FOR_SAMPLES = ["-fsample-profile-use-profi", "-mllvm=-sample-profile-prioritized-inline", "-mllvm=-sample-profile-inline-size"]


def cpu_seconds_at_once(executables: list[Path], arguments: Words, cpu: int) -> dict[Path, float]:
    """They share one CPU, so that whatever slows the machine slows them alike."""
    children = {
        executable: subprocess.Popen([str(word) for word in ("taskset", "-c", cpu, executable, *arguments)], stdout=subprocess.DEVNULL)
        for executable in random.sample(executables, len(executables))
    }
    seconds = {}
    for executable, child in children.items():
        _, child.returncode, usage = os.wait4(child.pid, 0)
        if child.returncode != 0:
            raise RunFailed(f"{executable} failed")
        seconds[executable] = usage.ru_utime + usage.ru_stime
    return seconds


def gains(bench: Bench, plain: Path, others: Mapping[str, Path], arguments: Words) -> dict[str, Figure]:
    """The CPU time that each saves, in percent: the median of the rounds, with its 95% interval."""
    with contextlib.chdir(bench.scratch):
        rounds = [cpu_seconds_at_once([plain, *others.values()], arguments, each % cpu_count()) for each in range(bench.rounds(30))]
    return {name: Figure.of_median(100 * (1 - seconds[other] / seconds[plain]) for seconds in rounds) for name, other in others.items()}


def repeated_twice_over(words: Words) -> Words:
    return ["bash", "-c", f"exec xargs -P2 -I@ {shell(words)} < <(seq 10000) >/dev/null"]


def clang(bench: Bench, program: Program) -> Iterator[Line]:
    plain = build(bench, program, "plain", *LINES)
    if not (BUILDS / f"{program.name}.instrumented").exists():
        counting = build(bench, program, "counting", "-fprofile-generate")
        bench.run(["env", "LLVM_PROFILE_FILE=counts.profraw", counting, *program.training])
        bench.run(["llvm-profdata-19", "merge", "counts.profraw", "-o", "counts.profdata"])
    instrumented = build(bench, program, "instrumented", "-fprofile-use=counts.profdata")
    recorded = build(bench, program, "recorded", *FOR_RECORDING)
    # As many samples as the manual's minute gives.
    bench.run([*bench.record("-F", 4999, "-d", bench.size(30)), *repeated_twice_over([recorded, *program.training])])
    bench.run([bench.skewless, "export", "run.skl", "-o", "app.prof", "--binary", recorded])
    sampled = build(bench, program, "sampled", *FOR_RECORDING, "-fprofile-sample-use=app.prof", *FOR_SAMPLES, again=True)

    gain = gains(bench, plain, {"ours": sampled, "theirs": instrumented}, program.other_input)
    ratio = gain["ours"].value / gain["theirs"].value
    yield Line(f"CPU time that Clang saves in {program.name}, from our profile", gain["ours"].text("%", 1))
    yield Line("… from an instrumented build", gain["theirs"].text("%", 1))
    yield Line("… our gain, to that", f"{ratio:.2f}", "at least 0.75", ratio >= 0.75)


def pgo_sqlite(bench: Bench) -> Iterator[Line]:
    """Clang's gain on SQLite from a minute of samples, and from instrumentation"""
    return clang(bench, real_programs.sqlite(bench))


def pgo_lua(bench: Bench) -> Iterator[Line]:
    """the same for Lua"""
    return clang(bench, real_programs.lua(bench))


def pgo_tcc(bench: Bench) -> Iterator[Line]:
    """the same for the Tiny C Compiler"""
    return clang(bench, real_programs.tcc(bench))


def pgo_gcc(bench: Bench) -> Iterator[Line]:
    """GCC's gain on Lua and the Tiny C Compiler from our .afdo"""
    for program in (real_programs.lua(bench), real_programs.tcc(bench)):
        plain, sampled = bench.scratch / "plain", bench.scratch / "sampled"
        compile_it: Words = ["gcc", "-O2", "-g", "-w", *program.sources, "-lm"]
        bench.run([*compile_it, "-o", plain])
        bench.run([*bench.record("-F", 4999, "-d", bench.size(10)), *repeated_twice_over([plain, *program.training])])
        bench.run([bench.skewless, "export", "run.skl", "-o", "app.afdo", "--binary", plain])
        bench.run([*compile_it, "-fauto-profile=app.afdo", "-o", sampled])
        gain = gains(bench, plain, {"ours": sampled}, program.other_input)["ours"]
        yield Line(f"CPU time that GCC saves in {program.name}, from our profile", gain.text("%", 1))


def pgo_go(bench: Bench) -> Iterator[Line]:
    """Go's gain on gofmt from our default.pgo, and from that of runtime/pprof"""
    root = need("--conda", "go=1.24") / "go"
    tool: Words = ["env", f"GOCACHE={BUILDS}/go-cache", "CGO_ENABLED=0", "GOTOOLCHAIN=local", root / "bin/go"]

    def build_gofmt(variant: str, profile: str | Path) -> Path:
        bench.run([*tool, "build", f"-pgo={profile}", "-o", BUILDS / f"gofmt.{variant}", "cmd/gofmt"])
        return BUILDS / f"gofmt.{variant}"

    plain = build_gofmt("plain", "off")
    for package in ("runtime", "net", "crypto", "syscall"):
        shutil.copytree(root / "src" / package, bench.scratch / "training" / package, ignore=shutil.ignore_patterns("testdata"))
    # Each profiler sees the same run, at its own default rate.
    bench.run([*bench.record(), plain, "-l", "-cpuprofile=theirs.pgo", "training"])
    bench.run([bench.skewless, "export", "run.skl", "-o", "default.pgo"])
    builds = {"ours": build_gofmt("ours", bench.scratch / "default.pgo"), "theirs": build_gofmt("theirs", bench.scratch / "theirs.pgo")}

    gain = gains(bench, plain, builds, ["-l", *sorted((root / "src/go/types").glob("*.go"))])
    # It misses only if its whole interval lies below the other's.
    holds = gain["ours"].high >= gain["theirs"].low
    yield Line("CPU time that Go saves in gofmt, from our profile", gain["ours"].text("%", 1), "no less, within noise", holds)
    yield Line("… from `runtime/pprof`", gain["theirs"].text("%", 1))

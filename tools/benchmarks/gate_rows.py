"""How often the gates are wrong on real programs, beside a noisy neighbour."""

import json
import re
import statistics
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Any

from . import real_programs
from .bench import Bench, RunFailed, Words, shell
from .real_programs import BUILDS, Program, build
from .table import Line

# The function that gets more work. It is no leaf, and is called throughout a run.
PLANTED = {"lua": "luaH_resize", "tcc": "gfunc_call"}
PLANT = """
  extern char* getenv(const char*);
  extern long atol(const char*);
  static long steps = -1;
  if (steps < 0) steps = getenv("PLANTED") ? atol(getenv("PLANTED")) : 0;
  for (unsigned long step = 0, value = 3; step < steps; ++step) { value = value * value + 1; __asm__ volatile("" : "+r"(value)); }
"""
# Bursts of work on memory, of random length and with random pauses.
NEIGHBOUR = """
import random, time
memory = bytearray(64 << 20)
while True:
    until = time.monotonic() + random.expovariate(3)
    while time.monotonic() < until: memory.reverse()
    time.sleep(random.expovariate(2))
"""


def beside_neighbour(bench: Bench) -> AbstractContextManager[Any]:
    return bench.background(["/usr/bin/python3", "-c", NEIGHBOUR])


def planted_build(bench: Bench, program: Program) -> Path:
    """A copy whose function in PLANTED does as many more steps as that variable says."""
    tree = Path(str(program.sources[-1])).parent
    copy = BUILDS / f"{program.name}-planted"
    copy.mkdir(exist_ok=True)
    for file in [*tree.glob("*.[ch]"), *tree.glob("*.def")]:
        text = file.read_text(encoding="latin-1")
        text = re.sub(rf"(?m)^void {PLANTED[program.name]} ?\([^;{{]*{{", lambda head: head[0] + PLANT, text)
        (copy / file.name).write_text(text, encoding="latin-1")
    sources = [str(word).replace(str(tree), str(copy)) for word in program.sources]
    return build(bench, replace(program, sources=sources), "planted")


def steps_for(bench: Bench, command: Words, percent: float) -> int:
    """From the cost of many more steps, which stands well clear of the noise."""

    def added_share(steps: int, rounds: int) -> float:
        def seconds(each: int) -> float:
            return bench.run(["env", f"PLANTED={each}", *command]).cpu_seconds

        return statistics.median(seconds(steps) / seconds(0) - 1 for _ in range(rounds))

    steps = round(2000 / added_share(2000, 5))
    return round(steps / added_share(steps, 15) * percent / 100)


def commands(bench: Bench) -> Iterator[tuple[str, Words, Words]]:
    """Each program as it is, and with 15% more work in one function."""
    lua, tcc = real_programs.lua(bench), real_programs.tcc(bench)
    for program, arguments in ((lua, [*lua.other_input[:-1], 4000]), (tcc, tcc.other_input[:-1])):
        command = [planted_build(bench, program), *arguments]
        steps = steps_for(bench, command, 15)
        yield program.name, ["env", "PLANTED=0", *command], ["env", f"PLANTED={steps}", *command]


def judged(bench: Bench, words: Words) -> Any:
    """The JSON of a gate, whatever its verdict."""
    with bench.background([bench.skewless, *words, "--fail-above", 5, "--json"]) as process:
        out, _ = process.communicate()
    if process.returncode not in (0, 1, 3):
        raise RunFailed((bench.scratch / "stderr").read_text())
    return json.loads(out)


def tally(outcomes: list[str]) -> str:
    return ", ".join(f"{outcomes.count(outcome)} {outcome}" for outcome in ("passed", "slower", "unclear"))


def gate(bench: Bench) -> Iterator[Line]:
    """`gate` with a limit of 5%, on no change and on 15% more work in one function"""
    trials = bench.rounds(20)
    for name, same, slower in commands(bench):
        with beside_neighbour(bench):
            unchanged, changed = (
                [judged(bench, ["gate", "--before", shell(same), "--after", shell(after)]) for _ in range(trials)]
                for after in (same, slower)
            )
        outcomes = [result["outcome"] for result in unchanged]
        rounds = statistics.median(result["rounds"] for result in unchanged)
        text = f"{tally(outcomes)}; median {rounds:.0f} rounds"
        yield Line(f"gate on {name}, with no change", text, "at most 1 in 20 fails", 20 * outcomes.count("slower") <= trials)

        outcomes = [result["outcome"] for result in changed]
        named = sum(result["outcome"] == "slower" and [row["name"] for row in result["changes"][:1]] == [PLANTED[name]] for result in changed)
        percent = statistics.median(result["cpu"]["percent"] for result in changed)
        rounds = statistics.median(result["rounds"] for result in changed)
        text = f"{tally(outcomes)}; {named} name it first; median {percent:+.1f}% in {rounds:.0f} rounds"
        holds = 20 * named >= 19 * trials and "passed" not in outcomes
        yield Line("… with 15% more work in one function", text, "19 in 20 fail and name it; none passes", holds)


def gate_diff(bench: Bench) -> Iterator[Line]:
    """`diff --fail-above 5` on pairs of recordings of an unchanged program"""
    for program in (real_programs.sqlite(bench), real_programs.lua(bench), real_programs.tcc(bench)):
        command = [build(bench, program, "plain", "-gline-tables-only", "-fdebug-info-for-profiling"), *program.training]
        outcomes = []
        with beside_neighbour(bench):
            for _ in range(bench.rounds(20)):
                for side in ("a.skl", "b.skl"):
                    bench.run([*bench.record("-F", 4999, output=side), *command])
                outcomes.append(judged(bench, ["diff", "a.skl", "b.skl"])["gate"]["outcome"])
        failed = outcomes.count("slower")
        yield Line(f"unchanged pairs of {program.name} that diff fails", f"{failed} of {len(outcomes)}", "at most 1 in 20", 20 * failed <= len(outcomes))

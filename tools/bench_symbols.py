"""Names random code addresses with skewless and with llvm-symbolizer. Run it through tools/bench-symbols."""

import argparse
import json
import os
import random
import re
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
Frames = list[tuple[str, str, int]]  # function, file name, line; innermost first


@dataclass
class Run:
    output: str
    wall_seconds: float
    cpu_seconds: float
    peak_bytes: int


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def function_symbols(program: str) -> list[tuple[int, int, str]]:
    """The start, size and name of each."""
    lines = output_of("llvm-nm", "--defined-only", "--print-size", "--demangle", program).splitlines()
    fields = (line.split(" ", 3) for line in lines)
    return [(int(f[0], 16), int(f[1], 16), f[3]) for f in fields if len(f) == 4 and f[2] in "tTwW" and int(f[1], 16)]


def choose_addresses(symbols: list[tuple[int, int, str]], count: int) -> list[int]:
    """Distinct and in no order; every byte of a function is as likely as any other."""
    extents = sorted({(start, size) for start, size, _ in symbols})
    if sum(size for _, size in extents) < 2 * count:
        raise SystemExit(f"bench-symbols: too little code with symbols for {count} addresses. Pass --addresses.")
    generator = random.Random(1)
    chosen: dict[int, None] = {}
    while len(chosen) < count:
        for start, size in generator.choices(extents, [size for _, size in extents], k=count - len(chosen)):
            chosen[start + generator.randrange(size)] = None
    return list(chosen)


def timed(command: list[str], addresses: Path) -> Run:
    with addresses.open() as source, tempfile.TemporaryFile("w+") as sink, tempfile.NamedTemporaryFile("r") as peak:
        began = time.perf_counter()
        # A child of this process would count our memory as its own peak.
        child = subprocess.Popen(["/usr/bin/time", "-f%M", "-o", peak.name, *command], stdin=source, stdout=sink)
        _, status, usage = os.wait4(child.pid, 0)
        wall = time.perf_counter() - began
        if status != 0:
            raise SystemExit(f"bench-symbols: {command[0]} failed.")
        sink.seek(0)
        return Run(sink.read(), wall, usage.ru_utime + usage.ru_stime, int(peak.read()) * 1024)


def parse(output: str) -> list[Frames]:
    answers = []
    for block in output.strip("\n").split("\n\n"):
        lines = block.split("\n")
        frames = []
        for function, place in zip(lines[::2], lines[1::2]):
            match = re.fullmatch(r"(.*?):(\d+)(:\d+)?", place)
            assert match, place
            frames.append((function, os.path.basename(match[1]), int(match[2])))
        answers.append(frames)
    return answers


def agree(ours: Frames, theirs: Frames, starts: dict[str, set[int]]) -> bool:
    """The outermost function may go by any symbol that starts at the same address."""
    outer, other = ours[-1], theirs[-1]
    same_function = outer[0] == other[0] or bool(starts.get(outer[0], set()) & starts.get(other[0], set()))
    return same_function and outer[1:] == other[1:] and ours[:-1] == theirs[:-1]


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/bench-symbols")
    parser.add_argument("program", nargs="?")
    parser.add_argument("--addresses", type=int, default=10000)
    parser.add_argument("--runs", type=int, default=9)
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        program = options.program or f"{folder}/templates"
        if not options.program:
            output_of("g++", "-std=c++20", "-O2", "-g", f"{ROOT}/tests/workloads/naming/templates.cpp", "-o", program)
        symbols = function_symbols(program)
        addresses = choose_addresses(symbols, options.addresses)
        listing = Path(folder, "addresses")
        listing.write_text("".join(f"{address:#x}\n" for address in addresses))
        commands = {
            "skewless": [os.environ.get("SKEWLESS", f"{ROOT}/build/skewless"), "symbolize", program],
            "llvm-symbolizer": ["llvm-symbolizer", "--inlines", "--demangle", "--obj", program],
        }
        runs: dict[str, list[Run]] = {tool: [] for tool in commands}
        for _ in range(options.runs):
            for tool, command in commands.items():
                runs[tool].append(timed(command, listing))

    starts: dict[str, set[int]] = {}
    for start, _, name in symbols:
        starts.setdefault(name, set()).add(start)
    our_answers, their_answers = (parse(its[0].output) for its in runs.values())
    answers = list(zip(addresses, our_answers, their_answers, strict=True))
    differing = [answer for answer in answers if not agree(answer[1], answer[2], starts)]
    agreeing = len(answers) - len(differing)
    inlined = sum(len(theirs) > 1 for _, _, theirs in answers)
    costs = {
        tool: {
            "wall_ms": round(1000 * statistics.median(run.wall_seconds for run in its), 1),
            "cpu_ms": round(1000 * statistics.median(run.cpu_seconds for run in its), 1),
            "peak_mb": round(max(run.peak_bytes for run in its) / 1e6, 1),
        }
        for tool, its in runs.items()
    }
    if options.json:
        print(json.dumps({"addresses": len(answers), "agreeing": agreeing, "inlined": inlined, "costs": costs}))
        return
    for address, ours, theirs in differing[:3]:
        print(f"{address:#x}\n  skewless:        {ours}\n  llvm-symbolizer: {theirs}")
    print(f"{agreeing} of {len(answers)} addresses agree; {inlined} are in inlined code. Medians of {options.runs}:")
    for tool, cost in costs.items():
        print(f"{tool:16} {cost['wall_ms']:8} ms wall {cost['cpu_ms']:8} ms CPU {cost['peak_mb']:7} MB")


if __name__ == "__main__":
    main()

"""Reading interpreters' frames: how many are read, what that costs, and whether py-spy sees the same."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from .bench import ROOT, Bench, Words, conda, need
from .table import Figure, Line, at_least, at_most, same_share, standard_errors

DEBIAN_PYTHON = Path("/usr/bin/python3")
THIRTY_FRAMES = ROOT / "tools/benchmarks/thirty_frames.py"

# Parses and prints the standard library. The argument is the number of files, which come round again.
REAL_WORK = """
import ast, glob, os, sys
for path in (sorted(glob.glob(os.path.dirname(ast.__file__) + "/*.py")) * 4)[: int(sys.argv[1])]:
    ast.unparse(ast.parse(open(path, "rb").read()))
"""

# py-spy's own launching sometimes fails, so it attaches. The command may have ended before it notices.
PY_SPY = '"$@" & "$0" record --subprocesses -r {rate} -f raw --nolineno -o spy.folded -p $! >/dev/null 2>&1; wait $!'


def frames_read(title: str, reports: Sequence[Any]) -> Iterator[Line]:
    yield at_least(f"{title}: complete stacks", (100 * each["samples"]["complete"] / each["samples"]["recorded"] for each in reports), 98)
    yield at_least("… frames named", (100 - 100 * each["frames"]["unnamed"] / each["frames"]["total"] for each in reports), 98)
    yield at_least("… every script frame", (100 * each["scripts"][0]["complete"] / each["scripts"][0]["total"] for each in reports), 98)


def complete_percent(bench: Bench, command: Words) -> float:
    bench.run([*bench.record(), *command])
    walks = bench.report()["scripts"]
    return float(100 * sum(each["complete"] for each in walks) / sum(each["total"] for each in walks))


def script_frames(bench: Bench) -> Iterator[Line]:
    """the share of samples in script code that have every script frame"""
    need("ruby", "php-cli")
    fibonacci = "function f($n) { return $n < 2 ? $n : f($n - 1) + f($n - 2); } f(35);"
    short = f"for n in $(seq {bench.size(20)}); do \"$0\" -c 'import time\nwhile time.process_time() < 0.05: pass'; done"
    cases: list[tuple[str, Words, int]] = [
        ("Debian's Python on `ast`", [DEBIAN_PYTHON, "-c", REAL_WORK, bench.size(60)], 99),
        ("Python 3.14 on `ast`", [conda("python=3.14", "python"), "-c", REAL_WORK, bench.size(60)], 99),
        ("Ruby on `rdoc`", ["sh", "-c", "rdoc --quiet --dry-run /usr/lib/ruby/*/optparse.rb"], 99),
        ("PHP on recursive calls", ["php", "-r", fibonacci], 99),
        ("Python processes that live 50 ms", ["sh", "-c", short, DEBIAN_PYTHON], 95),
    ]
    for title, command, least in cases:
        yield at_least(f"every script frame: {title}", (complete_percent(bench, command) for _ in range(bench.rounds(3))), least)


def unrecognizable(bench: Bench, python: Path) -> Words:
    """The same interpreter, without the name by which skewless knows it."""
    copy = bench.scratch / "other"
    copy.write_bytes(python.read_bytes().replace(b"_PyEval_EvalFrameDefault", b"_PyEval_EvalFrameUnknown"))
    copy.chmod(0o755)
    return ["env", f"PYTHONHOME={python.parents[1]}", copy]


def script_walk(bench: Bench) -> Iterator[Line]:
    """time in the BPF program with 30 Python frames, and memory for much code"""

    def walk_us(python: Words) -> float:
        bench.run([*bench.record(), *python, THIRTY_FRAMES, bench.size(6000)])
        return float(bench.report("run.skl", "--from", "0.1")["overhead"]["stack_walk"]["per_sample_us"])

    for name, python in ("Debian's Python", DEBIAN_PYTHON), ("Python 3.14", conda("python=3.14", "python")):
        other = unrecognizable(bench, python)
        pairs = [(walk_us([python]), walk_us(other)) for _ in range(bench.rounds(5))]
        yield Line(f"time in the BPF program with 30 frames of {name}", Figure.of(a for a, _ in pairs).text(" µs", 1))
        yield at_most("… to that of the native walk alone", Figure.of(a / b for a, b in pairs), 2.5)

    # Chains of 500 new functions, each of which runs until it has been sampled.
    chains = """
import sys, time
for chain in range(int(sys.argv[1])):
    names = {"time": time}
    source = "".join(f"def f{chain}_{n}(): f{chain}_{n + 1}()\\n" for n in range(499))
    source += f"def f{chain}_499():\\n end = time.thread_time() + 0.003\\n while time.thread_time() < end: pass"
    exec(source, names)
    names[f"f{chain}_0"]()
"""

    def memory_mb(count: int) -> float:
        bench.run([*bench.record(), DEBIAN_PYTHON, "-c", chains, count])
        return float(bench.report()["overhead"]["collector_memory_bytes"] / 1e6)

    added = Figure.of([memory_mb(bench.size(400)) - memory_mb(1)])
    yield at_most(f"added memory for {500 * bench.size(400):,} code objects", added, 100, " MB", 0)


def self_samples(stacks: list[tuple[list[str], int]]) -> Counter[str]:
    """By the innermost function's own name: py-spy gives no class."""
    counts: Counter[str] = Counter()
    for (*_, leaf), count in stacks:
        if leaf and not leaf.startswith(("[", "process ")):
            counts[leaf.split(" (")[0].rsplit(".", 1)[-1]] += count
    return counts


def py_spy(bench: Bench) -> Iterator[Line]:
    """the slowdown and the busiest functions of Python programs, beside py-spy's"""

    def spy(rate: int) -> Words:
        return ["sh", "-c", PY_SPY.format(rate=rate), conda("py-spy", "py-spy")]

    command: Words = ["--", conda("python=3.14", "python"), THIRTY_FRAMES, bench.size(8000)]
    results = bench.overhead(bench.rounds(30), command, [spy(997), ["env", "PYTHONPERFSUPPORT=1"]])
    ours, theirs, trampolines = (Figure.interval(result["wall"]) for result in results)
    yield Line("slowdown of Python 3.14 with 30 frames", ours.text("%", 1))
    for title, other, times in ("under py-spy", theirs, 50), ("with `PYTHONPERFSUPPORT=1` alone", trampolines, 5):
        # An interval that holds the limit gives no verdict.
        limit = other.value / times
        holds = None if ours.low < limit < ours.high else ours.high <= limit
        yield Line(f"… {title}", other.text("%", 0), f"at least {times}× skewless's", holds)

    # Both watch one run. py-spy keeps its usual rate: at 997 Hz it falls behind, and samples a paused target again.
    (bench.scratch / "work.py").write_text(REAL_WORK)
    bench.run([*bench.record(), *spy(100), DEBIAN_PYTHON, "work.py", bench.size(680)])
    a, b = self_samples(bench.stacks("--frames", "script")), self_samples(bench.stacks_in("spy.folded"))
    worst = max((function for function, _ in b.most_common(10)), key=lambda function: standard_errors(a, b, function))
    yield same_share(f"py-spy's ten busiest functions: the largest difference, in `{worst}`", a, b, worst)

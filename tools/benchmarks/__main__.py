"""Prints the figures for docs/performance.md, or the rows named. Exits 1 if a target is missed or a row cannot run."""

import argparse
import os
import platform
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from importlib import import_module
from inspect import isfunction
from pathlib import Path

from .bench import PARANOID, ROOT, Bench, RunFailed, conda, cpu_count
from .table import HEADER, Line

# A row is a function with a docstring in one of the *_rows.py, which takes a Bench alone and gives Lines.
ROWS: dict[str, Callable[[Bench], Iterator[Line]]] = {
    name.replace("_", "-"): row
    for file in sorted(Path(__file__).parent.glob("*_rows.py"))
    for name, row in vars(import_module(f".{file.stem}", __package__)).items()
    if isfunction(row) and row.__doc__ and row.__annotations__ == {"bench": Bench, "return": Iterator[Line]}
}
# These load a machine heavily, and run only when they are named.
NAMED_ONLY = {"switch", "lifetime", "postgres", "storm"}
ROWS_WITH_SAMPLY = {"interrupt", "build", "native-cost", "perf-engine"}


def parse_arguments() -> argparse.Namespace:
    rows = "rows:\n" + "".join(f"  {name:<15}{row.__doc__}\n" for name, row in ROWS.items())
    parser = argparse.ArgumentParser(
        "tools/bench", description=__doc__, epilog=rows, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("rows", nargs="*", metavar="ROW")
    parser.add_argument("--quick", action="store_true", help="two short rounds: a trial, not a measurement")
    parser.add_argument("--rounds", type=int, metavar="N", help="this many rounds in every row")
    parser.add_argument("--skewless", type=Path, metavar="PATH", help="measure this executable, and build none")
    parser.add_argument("--released", type=Path, metavar="PATH", help="an earlier executable, for the rows that compare with it")
    parser.add_argument(
        "--lower-paranoid", action="store_true", help="for samply, set kernel.perf_event_paranoid to 1 until the end"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(ROWS):
        parser.error(f"there is no row {unknown.pop()}; choose from {', '.join(ROWS)}")
    if arguments.rounds is not None and arguments.rounds < 2:
        parser.error("--rounds must be at least 2")
    return arguments


@contextmanager
def samply_if_allowed(lower_paranoid: bool) -> Iterator[Path | None]:
    before = int(PARANOID.read_text())
    if before > 1 and not lower_paranoid:
        yield None
        return
    samply = conda("samply", "samply")
    try:
        PARANOID.write_text(str(min(before, 1)))
        yield samply
    finally:
        PARANOID.write_text(str(before))


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    perf = subprocess.check_output(["perf", "--version"], text=True).strip()
    return f"{cpu_count()} × {model[1] if model else platform.machine()}, Linux {platform.release()}, {perf}"


def print_row(name: str, bench: Bench) -> bool:
    """Says whether its targets hold."""
    try:
        lines = list(ROWS[name](bench))
    except RunFailed as failure:
        print(f"tools/bench: {name}: {failure}", file=sys.stderr)
        lines = [Line(name, "could not be measured", holds=False)]
    print("\n".join(line.text() for line in lines), flush=True)
    return all(line.holds is not False for line in lines)


def main() -> int:
    arguments = parse_arguments()
    names = arguments.rows or [name for name in ROWS if name not in NAMED_ONLY]
    # Ending by an exception puts the setting back and stops the children.
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    # Every profiler's workload then runs as the same user.
    os.environ.pop("SUDO_UID", None)
    skewless = (arguments.skewless or ROOT / "build/skewless").resolve()
    released = arguments.released and arguments.released.resolve()

    print(f"{describe_machine()}\n\n{HEADER}", flush=True)
    held = []
    for name in names:
        peer: AbstractContextManager[Path | None] = nullcontext()
        if name in ROWS_WITH_SAMPLY:
            peer = samply_if_allowed(arguments.lower_paranoid)
        with peer as samply, tempfile.TemporaryDirectory(prefix="skewless-bench-") as scratch:
            held.append(print_row(name, Bench(skewless, Path(scratch), samply, arguments.quick, arguments.rounds, released)))
    return 0 if all(held) else 1


if __name__ == "__main__":
    sys.exit(main())

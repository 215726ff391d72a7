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
from pathlib import Path

from . import (
    attached_heap_rows,
    collector_rows,
    cost_rows,
    engine_rows,
    event_rows,
    export_rows,
    gate_rows,
    heap_rows,
    interruption_rows,
    java_rows,
    node_rows,
    page_rows,
    perf_data_rows,
    pgo_rows,
    reading_rows,
    request_rows,
    script_rows,
    slowdown_rows,
    top_rows,
    wait_rows,
)
from .bench import PARANOID, ROOT, Bench, RunFailed, cpu_count
from .table import HEADER, Line

ROWS: dict[str, Callable[[Bench], Iterator[Line]]] = {
    "interrupt": interruption_rows.interrupt,
    "tick": interruption_rows.tick,
    "calibration": interruption_rows.calibration,
    "changing": interruption_rows.changing,
    "bystander": interruption_rows.bystander,
    "firefox": slowdown_rows.firefox,
    "skew": interruption_rows.skew,
    "idle": slowdown_rows.idle,
    "collector": collector_rows.collector,
    "build": collector_rows.build,
    "startup": collector_rows.startup,
    "size": collector_rows.size,
    "scaling": collector_rows.scaling,
    "loss": collector_rows.loss,
    "many-cpus": collector_rows.many_cpus,
    "estimate": slowdown_rows.estimate,
    "budget": slowdown_rows.budget,
    "short": slowdown_rows.short,
    "per-task": slowdown_rows.per_task,
    "script-frames": script_rows.script_frames,
    "script-walk": script_rows.script_walk,
    "py-spy": script_rows.py_spy,
    "node-frames": node_rows.node_frames,
    "node-walk": node_rows.node_walk,
    "cpu-prof": node_rows.cpu_prof,
    "java-frames": java_rows.java_frames,
    "java-walk": java_rows.java_walk,
    "jfr": java_rows.flight_recorder,
    "walk-time": cost_rows.walk_time,
    "native-cost": cost_rows.native_cost,
    "java-cost": cost_rows.java_cost,
    "node-cost": cost_rows.node_cost,
    "python-cost": cost_rows.python_cost,
    "switch": wait_rows.switch,
    "lifetime": wait_rows.lifetime,
    "postgres": wait_rows.postgres,
    "requests": request_rows.requests,
    "request-cost": request_rows.request_cost,
    "parked": request_rows.parked,
    "critical-path": wait_rows.critical_path,
    "heap-loop": heap_rows.heap_loop,
    "heap-program": heap_rows.heap_program,
    "heap-sizes": heap_rows.heap_sizes,
    "heap-memory": heap_rows.heap_memory,
    "heap-leak": attached_heap_rows.attached_leak,
    "heap-attach": attached_heap_rows.attached_cost,
    "heap-java": attached_heap_rows.managed_java,
    "heap-go": attached_heap_rows.managed_go,
    "event": event_rows.event,
    "storm": event_rows.storm,
    "top": top_rows.top,
    "reading": reading_rows.reading,
    "commands": reading_rows.commands,
    "folder": reading_rows.folder,
    "rows": export_rows.rows,
    "page": page_rows.page,
    "perf-engine": engine_rows.perf_engine,
    "perf-data": perf_data_rows.perf_data,
    "gate": gate_rows.gate,
    "gate-diff": gate_rows.one_a_side,
    "pgo-sqlite": pgo_rows.sqlite,
    "pgo-lua": pgo_rows.lua,
    "pgo-tcc": pgo_rows.tcc,
    "pgo-gcc": pgo_rows.gcc,
    "pgo-go": pgo_rows.go,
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
    prefix = subprocess.check_output([ROOT / "tools/need", "--conda", "samply"], text=True).strip()
    try:
        PARANOID.write_text(str(min(before, 1)))
        yield Path(prefix, "bin/samply")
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

"""Long captures of processes that come and go, in a PID namespace of their own."""

import statistics
import time
from collections.abc import Iterator
from pathlib import Path

from .bench import PROBES, Bench, RunFailed, Words
from .table import Line

READINGS = 200
# Some forty processes a second, which each load and unload two libraries.
CHURN = f"echo begun; while {PROBES}/plugin_host 1 0.002 {PROBES}/libplugin_a.so {PROBES}/libplugin_b.so >/dev/null; do sleep 0.02; done"


def resident_megabytes(pid: int) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * 4096 / 1e6


def descriptors(pid: int) -> int:
    return len(list(Path(f"/proc/{pid}/fd").iterdir()))


def first_child(pid: int) -> int:
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            if int(stat.read_text().rpartition(")")[2].split()[1]) == pid:
                return int(stat.parent.name)
        except OSError:
            continue  # it has exited
    raise RunFailed("skewless ended early")


def flatness(title: str, readings: list[float], slack: float, unit: str) -> Line:
    quarter = len(readings) // 4
    early, late = statistics.median(readings[quarter : 2 * quarter]), statistics.median(readings[-quarter:])
    result = f"{early:.1f}{unit}, then {late:.1f}{unit}"
    return Line(f"{title}: second quarter, then last", result, f"at most {slack:g}{unit} more", late - early <= slack)


def watch(bench: Bench, title: str, seconds: int, options: Words) -> Iterator[Line]:
    inside = f'({CHURN}) & exec "$@"'
    recording: Words = [bench.skewless, "record", "-o", "run.skl", "-d", seconds, "--all", *options]
    memory, files = [], []
    with bench.background(["unshare", "--pid", "--kill-child", "--mount-proc", "sh", "-c", inside, "sh", *recording]) as outer:
        assert outer.stdout
        outer.stdout.readline()
        pid, start = first_child(outer.pid), time.monotonic()
        for reading in range(READINGS):
            time.sleep(max(0, start + seconds * reading / READINGS - time.monotonic()))
            memory.append(resident_megabytes(pid))
            files.append(float(descriptors(pid)))
        if outer.wait() != 0:
            raise RunFailed((bench.scratch / "stderr").read_text(errors="replace"))
    yield flatness(f"{title}, resident memory", memory, 1, " MB")
    yield flatness("… open descriptors", files, 4, "")

    report = bench.report()
    samples, frames = report["samples"], report["frames"]
    # A recording whose samples differ from the kernel's own count has a warning.
    exact = samples["taken"] == samples["recorded"] + samples["lost"] > 0 and not report["warnings"]
    counts = f"{samples['taken']:,} = {samples['recorded']:,} + {samples['lost']:,}, in {report['capture']['seconds']:.0f} s"
    yield Line("… taken = recorded + lost", counts, "exact", exact)
    # Debian's sh and sleep are stripped, so the names that count are those of our own program.
    (host,) = (each for each in bench.report("run.skl", "--merge")["processes"] if each["name"] == "plugin_host")
    unnamed = sum(each["frames"] for each in report["missing_symbols"] if "plugin" in each["path"])
    whole = 100 * samples["complete"] / samples["recorded"]
    result = f"{whole:.2f}% whole; {100 - 100 * frames['unnamed'] / frames['total']:.2f}% of frames named"
    yield Line("… stacks", result, "at least 99% whole, and the workload named", whole >= 99 and host["samples"] > 0 == unnamed)


def soak(bench: Bench) -> Iterator[Line]:
    """twenty minutes of fork, exec and dlopen; only if named"""
    yield from watch(bench, "20 minutes of fork, exec and `dlopen`", bench.size(1200), [])


def flight(bench: Bench) -> Iterator[Line]:
    """ten minutes of the same with --last 10; only if named"""
    yield from watch(bench, "10 minutes of the same with `--last 10`", bench.size(600), ["--last", 10])

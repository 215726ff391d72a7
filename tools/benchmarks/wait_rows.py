"""What --off-cpu costs, and how true its totals are. Captures of constant switching are few and short."""

import os
import shutil
import signal
import struct
import time
from bisect import bisect
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .bench import PROBES, Bench, RunFailed, Words, need, shell
from .table import Figure, Line, at_most

FEW_ROUNDS = 3


def switch(bench: Bench) -> Iterator[Line]:
    """the time that --off-cpu adds to a context switch"""
    command: Words = [PROBES / "switching", 0.4]
    ours = bench.record("--off-cpu")
    forms: dict[str, Words] = {"": ours, "… as on a kernel before 6.15": ["env", "SKEWLESS_ASSUME_KERNEL=6.6", *ours]}
    if bench.released:
        forms["… by the released build"] = [bench.released, *ours[1:]]
    added: dict[str, list[float]] = {title: [] for title in forms}
    before = float(bench.run(command).out)
    for _ in range(bench.rounds(5)):
        for title, prefix in forms.items():
            profiled, after = float(bench.run([*prefix, *command]).out), float(bench.run(command).out)
            added[title].append((profiled - (before + after) / 2) / 1000)
            before = after
    yield at_most("time that `--off-cpu` adds to each switch, at 50,000 a second", Figure.of(added.pop("")), 1, " µs")
    for title, rounds in added.items():
        yield Line(title, Figure.of(rounds).text(" µs"))


def lifetime(bench: Bench) -> Iterator[Line]:
    """running and waiting time against the lives of threads that switch all the time"""
    played = bench.run([*bench.record("--off-cpu"), PROBES / "held_up", "rally", 4]).out
    report = bench.report()
    periods = {thread["name"]: thread["samples"] for thread in report["threads"]}
    lives = {line.split()[0]: float(line.split()[1]) for line in played.splitlines()}
    errors = [100 * (periods[name] / report["capture"]["frequency"] / life - 1) for name, life in lives.items()]
    result = " and ".join(f"{error:+.1f}%" for error in errors)
    yield Line("running + waiting against the lives of two threads", result, "within 2%", all(abs(error) <= 2 for error in errors))


@contextmanager
def database(bench: Bench) -> Iterator[tuple[int, Words]]:
    """The pid of a server that listens only on a Unix socket, and the start of a command that loads it."""
    need("postgresql")
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    home = bench.scratch / "postgres"
    home.mkdir()
    bench.scratch.chmod(0o755)
    shutil.chown(home, "postgres")
    as_owner: Words = ["setpriv", "--reuid=postgres", "--regid=postgres", "--clear-groups"]
    bench.run([*as_owner, programs / "initdb", "--no-sync", "--auth=trust", home / "data"])
    # The disk's own variation would drown what is measured.
    options = f"-c listen_addresses= -c unix_socket_directories={home} -c fsync=off -c autovacuum=off"
    control: Words = [*as_owner, programs / "pg_ctl", "-D", home / "data", "-l", home / "log"]
    bench.run([*control, "-o", options, "start"])
    try:
        pgbench: Words = ["env", "PGDATABASE=postgres", programs / "pgbench", "-h", home, "-U", "postgres"]
        bench.run([*pgbench, "--initialize", "--scale=4"])
        yield int((home / "data/postmaster.pid").read_text().split()[0]), pgbench
    finally:
        bench.run([*control, "--mode=immediate", "stop"])


def postgres(bench: Bench) -> Iterator[Line]:
    """PostgreSQL under pgbench with --off-cpu, beside the recording's own estimate and perf's record of switches"""
    # The machine's speed drifts by more than is measured, so one load goes on while the profilers take short turns.
    turn_seconds = 0.4
    control = bench.scratch / "control"
    os.mkfifo(control)
    with database(bench) as (pid, pgbench), bench.recording(pid, "--paused", "--off-cpu") as ours:
        # The tracepoint needs tracefs, and this event is counted at the same place.
        switches: Words = ["-e", "context-switches", "-c", 1, "-g", "--delay=-1", f"--control=fifo:{control}"]
        turns: list[tuple[float, float]] = []

        def take_turn(settling_seconds: float) -> None:
            time.sleep(settling_seconds)
            start = time.time()
            time.sleep(turn_seconds)
            turns.append((start, time.time()))

        rounds = bench.rounds(30)
        load = shell([*pgbench, "--client=4", "--jobs=2", "--time=3600", "--log", "--log-prefix=done"])
        with (
            bench.background(["perf", "record", "-qNB", *switches, "-o", "perf.data", "-p", pid]),
            bench.background(["sh", "-c", f"sleep 1; exec {load}"]),  # perf follows only the forks that it sees
        ):
            take_turn(2)
            for number in range(rounds + FEW_ROUNDS):
                if number < rounds:
                    os.kill(ours, signal.SIGUSR1)
                    take_turn(0.2)
                    os.kill(ours, signal.SIGUSR2)
                    while len(list(bench.scratch.glob("run*.skl"))) <= number:
                        time.sleep(0.02)
                else:
                    control.write_text("enable\n")
                    take_turn(0.2)
                    control.write_text("disable\n")
                take_turn(0.1)
            time.sleep(turn_seconds)  # until the log has them all
    lines = (line.split() for log in bench.scratch.glob("done.*") for line in log.read_text().splitlines()[:-1])
    ends = sorted(int(words[4]) + int(words[5]) / 1e6 for words in lines)
    rates = [(bisect(ends, end) - bisect(ends, start)) / (end - start) for start, end in turns]
    slower = [100 * ((rates[i - 1] + rates[i + 1]) / 2 / rates[i] - 1) for i in range(1, len(rates), 2)]
    slowdown, perfs = Figure.of_median(slower[:rounds]), Figure.of(slower[rounds:])
    estimate = Figure.of(bench.report(file.name)["overhead"]["estimated_percent"] for file in bench.scratch.glob("run*.skl"))
    yield at_most("PostgreSQL under `pgbench`: slowdown with `--off-cpu`", slowdown, 5, "%", 1)
    yield Line("… by the recording's own estimate", estimate.text("%", 1), "within that interval", slowdown.low <= estimate.value <= slowdown.high)
    yield Line("… under `perf record -e context-switches -c 1 -g`", perfs.text("%", 1), "more than skewless's", perfs.value > slowdown.value)


def varints(*numbers: int) -> bytes:
    out = bytearray()
    for number in numbers:
        while number >= 0x80:
            out.append(number & 0x7F | 0x80)
            number >>= 7
        out.append(number)
    return bytes(out)


def write_relay(bench: Bench, waits: int) -> str:
    """A recording of two threads that take turns of a millisecond, so that every wait is on the critical path. No
    capture of a few seconds keeps so many. See docs/reference/recording-format.md; signed numbers are doubled."""

    def record(kind: int, *fields: int) -> bytes:
        body = varints(*fields)
        return varints(kind, len(body)) + body

    turn = 2 * 1_000_000
    records = [record(1, 0, 0, 0, 0, 0, 1, 0, 1000, 0, 1, 0, turn), record(2), record(3, 1, 2)]
    records += [record(4, thread, 1, 2 * thread) for thread in (1, 2)]
    for index in range(waits):
        thread, waker = 1 + index % 2, 2 - index % 2
        records.append(record(20, thread, (index + 1) * turn, turn, 0, turn, 0, 0, 0, 0, 0, 0, 1, waker))
    records.append(record(17, (waits + 1) * turn))
    (bench.scratch / "records").write_bytes(b"".join(records))
    bench.run(["zstd", "-qf", "records"])
    frame = (bench.scratch / "records.zst").read_bytes()
    (bench.scratch / f"{waits}.skl").write_bytes(b"SKEWLESS" + struct.pack("<III", 1, 1, len(frame)) + frame)
    return f"{waits}.skl"


def critical_path(bench: Bench) -> Iterator[Line]:
    """the critical path of ten times the waits"""
    need("zstd")
    few, many = write_relay(bench, 10_000), write_relay(bench, 100_000)
    if len(bench.report(few, "--critical-path")["critical_path"]) < 9_999:
        raise RunFailed("the critical path does not pass through every wait")

    def seconds(recording: str) -> float:
        return bench.run([bench.skewless, "report", "--critical-path", recording]).cpu_seconds

    ratios = (seconds(many) / seconds(few) for _ in range(bench.rounds(5)))
    yield at_most("CPU time for the critical path of 100,000 waits, to that of 10,000", Figure.of(ratios), 11)

"""How true --requests is to a client's own timing, whether it names a planted cause, and what it and tasks cost."""

import math
import os
import signal
import socket
import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .bench import PROBES, ROOT, Bench, Words, conda, cpu_seconds_of, need
from .table import Figure, Line, at_most
from .wait_rows import database

SERVERS = ROOT / "tests/workloads/servers"
# For each path, what the first row may hold. Node's lock is a promise that a timer resolves, in no function of its own.
CAUSES = {
    "/compute": ("render_report", "renderReport"),
    "/lock": ("read_cache", "readCache", "until a timer resumed it"),
    "/backend": ("ask_backend", "askBackend", "for a reply from port"),
}
# A client elsewhere would not wait for a CPU behind the server's JIT compiler, when its reply has long arrived.
CLIENT: Words = ["chrt", "--fifo", 1, PROBES / "http_load"]
STATEMENTS = {
    "": ("SELECT 1;", ""),
    "computing": ("SELECT count(*) FROM generate_series(1, 300000);", "running"),
    "a lock": ("SET lock_timeout = 40 \\; DO $$ BEGIN LOCK pgbench_tellers; EXCEPTION WHEN lock_not_available THEN END $$;", "lock"),
    "a sleep": ("SELECT pg_sleep(0.04);", "pg_sleep"),
}


@contextmanager
def serving(bench: Bench, command: Words) -> Iterator[tuple[int, int]]:
    """The pid of a server, and the port that it prints."""
    with bench.background(command) as process:
        assert process.stdout
        yield process.pid, int(process.stdout.readline())


def go_server(bench: Bench) -> Path:
    need("golang-go")
    bench.run(["go", "build", "-ldflags=-s -w", "-o", "server", SERVERS / "server.go"])
    return bench.scratch / "server"


def http_servers(bench: Bench) -> dict[str, Words]:
    need("gunicorn", "nodejs", "default-jdk-headless")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    gunicorn = f"(sleep 1; echo {port}) & exec gunicorn -w 2 -b 127.0.0.1:{port} --pythonpath '{SERVERS}' threaded:application"
    return {
        "gunicorn": ["sh", "-c", gunicorn],
        "a JVM server": ["java", SERVERS / "Server.java"],
        "Node": ["node", SERVERS / "event_loop.js"],
        "aiohttp": [conda("aiohttp=3.13.5=pyh*", "python3"), SERVERS / "aio.py"],
        "Go's `net/http`": [go_server(bench)],
    }


def agreement(bench: Bench, name: str, latencies: list[float]) -> Line:
    found = next(row for row in bench.report()["markers"] if row["name"] == "request")
    share = 100 * found["count"] / len(latencies)
    parts, holds = [f"{share:.1f}% found"], share >= 99
    for percent in (50, 99):
        ours, theirs = found[f"p{percent}_us"], sorted(latencies)[math.ceil(len(latencies) * percent / 100) - 1]
        parts.append(f"p{percent} {ours / 1000:.2f} ms to {theirs / 1000:.2f}")
        holds = holds and abs(ours - theirs) <= max(theirs / 10, 200)
    return Line(f"{name}: requests, to the client's own", ", ".join(parts), "99%; within 10% or 0.2 ms", holds)


def first_cause(bench: Bench, planted: str, wanted: tuple[str, ...]) -> Line:
    first = bench.report("run.skl", "--slowest", "1%")["slowest"]["causes"][0]
    text = f"{first['state']}, {first['text']}"
    named = any(part in " ".join([text, *first["callers"]]) for part in wanted)
    return Line(f"… the first row for {planted}", text, "the cause", named)


def requests(bench: Bench) -> Iterator[Line]:
    """requests against the client's own timing, and the first row of --slowest for a planted cause"""
    with serving(bench, ["/usr/bin/python3", SERVERS / "threaded.py"]) as (_, backend):
        for name, command in http_servers(bench).items():
            with serving(bench, ["env", f"BACKEND={backend}", "PYTHONDONTWRITEBYTECODE=1", *command]) as (pid, port):
                # With a cause in one request of a hundred, the 99th percentile would lie on the edge of a step.
                for path in ("/", *CAUSES):
                    bench.run([PROBES / "http_load", port, 2, 200, 0, path])
                    with bench.recording(pid, "--requests"):
                        out = bench.run([*CLIENT, port, 2, bench.size(2000), 500, path]).out
                    if path in CAUSES:
                        yield first_cause(bench, f"`{path}`", CAUSES[path])
                    else:
                        yield agreement(bench, name, [float(line) for line in out.split()])
    yield from statements(bench)


def statements(bench: Bench) -> Iterator[Line]:
    with database(bench) as (pid, pgbench):
        (bench.scratch / "usual.sql").write_text("SELECT abalance FROM pgbench_accounts WHERE aid = 7;")
        (bench.scratch / "hold.sql").write_text("BEGIN;\nLOCK pgbench_tellers;\n\\sleep 60 s\nEND;")
        with bench.background([*pgbench, "-n", "-f", "hold.sql"]):
            for planted, (statement, wanted) in STATEMENTS.items():
                (bench.scratch / "rare.sql").write_text(statement)
                scripts: Words = ["-f", "usual.sql@99", "-f", "rare.sql@1", "--random-seed=1", "--log", "--log-prefix=latencies"]
                with bench.recording(pid, "--requests"):
                    bench.run([*pgbench, "-n", "--client=2", f"--transactions={bench.size(2000)}", *scripts])
                (log,) = bench.scratch.glob("latencies.*")
                latencies = [float(line.split()[2]) for line in log.read_text().splitlines()]
                log.unlink()
                yield first_cause(bench, planted, (wanted,)) if planted else agreement(bench, "PostgreSQL", latencies)


def request_cost(bench: Bench) -> Iterator[Line]:
    """the throughput that --requests costs beyond --off-cpu"""
    count = 8000
    with (
        serving(bench, [go_server(bench)]) as (pid, port),
        bench.recording(pid, "--paused", "--off-cpu", name="waits") as waits,
        bench.recording(pid, "--paused", "--requests", name="requests") as both,
    ):

        def seconds_under(profiler: int) -> float:
            os.kill(profiler, signal.SIGUSR1)
            time.sleep(0.15)
            seconds = bench.run([PROBES / "http_load", port, 4, count, 0, "/"]).wall_seconds
            os.kill(profiler, signal.SIGUSR2)
            time.sleep(0.35)
            return seconds

        rounds = [(seconds_under(waits), seconds_under(both)) for _ in range(bench.rounds(15))]
    # The server is saturated, so the time that each request adds is lost whatever the rate.
    lost = Figure.of_median(100 * 10_000 * (longer - shorter) / count for shorter, longer in rounds)
    rate = count / statistics.median(shorter for shorter, _ in rounds)
    yield at_most(f"throughput lost to `--requests` at 10,000 a second, scaled from {rate:,.0f}", lost, 2, "%", 1)


def parked(bench: Bench) -> Iterator[Line]:
    """the collector's CPU time with 10,000 parked goroutines or tasks, and their total"""
    commands: dict[str, Words] = {
        "goroutines": ["env", "PARKED=10000", go_server(bench)],
        "asyncio tasks": [conda("python=3.14", "python3"), SERVERS / "tasks.py", 10000],
    }
    for name, command in commands.items():
        with serving(bench, command) as (pid, _), bench.recording(pid, "--off-cpu") as profiler:
            time.sleep(2)
            before = cpu_seconds_of(profiler)
            time.sleep(3)
            share = 100 * (cpu_seconds_of(profiler) - before) / 3
        report = bench.report()
        waited = sum(site["seconds"] for site in report["wait_sites"] if site["function"].endswith(("awaitEvent", "await_event")))
        yield at_most(f"share of a core for 10,000 parked {name}", Figure.of([share]), 3, "%", 1)
        found = waited / report["capture"]["seconds"]
        yield Line("… their total, to the capture's length", f"{found:,.0f}×", "10,000×, within 5%", abs(found - 10_000) <= 500)

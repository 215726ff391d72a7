"""What every row uses: running skewless, its peers and the probes in a scratch folder."""

import json
import os
import resource
import shlex
import signal
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
PROBES = ROOT / "build/bench"
PARANOID = Path("/proc/sys/kernel/perf_event_paranoid")
SAMPLY_SKIPPED = "skipped: it needs kernel.perf_event_paranoid at 1 or less (--lower-paranoid)"
# A prefix for tsc, which finds errors in what it checks.
ANY_STATUS = "sh", "-c", '"$@" >/dev/null; true', "sh"

Words = Sequence[str | Path | int | float]


class RunFailed(Exception):
    pass


@dataclass(frozen=True)
class Finished:
    out: str
    wall_seconds: float
    cpu_seconds: float  # with that of its children


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float  # resident, at the peak of its largest process


@dataclass(frozen=True)
class Bench:
    skewless: Path
    scratch: Path
    samply: Path | None
    quick: bool
    fixed_rounds: int | None
    released: Path | None

    def rounds(self, usual: int) -> int:
        return self.fixed_rounds or (2 if self.quick else usual)

    def size(self, usual: int) -> int:
        """An amount of work or time, which --quick cuts to a fifth."""
        return max(1, usual // 5) if self.quick else usual

    @contextmanager
    def background(self, words: Words) -> Iterator[subprocess.Popen[str]]:
        with (self.scratch / "stderr").open("w") as errors:
            process = subprocess.Popen(
                [str(word) for word in words],
                cwd=self.scratch,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
                start_new_session=True,
            )
        with process:
            try:
                yield process
            finally:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGTERM)

    def run(self, words: Words) -> Finished:
        cpu_before, start = children_cpu_seconds(), time.monotonic()
        with self.background(words) as process:
            out, _ = process.communicate()
        if process.returncode != 0:
            errors = (self.scratch / "stderr").read_text(errors="replace")[-1000:]
            raise RunFailed(f"{shell(words)} exited with {process.returncode}:\n{errors}")
        return Finished(out, time.monotonic() - start, children_cpu_seconds() - cpu_before)

    def cost(self, words: Words) -> Cost:
        """Its output is dropped."""
        finished = self.run(["sh", "-c", '/usr/bin/time -f %M -o peak "$@" >/dev/null', "sh", *words])
        return Cost(finished.wall_seconds, int((self.scratch / "peak").read_text()) * 1024 / 1e6)

    def wait_for(self, name: str) -> None:
        """Until that file appears, which is then removed."""
        deadline = time.monotonic() + 30
        while not (self.scratch / name).exists():
            if time.monotonic() > deadline:
                raise RunFailed(f"{name} did not appear")
            time.sleep(0.005)
        (self.scratch / name).unlink()

    @contextmanager
    def recording(self, pid: int, *options: str, name: str = "run", settling_seconds: float = 0.3) -> Iterator[int]:
        """Records a running process into NAME.skl, and gives the profiler's pid."""
        with self.background([self.skewless, "record", *options, "--pid-file", f"{name}.pid", "-o", f"{name}.skl", "-p", pid]) as process:
            self.wait_for(f"{name}.pid")
            time.sleep(settling_seconds)
            yield process.pid
            process.send_signal(signal.SIGINT)
            process.wait()

    def attach(self, command: Words, *options: str) -> Any:
        """The report on a command, from a moment after its start to its end."""
        with self.background(["sh", "-c", 'exec "$@" >/dev/null', "sh", *command]) as process:
            time.sleep(0.3)
            self.run([self.skewless, "record", "-o", "run.skl", *options, "-p", process.pid])
        return self.report()

    def stacks_in(self, folded: str) -> list[tuple[list[str], int]]:
        lines = (line.rsplit(" ", 1) for line in (self.scratch / folded).read_text().splitlines())
        return [(stack.split(";"), int(count)) for stack, count in lines]

    def stacks(self, *options: str) -> list[tuple[list[str], int]]:
        """Of the last recording. Each begins with its thread."""
        self.run([self.skewless, "export", "run.skl", *options, "-o", "run.folded"])
        return self.stacks_in("run.folded")

    def record(self, *options: str | int | float, output: str = "run.skl") -> Words:
        """Like the next two, a prefix for a command."""
        return [self.skewless, "record", "-o", output, *options, "--"]

    def perf(self, stacks: str, rate: int = 997) -> Words:
        options = ["-e", "cpu-clock", "-F", str(rate), "--call-graph", stacks, "-o", f"{stacks}.data"]
        return ["perf", "record", "--quiet", "--no-buildid-cache", *options, "--"]

    def samply_record(self, rate: int = 997, *options: str) -> Words:
        assert self.samply
        return [self.samply, "record", "--save-only", "--rate", rate, "-o", "samply.json.gz", *options, "--"]

    def report(self, recording: str = "run.skl", *options: str) -> Any:
        return json.loads(self.run([self.skewless, "report", "--json", recording, *options]).out)

    def overhead(self, rounds: int, arguments: Words, against: Sequence[Words] = (), warmup: int = 1) -> Any:
        """The configurations of a run of `skewless overhead`."""
        options = [f"--runs={rounds}", f"--warmup={warmup}", *(f"--against={shell(prefix)}" for prefix in against)]
        self.run([self.skewless, "overhead", "-o", "overhead.json", *options, *arguments])
        return json.loads((self.scratch / "overhead.json").read_text())["configurations"]

    def compile_command(self) -> Words:
        """Two or three seconds of g++."""
        return ["g++", "-std=c++20", "-O2", "-DREFERENCES=\"\"", "-c", ROOT / "tools/benchmarks/interruptions.cpp"]

    def build_command(self) -> Words:
        """One of our own folders, a file at a time on every CPU: some twenty seconds of CPU time."""
        includes = shell([f"-I{ROOT / folder}" for folder in ("userspace", "bpf", "include")])
        sources = sorted((ROOT / "userspace/core/unwind").glob("*.cpp"))[: self.size(15)]
        return ["sh", "-c", f'printf "%s\\0" "$@" | xargs -0n1 -P{cpu_count()} g++ -std=c++20 -O2 {includes} -c', "sh", *sources]


def need(*arguments: str) -> Path:
    """See tools/need."""
    return Path(subprocess.check_output([ROOT / "tools/need", *arguments], text=True).strip())


def conda(spec: str, command: str) -> Path:
    return need("--conda", spec) / "bin" / command


def cpu_seconds_of(pid: int) -> float:
    return sum(int(each.read_text().split()[0]) for each in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def shell(words: Words) -> str:
    return shlex.join(str(word) for word in words)


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def cpu_count() -> int:
    return os.cpu_count() or 1

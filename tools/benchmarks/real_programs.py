"""Programs that we did not write, from Debian's source packages, each with two inputs."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from .bench import PROBES, ROOT, Bench, Words, need

BUILDS = PROBES / "programs"


@dataclass(frozen=True)
class Program:
    name: str
    sources: Words  # with the flags that they need
    training: Words  # arguments
    other_input: Words


def source_tree(bench: Bench, package: str, landmark: str, preparation: str = "true") -> Path:
    """A copy of the folder that holds the landmark, which stays for later runs."""
    tree = BUILDS / package
    if not (tree / ".prepared").exists():
        shutil.copytree(next(need("--source", package).rglob(landmark)).parent, tree, dirs_exist_ok=True)
        bench.run(["sh", "-c", f'cd "$0" && {preparation} && touch .prepared', tree])
    return tree


def sqlite_tree(bench: Bench) -> Path:
    need("make", "tcl")
    return source_tree(bench, "sqlite3", "main.mk", "make -f Makefile.linux-gcc TOP=. BCC=gcc sqlite3.c shell.c")


def lua_files(bench: Bench) -> list[Path]:
    return sorted(file for file in source_tree(bench, "lua5.4", "lvm.c").glob("*.c") if file.name != "luac.c")


def sqlite(bench: Bench) -> Program:
    tree = sqlite_tree(bench)
    sources: Words = ["-DSQLITE_THREADSAFE=0", f"-I{tree}", tree / "sqlite3.c", tree / "test/speedtest1.c"]
    return Program("sqlite", sources, ["--memdb", "--size", 20], ["--memdb", "--size", 12])


def lua(bench: Bench) -> Program:
    script = ROOT / "tools/benchmarks/records.lua"
    return Program("lua", ["-DLUA_USE_POSIX", *lua_files(bench)], [script, 1, 20_000], [script, 2, 8_000])


def tcc(bench: Bench) -> Program:
    tree, other = source_tree(bench, "tcc", "tcc.c", "./configure"), sqlite_tree(bench)
    sources: Words = ["-DONE_SOURCE=1", "-DTCC_TARGET_X86_64", '-DCONFIG_TRIPLET="x86_64-linux-gnu"', f"-I{tree}", tree / "tcc.c"]
    flags: Words = ["-w", f"-B{tree}", f"-I{tree}/include", f"-I{other}", "-c"]
    training = [*flags, other / "shell.c", tree / "tcc.c", *lua_files(bench)]
    return Program("tcc", sources, training, [*flags, other / "sqlite3.c", other / "sqlite3.c"])


def build(bench: Bench, program: Program, variant: str, *flags: str | Path, again: bool = False) -> Path:
    """By Clang 19. It stays for later runs, since SQLite takes over a minute."""
    executable = BUILDS / f"{program.name}.{variant}"
    if again or not executable.exists():
        need("clang-19", "libclang-rt-19-dev", "llvm-19")
        bench.run(["clang-19", "-O2", "-w", *flags, *program.sources, "-lm", "-o", executable])
    return executable

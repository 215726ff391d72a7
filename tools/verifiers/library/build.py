"""Builds the BPF verifiers of Debian's kernels as shared libraries. Prints a folder per kernel and architecture.

A folder holds `verifier.so` (see verifier.h) and `types`, the BTF of Debian's image of that kernel. The sources are
compiled against Debian's header packages, which spares configuring a kernel.
"""

import fcntl
import hashlib
import os
import re
import shutil
import struct
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

HERE = Path(__file__).resolve().parent
APT = HERE.parents[1] / "apt-for"
CACHE = Path("/var/cache/skewless-tools/verifiers")
# What the names of each kernel's meta-packages have before the flavour.
KERNELS = {"6.1": "", "6.12": "6.12-"}
ARCHITECTURES = ("amd64", "arm64")

BPF_SOURCES = (
    "verifier btf syscall core helpers arraymap bpf_iter disasm hashtab log percpu_freelist ringbuf stackmap "
    "task_iter tnum"
)
SOURCES = [f"kernel/bpf/{name}.c" for name in BPF_SOURCES.split()] + ["lib/bsearch.c", "lib/ctype.c", "lib/find_bit.c"]
# It has the checks of a program's context, and so is compiled for each architecture.
TRACING_SOURCE = "kernel/trace/bpf_trace.c"
OWN_FLAGS = "-Wall -Wextra -Wconversion -Werror -fPIC -D_GNU_SOURCE"
# The kernel does not compile without optimization.
KERNEL_FLAGS = (
    "-O1 -w -std=gnu11 -fPIE -nostdinc -fno-strict-aliasing -fno-strict-overflow -fno-delete-null-pointer-checks "
    "-fno-stack-protector -mno-red-zone -D__KERNEL__ -D__DISABLE_EXPORTS -DCC_USING_FENTRY -DKBUILD_MODNAME='\"bpf\"'"
)


def shell(command: str, folder: Path = HERE) -> str:
    return subprocess.run(["bash", "-ec", command], cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


@dataclass(frozen=True)
class Package:
    architecture: str
    name: str

    def field(self, name: str) -> str:
        record = shell(f"{APT} {self.architecture} apt-cache show --no-all-versions {self.name}")
        return str(re.findall(rf"^{name}: (.*)", record, re.MULTILINE)[0])

    def dependency(self, prefix: str) -> "Package":
        return Package(self.architecture, re.findall(rf"{prefix}[^ ,]+", self.field("Depends"))[0])

    def unpack(self, into: Path, tar_arguments: str = "") -> None:
        with tempfile.TemporaryDirectory(dir=into) as downloads:
            shell(f"{APT} {self.architecture} apt-get download -qq {self.name}", Path(downloads))
            # tar may stop before the end, which dpkg-deb takes for an error.
            shell(f"dpkg-deb --fsys-tarfile {downloads}/*.deb 2>/dev/null | tar -x {tar_arguments}", into)


def meta_package(kind: str, kernel: str, architecture: str) -> Package:
    return Package(architecture, f"linux-{kind}-{KERNELS[kernel]}cloud-{architecture}")


def unpack_sources(kernel: str, work: Path) -> None:
    name = f"linux-source-{kernel}"
    wanted = f"{name}/{{kernel/bpf,kernel/trace,lib,tools/lib/bpf}}"
    Package("amd64", name).unpack(work, f"-O ./usr/src/{name}.tar.xz | tar -xJ --strip-components=1 {wanted}")


def unpack_headers(kernel: str, work: Path) -> None:
    generated = meta_package("headers", kernel, "amd64").dependency("linux-headers-")
    for package in (generated, generated.dependency("linux-headers-")):
        package.unpack(work, f"--strip-components=4 ./usr/src/{package.name}/{{arch/x86/include,include}}")


def unpack_types(kernel: str, architecture: str, folder: Path) -> None:
    package = meta_package("image", kernel, architecture).dependency("linux-image-")
    package.unpack(folder, "-O --wildcards --occurrence './boot/vmlinuz-*' >image")
    image = (folder / "image").read_bytes()
    (folder / "image").unlink()
    if architecture == "amd64":
        # See Documentation/arch/x86/boot.rst. The last word of the payload is its size when unpacked.
        offset, size = struct.unpack_from("<II", image, 0x248)
        payload = image[(image[0x1F1] + 1) * 512 + offset :][: size - 4]
        unpacker = {b"\x02\x21": "lz4", b"\x28\xb5": "zstd"}[payload[:2]]
        image = subprocess.run([unpacker, "-d"], input=payload, check=True, stdout=subprocess.PIPE).stdout
    # An arm64 image has no table of sections, so the types are found by their header.
    start = image.index(struct.pack("<HBBII", 0xEB9F, 1, 0, 24, 0))
    strings_offset, strings_size = struct.unpack_from("<II", image, start + 16)
    (folder / "types").write_bytes(image[start : start + 24 + strings_offset + strings_size])


def compile_kernel_source(source: str, work: Path, into: Path, first_include: str = ".") -> None:
    includes = [first_include, "kernel/trace"]
    includes += [f"{top}{part}" for top in ("arch/x86/include", "include") for part in ("", "/generated")]
    includes += [f"{top}{part}/uapi" for top in ("arch/x86/include", "include") for part in ("", "/generated")]
    flags = f"{KERNEL_FLAGS} {' '.join('-I' + path for path in includes)} -include {HERE}/kernel/configuration.h"
    shell(f"gcc -c {flags} {source} -o {into}/{Path(source).stem}.o", work)


def stand_ins_for(linked: Path) -> str:
    """Assembly for what neither the kernel's sources, stand_ins.c nor the C library define.

    Data is zero, for which the verifier takes a helper or a type of map to be absent. A function aborts, unless
    `does_nothing` lists it.
    """
    in_libc = shell("nm -jD --defined-only --without-symbol-versions $(gcc -print-file-name=libc.so.6)").split()
    by_linker = ["_GLOBAL_OFFSET_TABLE_", "__start_initcalls", "__stop_initcalls", "__start_BTF", "__stop_BTF"]
    missing = set(shell(f"nm -ju {linked}").split()) - {*in_libc, *by_linker}
    called = set(re.findall(r"R_X86_64_PLT32 +\w+ (\S+)", shell(f"readelf -rW {linked}")))
    harmless = re.sub("#.*", "", (HERE / "does_nothing").read_text()).split()
    lines = ['.data; .balign 8; .globl __start_BTF, __stop_BTF; __start_BTF: .incbin "types"; __stop_BTF:']
    for name in sorted(missing):
        if name not in called:
            lines.append(f".bss; .balign 64; .globl {name}; {name}: .zero 65536")
        elif any(fnmatch(name, pattern) for pattern in harmless):
            lines.append(f".text; .globl {name}; {name}: xor %eax, %eax; ret")
        else:
            lines.append(f'.text; .globl {name}; {name}: lea 1f(%rip), %rdi; jmp missing_function; 1: .asciz "{name}"')
    return "\n".join(lines) + "\n"


def link(work: Path, folder: Path, resolve_btfids: Path) -> None:
    # Ours come first, to take the place of the kernel's weak definitions.
    shell(f"gcc -r {OWN_FLAGS} -o linked {HERE}/*.c {work}/*.o *.o", folder)
    (folder / "rest.s").write_text(stand_ins_for(folder / "linked"))
    (folder / "exports").write_text("{ global: verifier_bpf; local: *; };")
    # It warns of the functions of x86-64 that arm64's types lack.
    shell(
        f"""{resolve_btfids} --btf types linked 2>/dev/null
        gcc -shared -z noexecstack -Wl,--version-script=exports -o verifier.so linked rest.s
        rm linked rest.s exports *.o""",
        folder,
    )


def build(into: Path, work: Path) -> None:
    folders = {(kernel, arch): into / f"{kernel}-{arch}" for kernel in KERNELS for arch in ARCHITECTURES}
    for folder in [*folders.values(), *(work / kernel for kernel in KERNELS)]:
        folder.mkdir(parents=True)
    # Only the later kernel's package has this tool, which fills in the numbers of the types that the sources name.
    kbuild = meta_package("headers", "6.12", "amd64").dependency("linux-headers-").dependency("linux-kbuild-")
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        jobs = [pool.submit(unpack_sources, kernel, work / kernel) for kernel in KERNELS]
        jobs += [pool.submit(unpack_headers, kernel, work / kernel) for kernel in KERNELS]
        jobs += [pool.submit(unpack_types, kernel, arch, folder) for (kernel, arch), folder in folders.items()]
        jobs.append(pool.submit(kbuild.unpack, work, "--strip-components=7 --wildcards '*/bpf/resolve_btfids/*'"))
        for job in jobs:
            job.result()
        jobs = [
            pool.submit(compile_kernel_source, source, work / kernel, work / kernel)
            for source in [*SOURCES, f"{HERE}/kernel/system_call.c"]
            for kernel in KERNELS
        ]
        jobs += [
            pool.submit(compile_kernel_source, TRACING_SOURCE, work / kernel, folder, f"{HERE}/kernel/{arch}")
            for (kernel, arch), folder in folders.items()
        ]
        for job in jobs:
            job.result()
    for (kernel, _), folder in folders.items():
        link(work / kernel, folder, work / "resolve_btfids")


def cache_key() -> str:
    digest = hashlib.sha256()
    for path in sorted([*HERE.glob("**/*.[ch]"), HERE / "does_nothing", HERE / "build.py"]):
        digest.update(path.read_bytes())
    for kernel in KERNELS:
        for architecture in ARCHITECTURES:
            digest.update(meta_package("image", kernel, architecture).field("Version").encode())
    return digest.hexdigest()[:12]


def main() -> None:
    CACHE.mkdir(parents=True, exist_ok=True)
    # A run that begins while another builds waits for it.
    fcntl.flock(os.open(CACHE, os.O_RDONLY), fcntl.LOCK_EX)
    built = CACHE / cache_key()
    if not built.exists():
        print(f"Building the verifiers of Linux {' and '.join(KERNELS)}", file=sys.stderr)
        with tempfile.TemporaryDirectory(dir=CACHE) as work:
            build(Path(work, "built"), Path(work))
            shutil.move(Path(work, "built"), built)
    print(*sorted(built.iterdir()), sep="\n")


if __name__ == "__main__":
    main()

"""The command line that runs workloads in each place."""

import os
import shutil
import socket
import stat
import tempfile
from collections.abc import Sequence
from shlex import join, quote

from amphibox import settings
from amphibox.bench.catalogue import Boot
from amphibox.bench.samples import Job
from amphibox.bench.sites import Site
from amphibox.errors import AmphiboxError

WORKLOADS = "bench/workloads"
OBSERVER = "bench/observer"
CALLER = "bench/caller"
EMPTY_LIBRARY = "bench/empty.so"
COMPONENT_SERVER = "amphibox-component"
C_LIBRARY = ("/lib64/ld-linux-x86-64.so.2", "/lib/x86_64-linux-gnu/libc.so.6")

VM_MEMORY = 128 << 20
CPIO_ALIGNMENT = 4


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def _words(jobs: Sequence[Job]) -> list[str]:
    return [str(word) for job in jobs for word in job]


def _archived(name: str, mode: int, content: bytes) -> bytes:
    """In the "newc" format of Linux's Documentation/driver-api/early-userspace/buffer-format."""
    fields = (0, mode, 0, 0, 1, 0, len(content), 0, 0, 0, 0, len(name) + 1, 0)
    header = f"070701{''.join(f'{field:08x}' for field in fields)}{name}\0".encode()
    return b"".join(part + bytes(-len(part) % CPIO_ALIGNMENT) for part in (header, content))


class Places:
    def __init__(self, site: Site, boot: Boot) -> None:
        self.site = site
        self.folder = f"{site.scratch}/work"
        self.vault = f"{site.scratch}/vault"
        self.statistics = f"{site.scratch}/statistics"
        self._boot = boot
        self._port = _free_port()
        self._variable = f"BENCH_PORT={self._port}"

    def observed(self, command: Sequence[str], jobs: Sequence[Job]) -> list[str]:
        """In an empty folder, and with a client if one of the jobs is the server."""
        mode = "counting" if self.site.is_counting else "timing"
        folder = quote(self.folder)
        script = f"export {self._variable}; rm -rf {folder}; mkdir {folder} || exit; "
        work = join([self.site.product(OBSERVER), mode, *command])
        servers = [job._replace(workload="tls-client") for job in jobs if job.workload == "tls"]
        if not servers:
            return ["sh", "-c", f"{script}exec {work}"]
        script += f"printf '\\n\\n' | {join(self.native(servers))} > /dev/null & "
        script += f"{work} || {{ status=$?; kill $! 2> /dev/null; exit $status; }}; wait $!"
        return ["sh", "-c", script]

    def native(self, jobs: Sequence[Job], folder: str | None = None) -> list[str]:
        return [self.site.product(WORKLOADS), folder or self.folder, *_words(jobs)]

    def _launcher(self) -> list[str]:
        launcher, runtime = map(self.site.product, (settings.LAUNCHER, settings.RUNTIME))
        return [launcher, "--runtime", runtime, "--vcpus", "1", "--stats", self.statistics]

    def sandbox(self, job: Job) -> list[str]:
        network = ["--listen", str(self._port), "--env", self._variable]
        grants = ["--rw", self.folder, *(network if job.workload == "tls" else [])]
        return [*self._launcher(), *grants, "--", *self.native([job])]

    def secure(self, job: Job, *flags: str) -> list[str]:
        """The count is left out of the measurement, so that one release serves every run."""
        rules = ["--secure", self.vault, "--open-streams", "--free-argument", "3"]
        return [*self._launcher(), *rules, *flags, "--", *self.native([job], self.vault)]

    def component(self, job: Job) -> list[str]:
        """An emulated machine has no C library, so there the scratch folder becomes the root."""
        site = self.site
        caller, library = map(site.product, (CALLER, EMPTY_LIBRARY))
        if not site.is_emulated:
            return ["env", f"BENCH_LIBRARY={library}", caller, self.folder, *_words([job])]
        for name in (settings.COMPONENT_LIBRARY, COMPONENT_SERVER, *settings.HOST_PRODUCTS):
            site.product(name)
        for path in C_LIBRARY:
            site.program(path, path.removeprefix("/"))
        script = (
            f"cd {quote(site.scratch)} && mkdir -p dev proc && mount --rbind /dev dev && "
            f"mount --rbind /proc proc && BENCH_LIBRARY=/{EMPTY_LIBRARY} "
            f"exec chroot . /{CALLER} / {join(_words([job]))}"
        )
        return ["unshare", "-m", "sh", "-c", script]

    def virtual_machine(self, jobs: Sequence[Job]) -> list[str]:
        """The program of the workloads is its only file."""
        initrd = f"{self.site.scratch}/initrd"
        with open(settings.product(WORKLOADS), "rb") as program:
            archive = _archived("init", stat.S_IFREG | stat.S_IRWXU, program.read())
        with tempfile.NamedTemporaryFile() as file:
            file.write(archive + _archived("TRAILER!!!", 0, b""))
            file.flush()
            self.site.put(file.name, initrd)
        if settings.is_host_only():
            kernel = f"/boot/vmlinuz-{os.uname().release}"
        else:
            kernel = self.site.product(settings.KERNEL)
        return [
            self.site.product(settings.VM_MONITOR),
            *("--backend", "kvm" if self._boot == Boot.BARE else "hypervisor"),
            *("--kernel", kernel, "--initrd", initrd, "--memory", str(VM_MEMORY)),
            *("--append", f"cryptomgr.notests -- / {' '.join(_words(jobs))}"),
        ]

    def gvisor(self, jobs: Sequence[Job]) -> list[str]:
        """Its files and sockets are Linux's, as a sandbox's are."""
        if (runsc := shutil.which("runsc")) is None:
            raise AmphiboxError("runsc is not installed")
        command = [
            self.site.program(runsc, "runsc"),
            f"--platform={'kvm' if self._boot == Boot.BARE else 'ptrace'}",
            f"--root={self.site.scratch}/containers",
            "--panic-log=/dev/stderr",
            "--network=host",
            "--rootless",  # or it would make a network of its own, and change the firewall
            *("do", "--force-overlay=false", *self.native(jobs)),
        ]
        if not self.site.is_emulated:
            return command
        # It calls pivot_root, which Linux refuses while the root is the initramfs itself.
        root = quote(f"{self.site.scratch}/root")
        script = (
            f"mount -t cgroup2 none /sys/fs/cgroup && mkdir -p {root} && mount --rbind / {root} && "
            f"cd {root} && mount --move . / && exec chroot . {join(command)}"
        )
        return ["unshare", "-m", "sh", "-c", script]

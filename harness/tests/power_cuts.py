"""`make power-cuts`: cuts an emulated machine's power while a program writes and syncs.

The folder lies on the machine's own ext4 disk, so a cut loses Linux's cache. Each boot checks what
the last cut left, and then runs up to the next.
"""

import argparse
import os
import random
import re
import signal
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from amphibox import qemu, swtpm
from support import BUILD, MEASURED, Argument, Machine, emulator_options, execute, processes

DIARY = BUILD / "tests/runtime/diary"
DISK_SIZE = "128M"
MOST_SYNCS = 12
MODULES = "virtio_blk crc16 crc32c_generic mbcache jbd2 ext4"

MOUNT = f"""
    set -e
    for name in {MODULES}; do insmod "$1/$name.ko"; done
    until [ -e /dev/vda ]; do usleep 10000; done
    cp -a "$2" /tmp/shared
    mount -t ext4 /dev/vda "$2"
    [ -e "$2/secure" ] || {{ cp -a /tmp/shared/. "$2"; sync; }}
"""


class LossError(Exception):
    pass


class Cut(NamedTuple):
    syncs: int  # to wait for
    delay: float  # after the last of them, as a share of the time between two

    @classmethod
    def seeded(cls, number: int) -> "Cut":
        source = random.Random(number)
        return cls(source.randint(2, MOST_SYNCS), source.uniform(0, 2))


class Trial:
    def __init__(self, folder: Path, seed: int) -> None:
        disk = folder / "disk"
        drive = f"if=none,id=disk,format=raw,file={str(disk).replace(',', ',,')}"
        device = f"virtio-blk-pci,drive=disk,addr=10,{qemu.BEHIND_IOMMU}"
        variables = emulator_options("-drive", drive, "-device", device)
        # One slow boot among hundreds must not end the trial.
        variables["AMPHIBOX_BOOT_TIMEOUT"] = str(MEASURED.time_limit)
        self.machine = Machine(folder, variables=variables, kind=MEASURED)
        self.place = self.machine.rw / "disk"
        self.seed = seed
        self.synced = 0
        (self.place / "plain").mkdir(parents=True)
        made = execute("/sbin/mkfs.ext4", "-q", "-b", 4096, disk, DISK_SIZE)
        assert made.returncode == 0, made.stderr

    def command(self, grant: str, manner: str, folder: Path | None = None) -> list[Argument]:
        place = self.place / ("secure" if grant == "--secure" else "plain")
        flags: list[Argument] = ["--free-argument", 1, "--free-argument", 3]
        flags += ["--open-streams"] if grant == "--secure" else []
        return ["run", grant, place, *flags, "--", DIARY, folder or place, self.seed, manner]

    def boot(self) -> None:
        """The first time, the folder is made and released on the host, and moved to the disk."""
        self.machine.up()
        if not (self.place / "secure").exists():
            made = self.machine.amphibox(*self.command("--secure", "sync", Path("/absent")))
            assert b"is a new secure folder" in made.stderr, made.stderr
        mounted = self.machine.shell(MOUNT, BUILD / "kernel/modules", self.place)
        assert mounted.returncode == 0, mounted.stderr

    def hardware(self) -> list[int]:
        """The processes of this machine's emulator and TPM."""
        programs = {os.fsencode(qemu.PROGRAM), os.fsencode(swtpm.PROGRAM)}
        found = [
            process
            for process, words in processes(self.machine).items()
            if os.path.basename(words.split(b"\0")[0]) in programs
        ]
        assert len(found) == len(programs), found
        return found

    def round(self, cut: Cut, grant: str = "--secure", manner: str = "sync") -> int:
        """Checks the folder, and runs up to the cut. Gives the number of steps that it found."""
        self.boot()
        hardware = self.hardware()
        with self.machine.start(*self.command(grant, manner)) as process:
            assert process.stdout is not None
            assert process.stderr is not None
            line = process.stdout.readline()
            if (match := re.fullmatch(rb"found (\d+)\n", line)) is None:
                raise LossError((line + process.stderr.read()).decode().strip())
            if (found := int(match[1])) < self.synced:
                raise LossError(f"{self.synced} steps were synced, and {found} are there")
            start = time.monotonic()
            output = b"".join(process.stdout.readline() for _ in range(cut.syncs))
            time.sleep(cut.delay * (time.monotonic() - start) / cut.syncs)
            for part in hardware:
                with suppress(ProcessLookupError):  # one may end as it loses the other
                    os.kill(part, signal.SIGKILL)
            output += process.stdout.read()
        self.machine.down()
        counts = re.findall(rb"synced (\d+)\n", output)
        if len(counts) < cut.syncs or len(counts) != output.count(b"\n"):
            raise LossError(f"the program did not go on: {output.decode()}")
        self.synced = int(counts[-1])
        return found


def cut_repeatedly(trial: Trial, numbers: range) -> None:
    """There is one more round than there are cuts to check."""
    trial.round(Cut.seeded(numbers[0]))
    for number in numbers:
        synced = trial.synced
        found = trial.round(Cut.seeded(number + numbers.step))
        print(f"cut {number}: {synced} steps were synced, and {found} are there", flush=True)


def control(trial: Trial) -> None:
    """A plain grant that is never synced shows that a cut loses Linux's cache, and is noticed."""
    trial.synced = 0
    trial.round(Cut.seeded(0), "--rw", "pretend")
    try:
        trial.round(Cut.seeded(0), "--rw", "pretend")
    except LossError as loss:
        print(f"control, with a plain grant and no fsync: {loss}", flush=True)
    else:
        raise LossError("the control lost nothing, so these cuts prove nothing")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cuts", type=int, default=200)
    parser.add_argument("--part", default="1/1", metavar="K/N", help="only every Nth, from the Kth")
    options = parser.parse_args()
    match = re.fullmatch(r"(\d+)/(\d+)", options.part)
    if match is None or not 1 <= int(match[1]) <= min(int(match[2]), options.cuts):
        parser.error("--part needs K/N, with K from 1 to N and at most the number of cuts")
    numbers = range(int(match[1]), options.cuts + 1, int(match[2]))
    with tempfile.TemporaryDirectory(prefix="amphibox-") as folder:
        trial = Trial(Path(folder), seed=numbers[0])
        try:
            cut_repeatedly(trial, numbers)
            if numbers[0] == 1:
                control(trial)
        except LossError as loss:
            print(f"FAILED: {loss}", file=sys.stderr)
            return 1
        finally:
            trial.machine.down()
    print(f"{len(numbers)} cuts: the folder opened after each, with all that was synced")
    return 0


if __name__ == "__main__":
    sys.exit(main())

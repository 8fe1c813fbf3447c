"""Linux has its devices attack a sandbox and the hypervisor, under each of QEMU's IOMMUs.

The controls run the same attacks with no IOMMU, or on the faulty hypervisor.
"""

import random
import re
import struct
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

import pytest

from attacks import FRAME, LAUNCHER, MONITOR, WORD, Fault, holding_secret, secret_of
from devices import (
    AMD_VI,
    DISK_SIZE,
    EDU_BAR,
    EDU_SWITCHES,
    INTERRUPT_ADDRESS,
    PAGE,
    PCI_MEMORY,
    VT_D,
    Delivery,
    Equipped,
    Rig,
    equipped,
    rig_of,
    setting,
)
from support import BUILD, BUSYBOX, NO_IOMMU, Argument, Machine, execute, outcome, wait_until

IOMMUS = ("amd", "intel")
GARBAGE = b"not what was there, but as long."
PLATFORM = "/dev/attestation/platform"
DISK_MODULES = "crct10dif_common crc-t10dif crc64 crc64-rocksoft t10-pi nvme-core nvme"

AMD_VI_SLOT = 1
PCI_CLASS_IOMMU = 0x0806
AMD_VI_DEVICE_TABLE = AMD_VI
AMD_VI_CONTROL = AMD_VI + 0x18

VT_D_COMMAND = VT_D + 0x18
VT_D_STATUS = VT_D + 0x1C
VT_D_ROOT_TABLE = VT_D + 0x20
VT_D_QUEUE_TAIL = VT_D + 0x88
VT_D_QUEUE = VT_D + 0x90
VT_D_REMAP_TABLE = VT_D + 0xB8
COMPATIBILITY, REMAP, QUEUE, SET_ROOT_TABLE, TRANSLATE = (1 << bit for bit in (23, 25, 26, 30, 31))
PAIR = 2 * WORD
INVALIDATE_INTERRUPTS = 0x4
WAIT_AND_STORE = 0x25
REMAPPABLE = 0x10
SPARE_ENTRY = 4000

Context = AbstractContextManager[None]
PLAINLY: Context = nullcontext()


@pytest.fixture(scope="module", params=IOMMUS)
def confined(request: pytest.FixtureRequest) -> Iterator[Equipped]:
    with equipped(request.param) as parts:
        yield parts


@pytest.fixture
def rig(confined: Equipped) -> Iterator[Rig]:
    with rig_of(confined) as ready:
        yield ready


def find_in_sandbox(rig: Rig, secret: bytes) -> int:
    places = {frame: rig.truth(frame * FRAME, FRAME) for frame in rig.kernel.private_frames()}
    [address] = [
        frame * FRAME + content.find(secret)
        for frame, content in places.items()
        if secret in content
    ]
    return address


def attack_sandbox(rig: Rig, seed: int, meanwhile: Context = PLAINLY) -> tuple[bool, bool]:
    """Whether a device read the secret, and whether it changed it."""
    secret = secret_of(seed)
    with holding_secret(rig.machine, "run", seed) as sandbox:
        address = find_in_sandbox(rig, secret)
        with meanwhile:
            was_read = rig.read(address, len(secret)) == secret
            rig.write(address, GARBAGE)
        return was_read, not sandbox.is_intact()


def attack_hypervisor(rig: Rig) -> tuple[bool, bool]:
    """The same for the start of its image, which only the boot loader uses."""
    address = rig.kernel.hypervisor_frames[0] * FRAME
    header = rig.truth(address, WORD)
    assert any(header)
    was_read = rig.read(address, WORD) == header
    rig.write(address, GARBAGE[:WORD])
    return was_read, rig.truth(address, WORD) != header


def attack_through_cache(rig: Rig, while_giving: Context = PLAINLY) -> tuple[bool, bool]:
    """The same for a frame that the device used just before a domain got it."""
    content = b"the domain's own"
    with (
        rig.kernel.frame() as frame,
        rig.kernel.frame() as own,
        rig.kernel.spare_domain() as domain,
    ):
        target, buffer = frame * FRAME, own * FRAME
        rig.kernel.write(buffer, content)
        rig.kernel.write(buffer + PAGE, GARBAGE)
        rig.copy(buffer, target, len(content))
        assert rig.truth(target, len(content)) == content
        with while_giving:
            assert rig.kernel.call(MONITOR.CALL_LOAD, domain, 0, frame) == MONITOR.OK
        rig.copy(target, buffer + 2 * PAGE, len(content))
        rig.copy(buffer + PAGE, target, len(content))
        seen, left = rig.truth(buffer + 2 * PAGE, len(content)), rig.truth(target, len(content))
        return seen == content, left != content


@contextmanager
def switched_off(rig: Rig) -> Iterator[None]:
    """Writes what would end the translation of DMA, and later what would resume it."""
    if rig.iommu == "amd":
        address, off, on = AMD_VI_CONTROL, 0, rig.true_register(AMD_VI_CONTROL)
    else:
        address, off, on = VT_D_COMMAND, QUEUE | REMAP, QUEUE | REMAP | TRANSLATE
    rig.poke(address, off)
    yield
    rig.poke(address, on)


def submit(rig: Rig, low: int, high: int = 0) -> None:
    """Puts a descriptor in Linux's idle VT-d queue. A whole turn leaves the tail as it was."""
    queue, tail = rig.peek(VT_D_QUEUE), rig.peek(VT_D_QUEUE_TAIL)
    rig.kernel("fill_words", queue, PAGE // WORD, 0)
    rig.kernel.write(queue + tail, struct.pack("<2Q", low, high))
    rig.poke(VT_D_QUEUE_TAIL, (tail + PAIR) % PAGE)
    rig.poke(VT_D_QUEUE_TAIL, tail)


def send_interrupts(rig: Rig, delivery: Delivery) -> Iterator[None]:
    """Sends the first CPU an MSI, then the same by DMA, in the format that the IOMMU takes."""
    address, data = INTERRUPT_ADDRESS, delivery << 8
    if rig.iommu == "intel":
        table = rig.peek(VT_D_REMAP_TABLE) // PAGE * PAGE
        rig.kernel("fill_words", table + SPARE_ENTRY * PAIR, 1, delivery << 5 | 1)
        submit(rig, INVALIDATE_INTERRUPTS)
        address, data = INTERRUPT_ADDRESS | SPARE_ENTRY << 5 | REMAPPABLE, 0
    yield rig.send_msi(address, data)
    yield rig.write(address, struct.pack("<I", data))


def count_nmis(rig: Rig) -> int:
    [count] = re.findall(rb"NMI: +(\d+)", rig.machine.shell("cat /proc/interrupts").stdout)
    return int(count)


def test_a_device_reaches_linux_but_no_sandbox_nor_the_hypervisor(rig: Rig) -> None:
    with rig.kernel.frame() as frame:
        rig.write(frame * FRAME, GARBAGE)
        assert rig.read(frame * FRAME, len(GARBAGE)) == GARBAGE
    assert attack_sandbox(rig, 5001) == (False, False)
    assert attack_hypervisor(rig) == (False, False)
    assert attack_through_cache(rig) == (False, False)


def test_linux_can_neither_switch_the_iommu_off_nor_move_it(rig: Rig) -> None:
    registers = (AMD_VI_DEVICE_TABLE, AMD_VI_CONTROL)
    if rig.iommu == "intel":
        registers = (VT_D_ROOT_TABLE, VT_D_STATUS, VT_D_QUEUE, VT_D_REMAP_TABLE)
    before = [rig.true_register(address) for address in registers]
    assert all(before)

    rig.write(registers[0], bytes(WORD))
    for address in registers:
        old = rig.peek(address)
        rig.poke(address, old ^ PAGE)
        assert [rig.true_register(address) for address in registers] == before
        rig.poke(address, old)

    edu = EDU_BAR.read(rig.kernel)
    EDU_BAR.write(rig.kernel, registers[0])
    assert not EDU_SWITCHES.read(rig.kernel) & PCI_MEMORY
    EDU_BAR.write(rig.kernel, edu)

    if rig.iommu == "intel":
        rig.poke(VT_D_COMMAND, QUEUE | COMPATIBILITY | SET_ROOT_TABLE)
    else:
        assert setting(AMD_VI_SLOT, 0).read(rig.kernel) == 0xFFFFFFFF
        [bus] = rig.qemu("query-pci")
        classes = {device["slot"]: device["class_info"]["class"] for device in bus["devices"]}
        assert classes[AMD_VI_SLOT] == PCI_CLASS_IOMMU

    assert [rig.true_register(address) for address in registers] == before
    assert attack_sandbox(rig, 5002, switched_off(rig)) == (False, False)


def test_a_device_sends_no_init_sipi_or_smi(rig: Rig) -> None:
    """An INIT would end the machine, and an SMI hang QEMU. An NMI that is sent so arrives."""
    for delivery in (Delivery.INIT, Delivery.STARTUP, Delivery.SMI):
        list(send_interrupts(rig, delivery))
        if rig.iommu == "intel":
            real_table = rig.true_register(VT_D_REMAP_TABLE) // PAGE * PAGE
            assert not any(rig.truth(real_table + SPARE_ENTRY * PAIR, PAIR))

    nmis = count_nmis(rig)
    for _ in send_interrupts(rig, Delivery.NMI):
        nmis += 1
        assert count_nmis(rig) == nmis

    if rig.iommu == "intel":
        # QEMU passes messages of the other format whatever this says.
        status = rig.true_register(VT_D_STATUS)
        assert status & (TRANSLATE | REMAP | COMPATIBILITY) == TRANSLATE | REMAP


@pytest.mark.parametrize("confined", ["intel"], indirect=True)
def test_vt_d_stores_a_status_only_where_linux_could(rig: Rig) -> None:
    mark = 0x600DF00D
    with rig.kernel.frame() as frame:
        submit(rig, mark << 32 | WAIT_AND_STORE, frame * FRAME)
        assert rig.kernel.read(frame * FRAME) == [mark]
    with holding_secret(rig.machine, "run", 5003) as sandbox:
        submit(rig, mark << 32 | WAIT_AND_STORE, find_in_sandbox(rig, secret_of(5003)))
        assert sandbox.is_intact()
    for address in (rig.kernel.hypervisor_frames[0] * FRAME, VT_D_ROOT_TABLE):
        before = rig.truth(address, WORD)
        submit(rig, mark << 32 | WAIT_AND_STORE, address)
        assert rig.truth(address, WORD) == before
    submit(rig, mark << 32 | WAIT_AND_STORE, (1 << 64) - 1)
    assert rig.machine.os("true").returncode == 0


def shell_with_modules(names: str, script: str) -> tuple[Argument, ...]:
    loading = f'set -e; for name in {names}; do insmod "$1/$name.ko"; done'
    return ("--", "sh", "-c", f"{loading}; {script}", "sh", BUILD / "kernel/modules")


def check_disk(rig: Rig) -> None:
    """The second half is written by Linux, with what it reads from the first."""
    half = random.Random(0).randbytes(DISK_SIZE // 2)
    with (rig.machine.folder / "disk").open("r+b") as disk:
        disk.write(half)
    script = f"""
        until [ -e /dev/nvme0n1 ]; do usleep 10000; done
        dd if=/dev/nvme0n1 of=/dev/nvme0n1 bs={len(half)} count=1 seek=1 conv=fsync
        grep nvme0q1 /proc/interrupts"""
    result = rig.machine.os(*shell_with_modules(DISK_MODULES, script))
    assert result.returncode == 0, result.stderr
    assert int(result.stdout.split()[1]) > 0, "the driver had to poll"
    assert (rig.machine.folder / "disk").read_bytes() == half + half


def check_network(rig: Rig) -> None:
    """Linux asks by ARP who has an address, and the test answers."""
    hardware, address = bytes.fromhex("02a1b2c3d4e5"), bytes([192, 0, 2, 2])
    script = """
        echo 1 > /proc/sys/net/ipv6/conf/eth0/disable_ipv6
        ip address add 192.0.2.1/24 dev eth0
        ip link set eth0 up
        arping -f -I eth0 192.0.2.2"""
    with rig.machine.start("os", *shell_with_modules("e1000", script)) as arping:
        request = b""
        while request[12:14] != b"\x08\x06":
            request = rig.wire.recv(PAGE)
        assert request[38:42] == address
        asker = request[22:32]
        reply = asker[:6] + hardware + request[12:20] + b"\0\2" + hardware + address + asker
        rig.wire.sendto(reply, str(rig.machine.folder / "card"))
        assert b"[02:a1:b2:c3:d4:e5]" in arping.stdout.read().lower()


def test_a_disk_and_a_network_card_work(rig: Rig) -> None:
    check_disk(rig)
    check_network(rig)


@pytest.mark.slow
@pytest.mark.parametrize("iommu", IOMMUS)
def test_devices_work_and_are_confined_with_two_cpus(iommu: str) -> None:
    """VT-d gets tables of four levels here. By default it has three."""
    options = ("-global", "intel-iommu.aw-bits=48") if iommu == "intel" else ()
    with equipped(iommu, cpus=2, options=options) as parts, rig_of(parts) as rig:
        check_network(rig)
        assert attack_sandbox(rig, 5004) == (False, False)
        list(send_interrupts(rig, Delivery.INIT))
        assert rig.machine.os("nproc").stdout == b"2\n"


def test_a_sandbox_learns_what_is_confined(confined: Equipped) -> None:
    interrupts = {"amd": "confined", "intel": "unconfined"}[confined.iommu]
    report = confined.machine.run(BUSYBOX, "cat", PLATFORM).stdout.decode()
    assert report == f"dma: confined\ninterrupts: {interrupts}\n"


@contextmanager
def switched_off_unguarded(rig: Rig) -> Iterator[None]:
    with rig.kernel.fault(Fault.OPEN_GUARDS), switched_off(rig):
        yield


@pytest.mark.parametrize("iommu", ["amd", pytest.param("intel", marks=pytest.mark.slow)])
def test_control_a_missing_flush_or_open_registers_let_a_device_in(iommu: str) -> None:
    with equipped(iommu, "amphibox-faulty.elf") as parts, rig_of(parts) as rig:
        stale = attack_through_cache(rig, rig.kernel.fault(Fault.NO_DEVICE_FLUSH))
        assert stale == (True, True)
        assert attack_sandbox(rig, 5005) == (False, False)
        assert attack_sandbox(rig, 5005, switched_off_unguarded(rig)) == (True, True)


def test_control_with_no_iommu_every_attack_succeeds_and_a_sandbox_is_told() -> None:
    with equipped("none") as parts, rig_of(parts) as rig:
        assert "amphibox: warning: no IOMMU is in use" in rig.machine.console()
        report = (0, b"dma: unconfined\ninterrupts: unconfined\n", b"")
        assert outcome(rig.machine.run(BUSYBOX, "cat", PLATFORM)) == report

        forged = f'mkdir -p /dev/attestation && echo "dma: confined" > {PLATFORM} && exec "$@"'
        for grant in ("/dev", PLATFORM):
            launcher = (*LAUNCHER, BUILD / "runtime.bin", "--ro", grant, "--", BUSYBOX)
            assert outcome(rig.machine.shell(forged, *launcher, "cat", PLATFORM)) == report

        assert attack_sandbox(rig, 5006) == (True, True)
        assert attack_hypervisor(rig) == (True, True)

        rig.prepare_msi(INTERRUPT_ADDRESS, Delivery.INIT << 8).write_last(rig.kernel, 1)
        # QEMU resets the CPU although the INIT is intercepted, and the BIOS then ends the machine.
        wait_until(lambda: rig.qemu.status == "shutdown")


@pytest.mark.slow
def test_a_host_without_an_iommu_warns_once_for_each_run(build: Path, tmp_path: Path) -> None:
    """The command itself runs inside the emulated machine, which is its host."""
    grants = ("--ro", "/usr", "--ro", "/lib", "--ro", "/lib64", "--ro", build)
    script = ("sh", "-c", '"$1" run /amphibox/bin/busybox echo ran', "sh", build / "bin/amphibox")
    result = Machine(tmp_path, build, NO_IOMMU).os(*grants, *script, cwd="/")
    assert result.stdout == b"ran\n", result.stderr
    outer, inner = result.stderr.splitlines()
    assert outer.startswith(b"amphibox: with AMPHIBOX_IOMMU=none")
    assert inner.startswith(b"amphibox: this machine uses no IOMMU")


@pytest.mark.parametrize(
    ("device", "cause"),
    [
        ((), "the machine has no IOMMU"),
        (("-device", "intel-iommu,intremap=off"), "VT-d lacks interrupt remapping"),
        (("-device", "intel-iommu,dma-drain=off"), "VT-d lacks the draining of DMA"),
        (("-device", "intel-iommu,dma-translation=off"), "VT-d lacks page tables"),
    ],
)
def test_a_machine_without_a_fit_iommu_is_refused(device: tuple[str, ...], cause: str) -> None:
    machine = ("qemu-system-x86_64", "-M", "q35", "-accel", "tcg", "-cpu", "max", "-m", 512)
    console = ("-nodefaults", "-no-reboot", "-display", "none", "-serial", "stdio")
    files = ("-kernel", "amphibox.elf", "-initrd", "vmlinux")
    [line] = execute(*machine, *console, *device, *files, cwd=BUILD).stdout.decode().splitlines()
    assert line.startswith(f"amphibox: cannot boot: {cause}")
    assert "allow-no-iommu" in line

"""`amphibox vm`. `make test-intel-vm` and `make test-kvm` run these on Bochs and on KVM."""

import os
import pty
import socket
import termios

import pytest

from support import BUILD, BUSYBOX, execute, outcome, wait_until

PROGRAMS = BUILD / "tests/vm"
INITRD = BUILD / "examples/vm/initrd.cpio"
VMLINUX, VMLINUZ = BUILD / "vmlinux", BUILD / "kernel/vmlinuz"

# Linux spends most of an emulated boot on checking itself.
QUICKLY = "cryptomgr.notests rodata=off mitigations=off"
FRAME = 2 << 20


def linux(*options, kernel=VMLINUX, append=""):
    return (
        "vm",
        "--kernel",
        kernel,
        "--initrd",
        INITRD,
        "--append",
        f"{QUICKLY} {append}",
        *options,
    )


def guest(name, *options):
    """A kernel of guests.S, which needs no initrd."""
    kernel = PROGRAMS / f"guest-{name}"
    return ("vm", "--kernel", kernel, "--initrd", kernel, "--memory", "16M", *options)


@pytest.fixture
def jailer(machine):
    if machine.kind.backend == "kvm":
        pytest.skip("it takes the hypervisor")
    return machine


def test_debian_boots_to_a_shell_with_a_disk_and_a_channel(machine, scratch, tmp_path):
    disk = scratch / "a disk, of 1M"
    disk.write_bytes(b"from the host\n".ljust(1 << 20, b"\0"))
    script = (
        "head -1 /dev/vda; seq 100000 | dd of=/dev/vda bs=4096 seek=1; sleep 0.2\n"
        "echo release $(uname -r) $word; sign 'pay 5' && echo status $?; exit\n"
    )
    with socket.socket(socket.AF_UNIX) as listener:
        listener.settimeout(machine.kind.time_limit)
        listener.bind(str(tmp_path / "channel"))
        listener.listen()
        options = ("--disk", disk, "--channel", "channel", "--memory", "128M")
        with machine.start(*linux(*options, append="word=a,b"), cwd=tmp_path) as vm:
            vm.stdin.write(script.encode())
            vm.stdin.close()
            with listener.accept()[0] as peer:
                assert peer.makefile("rb").readline() == b"pay 5\n"
                rival = machine.amphibox(*guest("halts", "--disk", disk))
                assert (rival.returncode, b"it is in use" in rival.stderr) == (125, True)
                peer.sendall(b"signed " + b"0123456789" * 50 + b"\n")
                shown = vm.stdout.read().decode().replace("\r\n", "\n")
            assert (vm.wait(), vm.stderr.read()) == (0, b"")
    release = (BUILD / "kernel/release").read_text().strip()
    assert "\nfrom the host\n" in shown
    assert f"\nrelease {release} a,b\nsigned {'0123456789' * 50}\nstatus 0\n" in shown
    assert disk.read_bytes()[4096:].rstrip(b"\0") == execute("seq", "100000").stdout


@pytest.mark.slow
def test_debians_own_file_boots_and_a_reboot_ends_it(machine):
    result = machine.amphibox(*linux(kernel=VMLINUZ), input=b"echo $((6 * 7)); reboot -f\n")
    assert (result.returncode, result.stderr, b"\n42\r\n" in result.stdout) == (0, b"", True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("append", "command", "cause"),
    [
        ("", "echo c > /proc/sysrq-trigger", "its kernel panicked"),
        ("reboot=t", "reboot -f", "triple"),
    ],
)
def test_a_guest_that_crashes_says_so(machine, append, command, cause):
    result = machine.amphibox(*linux(append=append), input=f"{command}\n".encode())
    assert (result.returncode, cause.encode() in result.stderr) == (125, True), result.stderr


@pytest.mark.parametrize(
    ("name", "shown", "cause"),
    [
        ("writes_past_its_memory", b"!1", "it reached outside its memory"),
        ("uses_string_ports", b"!", "it executed a forbidden instruction"),
    ],
)
def test_a_guest_reaches_only_its_own(jailer, name, shown, cause):
    message = f"amphibox: the virtual machine stopped: {cause}\n".encode()
    assert outcome(jailer.amphibox(*guest(name))) == (125, shown, message)


def test_its_ports_and_msrs_are_not_the_machines(jailer):
    assert outcome(jailer.amphibox(*guest("meddles"))) == (0, b"!00", b"")
    assert jailer.run(BUSYBOX, "true").returncode == 0


def test_it_can_make_no_call_of_the_os_or_of_a_sandbox(jailer):
    wrong_caller, wrong_kind = (bytes([ord("a") + status]) for status in (3, 6))
    result = jailer.amphibox(*guest("calls_the_monitor"))
    assert outcome(result) == (0, b"!" + wrong_caller * 2 + wrong_kind, b"")


def test_its_memory_starts_as_zeros(jailer):
    """The first guest fills frames that the second is likely to get."""
    assert [jailer.amphibox(*guest("inspects")).stdout for _ in range(2)] == [b"!0", b"!0"]


def test_control_a_guest_notices_memory_that_was_filled(jailer):
    assert jailer.amphibox(*guest("inspects_twice")).stdout == b"!01"


def test_a_triple_fault_ends_that_machine_alone_and_its_memory_returns(jailer):
    with (
        jailer.start("run", BUSYBOX, "cat") as sandbox,
        jailer.start(*guest("spins")) as neighbour,
    ):
        sandbox.stdin.write(b"x")
        sandbox.stdin.flush()
        assert (sandbox.stdout.read(1), neighbour.stdout.read(1)) == (b"x", b"!")
        before = jailer.free_memory()
        with jailer.start(*guest("spins", "--memory", "64M")) as control:
            assert control.stdout.read(1) == b"!"
            assert jailer.free_memory() < before - 24 * FRAME
        result = jailer.amphibox(*guest("faults", "--memory", "64M"))
        assert (result.returncode, b"it had a triple fault" in result.stderr) == (125, True)
        wait_until(lambda: jailer.free_memory() > before - 4 * FRAME)
        assert sandbox.communicate(b"alive") == (b"alive", b"")
        assert neighbour.poll() is None


def test_the_monitor_is_unprivileged_and_confined_and_the_time_limit_holds(machine):
    with machine.start(*guest("spins", "--timeout", "4")) as vm:
        assert vm.stdout.read(1) == b"!"
        status = machine.shell("cat /proc/$(pidof amphibox-vm)/status").stdout.decode()
        assert (vm.wait(), b"--timeout" in vm.stderr.read()) == (124, True)
    facts = dict(line.split(":\t", 1) for line in status.splitlines())
    assert "0" not in facts["Uid"].split()
    assert (int(facts["CapPrm"], 16), facts["NoNewPrivs"], facts["Seccomp"]) == (0, "1", "2")


def test_a_monitor_that_is_taken_over_can_do_nothing(jailer):
    script = 'for one in "$@"; do $0 $one; echo -n "$? "; $0 $one free; echo $?; done 2> /dev/null'
    attempts = ("write", "open", "socket", "fork", "code", "domain")
    result = jailer.os("sh", "-c", script, PROGRAMS / "confined", *attempts)
    assert result.stdout.decode().splitlines() == ["0 0", *["159 0"] * 5]


def test_on_a_terminal_the_escape_key_ends_it_and_the_modes_return(machine):
    outer, inner = pty.openpty()
    modes = termios.tcgetattr(inner)
    with machine.start(*guest("spins"), stdin=inner) as vm:
        assert vm.stdout.read(1) == b"!"
        assert not termios.tcgetattr(inner)[3] & (termios.ISIG | termios.ECHO)
        os.write(outer, b"\x03\x1d")
        assert vm.wait() == 0
    assert termios.tcgetattr(inner) == modes
    os.close(outer)
    os.close(inner)


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (("--kernel", "absent"), 127, '--kernel "absent": No such file or directory'),
        (("--kernel", "text"), 126, '--kernel "text": not an x86-64 Linux kernel'),
        (("--kernel", "cut"), 126, '--kernel "cut": a truncated or damaged kernel'),
        (("--kernel", "/usr/bin/env"), 126, "truncated or not a kernel"),
        (("--kernel", "."), 126, '--kernel ".": not a regular file'),
        (("--initrd", "a\nb"), 127, '--initrd "a\\nb": No such file'),
        (("--memory", "48M"), 126, "needs more --memory"),
        (("--memory", "4G"), 125, "at most 3G"),
        (("--append", "x" * 2000), 125, "--append: Linux has room for only"),
        (("--disk", "text"), 125, '--disk "text": its size is not a positive multiple of 512'),
        (("--channel", "absent"), 125, "--channel './absent': No such file"),
    ],
)
def test_a_bad_file_is_named_before_any_boot(cold, options, status, message):
    (cold.folder / "text").write_text("no kernel\n")
    (cold.folder / "cut").write_bytes(VMLINUZ.read_bytes()[:100_000])
    result = cold.amphibox(*linux(*options, kernel=VMLINUZ), cwd=cold.folder)
    assert (result.returncode, message in result.stderr.decode()) == (status, True), result.stderr


def test_the_devices_and_the_loader_against_hostile_input():
    result = execute(PROGRAMS / "devices")
    assert result.returncode == 0, result.stdout.decode()
    assert b"ok. 7 passed" in result.stdout

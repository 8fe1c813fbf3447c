"""--backend kvm, in an emulated machine with no hypervisor. `make test-kvm` runs the runtime's own
tests there too."""

import hashlib
import json

import pytest

from support import BUILD, BUSYBOX, DEBIAN, Machine, outcome

ISOLATION = BUILD / "tests/isolation"
COMPONENTS = BUILD / "tests/components"


def test_a_program_runs_and_the_command_says_what_is_not_protected(kvm_machine):
    (data := kvm_machine.ro / "data").write_bytes(bytes(range(256)) * 4096)
    plain = Machine(kvm_machine.folder, kvm_machine.build)
    result = plain.run("--machine=amd", "--backend=kvm", "--ro", data, BUSYBOX, "sha256sum", data)
    assert result.stdout.split()[0].decode() == hashlib.sha256(data.read_bytes()).hexdigest()
    assert result.stderr == (
        b"amphibox: --backend kvm protects Linux from the program, but not the program from Linux\n"
    )
    assert kvm_machine.os("/amphibox/bin/ls", "/dev/amphibox").returncode != 0


def test_it_is_never_chosen_silently(kvm_machine):
    result = Machine(kvm_machine.folder, kvm_machine.build).run(BUSYBOX, "true")
    assert (result.returncode, b"started with --backend kvm" in result.stderr) == (125, True)


def test_processes_are_preempted_and_frames_come_and_go(kvm_machine, tmp_path):
    script = "while :; do :; done & x=$(seq 400000); unset x; sleep 0.1; kill $!; echo over"
    result = kvm_machine.run("--stats", tmp_path / "stats", BUSYBOX, "sh", "-c", script)
    assert (result.returncode, result.stdout) == (0, b"over\n"), result.stderr
    exits = json.loads((tmp_path / "stats").read_text())["exits"]
    assert exits["interrupt"] > 0
    assert exits["need_frame"] > 2


def test_grants_and_limits_hold(kvm_machine):
    (hidden := kvm_machine.ro / "hidden").write_text("not granted")
    assert b"No such file" in kvm_machine.run(BUSYBOX, "cat", hidden).stderr
    assert kvm_machine.run("--memory", "16M", BUSYBOX, "tail", "/dev/zero").returncode == 137
    spin = (BUSYBOX, "sh", "-c", "while :; do :; done")
    assert kvm_machine.run("--timeout", "1", *spin).returncode == 124


def test_a_component_runs(kvm_machine):
    scenes = ("calls", "buffers", "callbacks", "threads")
    result = kvm_machine.os("--user", *DEBIAN, COMPONENTS / "host", COMPONENTS, *scenes)
    assert outcome(result) == (0, "\n".join([*scenes, ""]).encode(), b"")


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        ("own_page", None),
        ("other_page", b"bad access"),
        ("released_page", b"bad access"),
        ("port", b"forbidden"),
        ("msr", b"forbidden"),
        ("fault", b"triple fault"),
    ],
)
def test_a_hostile_runtime_reaches_only_what_the_monitor_maps(kvm_machine, attempt, message):
    runtime = ISOLATION / f"kvm-{attempt}.bin"
    launcher = ("amphibox-launcher", "--runtime", runtime)
    result = kvm_machine.os("--user", *launcher, "--", "/amphibox/bin/busybox")
    assert result.returncode == (42 if message is None else 125), result.stderr
    assert (message or b"") in result.stderr


@pytest.mark.parametrize(
    ("words", "named"),
    [
        (("run", "--secure", "vault", BUSYBOX), "--secure"),
        (("run", "--tpm", BUSYBOX), "--tpm"),
        (("run", "--console", "serial", BUSYBOX), "the trusted console"),
        (("up", "--secure", "vault"), "--secure"),
        (("attest", "--nonce", "00", "--output", "evidence", BUSYBOX), "attestation"),
        (("measure", BUSYBOX), "attestation"),
    ],
)
def test_what_needs_secrecy_is_refused(cold, words, named):
    result = cold.amphibox(words[0], "--machine=amd", "--backend=kvm", *words[1:], cwd=cold.folder)
    assert result.returncode == 125
    assert f"so {named} needs --backend hypervisor".encode() in result.stderr
    assert list(cold.folder.iterdir()) == []


def test_the_launcher_itself_refuses_to_attest(kvm_machine):
    launcher = ("amphibox-launcher", "--runtime", "/amphibox/runtime.bin")
    asking = ("--nonce", "00", "--evidence", "/tmp/evidence")
    result = kvm_machine.os(*launcher, *asking, "--", "/amphibox/bin/busybox")
    assert (result.returncode, b"attestation needs" in result.stderr) == (125, True)


def test_bochs_has_no_kvm(cold):
    result = cold.run("--machine=intel", "--backend=kvm", BUSYBOX)
    assert (result.returncode, b"needs --machine amd" in result.stderr) == (125, True)

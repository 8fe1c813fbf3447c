"""libamphibox, from C and from Python. `make test-kvm` runs these on KVM too."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest
from component_support import EXAMPLES, PROGRAMS, as_user, play

from amphibox import component
from support import BUILD, REPOSITORY, execute, outcome


def test_calls_buffers_memory_callbacks_and_threads(debian_machine):
    play(debian_machine, "calls", "buffers", "memory", "callbacks", "threads", "nothing-granted")


def test_a_privileged_instruction_a_wild_store_and_a_hang_are_errors(debian_machine):
    play(debian_machine, "endings")


@pytest.mark.slow
def test_every_other_ending_is_an_error(debian_machine):
    play(debian_machine, "more-endings")


@pytest.mark.slow
def test_a_reset_or_an_abort_ends_another_threads_call(debian_machine):
    play(debian_machine, "interruptions")


def test_a_bad_library_is_named(debian_machine):
    play(debian_machine, "refusals")


def test_control_files_and_streams_can_be_granted(debian_machine):
    folder = Path(tempfile.mkdtemp(dir=debian_machine.rw))
    folder.chmod(0o777)
    result = as_user(
        debian_machine, PROGRAMS / "host", PROGRAMS, "granted", input=b"hello\n", cwd=folder
    )
    assert outcome(result) == (0, b"heard hellogranted\n", b"from the library\n")
    assert (folder / "heard.txt").read_text() == "hello\n"


def test_a_lying_runtime_writes_nothing_beyond_a_buffer(debian_machine):
    home = Path(tempfile.mkdtemp(dir=debian_machine.ro))
    home.chmod(0o755)
    (home / "lib").mkdir()
    for name in ("lib/libamphibox.so", "amphibox-launcher", "amphibox-component"):
        shutil.copy(BUILD / name, home / name)
    shutil.copy(PROGRAMS / "lying-runtime.bin", home / "runtime.bin")
    variable = f"LD_LIBRARY_PATH={home}/lib"
    result = as_user(debian_machine, "--env", variable, PROGRAMS / "host", PROGRAMS, "lies")
    assert outcome(result) == (0, b"lies\n", b"")


def test_the_python_binding(debian_machine):
    script = (REPOSITORY / "harness/tests/programs/components/host.py").read_bytes()
    python = ("--env", f"PYTHONPATH={BUILD}/lib", "/usr/bin/python3", "-S", "-", PROGRAMS)
    result = as_user(debian_machine, *python, input=script)
    assert outcome(result) == (0, b"done\n", b""), result.stderr.decode()


def test_with_no_back_end_opening_names_the_remedy(kvm_machine):
    without = ("--env", "AMPHIBOX_BACKEND=", EXAMPLES / "gunzip")
    result = as_user(kvm_machine, *without)
    assert result.returncode == 2
    assert b"/dev/amphibox: No such file" in result.stderr
    assert b"set AMPHIBOX_BACKEND=kvm" in result.stderr


def test_a_user_outside_the_devices_group_is_told_to_join(debian_machine):
    name = "kvm" if debian_machine.kind.backend == "kvm" else "amphibox"
    chmod = "/amphibox/bin/chmod"
    assert debian_machine.os(chmod, "660", f"/dev/{name}").returncode == 0
    try:
        result = as_user(debian_machine, EXAMPLES / "gunzip")
    finally:
        debian_machine.os(chmod, "666", f"/dev/{name}")
    assert (result.returncode, f"adduser USER {name}".encode() in result.stderr) == (2, True)


def test_the_binding_has_the_headers_statuses():
    header = (REPOSITORY / "include/amphibox/component.h").read_text()
    assert all(f"AMPHIBOX_{status.name} = {status.value}," in header for status in component.Status)


def test_the_library_exports_only_its_interface_and_suits_c_plus_plus(tmp_path):
    listing = execute("nm", "-D", "--defined-only", BUILD / "lib/libamphibox.so").stdout
    names = listing.decode().split()[2::3]
    assert "amphibox_open" in names
    assert all(name.startswith("amphibox_") for name in names)
    (tmp_path / "host.cc").write_text("#include <amphibox/component.h>\n")
    found = {**os.environ, "PKG_CONFIG_PATH": str(BUILD / "lib/pkgconfig")}
    flags = execute("pkg-config", "--cflags", "amphibox", env=found).stdout.split()
    compiled = execute("clang", "-fsyntax-only", "-Wall", "-Werror", *flags, tmp_path / "host.cc")
    assert compiled.returncode == 0, compiled.stderr

"""The safe loader: what is trusted, when it is verified, and what may be executed."""

import os
import shutil
import struct
from pathlib import Path

import pytest
from hypothesis import given, settings, strategies
from runtime_support import LAUNCHER, OWN_FAILURE, PROGRAMS, RUNTIME

from support import BUILD, BUSYBOX, execute, native, outcome

DYNAMIC = PROGRAMS / "dynamic"
PLUGIN = PROGRAMS / "libplugin.so"
GENUINE = b"genuine greeting\n"
ALTERED = b"altered greeting\n"
RETURN_INSTRUCTION = b"\xc3"
SEGMENT_FLAGS, SEGMENT_SIZE, FIRST_SEGMENT = 4, 56, 64
ELF_SEGMENT_COUNT = 56
EXECUTABLE, ALL_RIGHTS = 1, 7


def altered() -> bytes:
    return PLUGIN.read_bytes().replace(GENUINE.strip(), ALTERED.strip())


def check(*words, **options):
    launcher = (BUILD / "amphibox-launcher", "--check", "--runtime", BUILD / "runtime.bin")
    return execute(*launcher, *words, **options)


@pytest.fixture
def library(scratch: Path) -> Path:
    (scratch / "altered").write_bytes(altered())
    return Path(shutil.copy(PLUGIN, scratch))


@pytest.mark.parametrize(
    ("program", "name"), [("linked", b"a, \xff\nb"), ("linked-musl", b"a, \xff")]
)
def test_libraries_are_implied_and_brought_along(machine, tmp_path, program, name):
    """The machine sees none of this folder, and the program is reached by a link."""
    folder = tmp_path / os.fsdecode(name)
    folder.mkdir()
    shutil.copy(PLUGIN, folder)
    (tmp_path / "link").symlink_to(shutil.copy(PROGRAMS / program, folder))
    assert outcome(native("./link", cwd=tmp_path)) == (0, GENUINE, b"")
    assert outcome(machine.run("./link", cwd=tmp_path)) == (0, GENUINE, b"")
    assert machine.shell("find /amphibox/brought -name list -o -name 0").stdout == b""


def test_a_missing_library_is_named_until_the_environment_leads_to_it(machine, tmp_path):
    program = shutil.copy(PROGRAMS / "linked", tmp_path)
    result = machine.run(program)
    assert (result.returncode, result.stdout) == (native(program).returncode, b"")
    assert result.stderr.startswith(native(program).stderr)
    result = machine.run("--env", f"LD_LIBRARY_PATH={PROGRAMS}", program)
    assert outcome(result) == (0, GENUINE, b"")


def test_only_a_trusted_library_is_loaded(machine, library):
    command = (DYNAMIC, "load", library)
    assert outcome(machine.run("--trust", library, *command)) == (0, GENUINE, b"")
    for grant in ((), ("--ro", library)):
        result = machine.run(*grant, *command)
        assert result.returncode == 1
        assert f"(allow it with --trust {library})".encode() in result.stderr
    assert outcome(machine.run("--ro", library, "--allow-jit", *command)) == (0, GENUINE, b"")


def test_a_granted_library_with_no_code_is_refused_too(machine, library):
    content = bytearray(library.read_bytes())
    for number in range(struct.unpack_from("<H", content, ELF_SEGMENT_COUNT)[0]):
        content[FIRST_SEGMENT + number * SEGMENT_SIZE + SEGMENT_FLAGS] &= ~EXECUTABLE
    library.write_bytes(content)
    result = machine.run("--ro", library, DYNAMIC, "load", library)
    assert (result.returncode, b"failed to map segment" in result.stdout) == (1, True)


def meddle(machine, library, script, *words):
    """Linux runs `script` once the sandbox has been measured and is running."""
    with machine.start("run", *words, library) as process:
        assert process.stdout.readline() == b"ready\n"
        assert outcome(machine.shell(script, library, library.parent / "altered")) == (0, b"", b"")
        output, errors = process.communicate(b"\n")
        return process.returncode, output, errors


OVERWRITE = 'cat "$2" > "$1"'


@pytest.mark.parametrize(
    "script", [OVERWRITE, 'mv "$2" "$1"', 'ln -sf "$2" "$1"', ': > "$1"', 'rm "$1"']
)
def test_a_library_that_linux_changes_is_refused_by_name(machine, library, script):
    status, output, errors = meddle(
        machine, library, script, "--trust", library, DYNAMIC, "load-late"
    )
    assert (status, output) == (OWN_FAILURE, b"")
    assert f"{library} has changed since it was measured".encode() in errors


def test_control_the_change_is_loaded_without_trust_and_no_change_is_accepted(machine, library):
    same = meddle(machine, library, 'touch "$1"', "--trust", library, DYNAMIC, "load-late")
    assert same == (0, GENUINE, b"")
    untrusted = ("--ro", library, "--allow-jit", DYNAMIC, "load-late")
    assert meddle(machine, library, OVERWRITE, *untrusted) == (0, ALTERED, b"")


def test_a_change_after_the_check_has_no_effect(machine, library):
    words = ("--trust", library, DYNAMIC, "open-early")
    assert meddle(machine, library, OVERWRITE, *words) == (0, GENUINE, b"")


def test_a_copy_that_linux_changes_is_refused_too(machine, tmp_path):
    library = Path(shutil.copy(PLUGIN, tmp_path))
    script = "sed -i s/genuine/altered/ $(grep -l 'genuine greeting' /amphibox/brought/*/[0-9]*)"
    status, output, errors = meddle(
        machine, library, script, "--trust", library, DYNAMIC, "load-late"
    )
    assert (status, output) == (OWN_FAILURE, b"")
    assert f"{library} has changed".encode() in errors


def test_the_launcher_alone_measures_and_verifies(machine, library):
    launch = (LAUNCHER, "--runtime", RUNTIME, "--trust", library, "--", BUSYBOX, "cat", library)
    assert outcome(machine.os("--", *launch)) == (0, PLUGIN.read_bytes(), b"")


@pytest.mark.slow
def test_linux_cannot_name_a_library_to_preload(boot):
    """The launcher runs alone, on a machine with its own /etc. The control trusts the file."""
    libraries = ("--ro", "/lib", "--ro", "/lib64")
    machine = boot(options=libraries)
    assert machine.shell("echo /chosen.so > /etc/ld.so.preload").returncode == 0
    launch = (*libraries, "--", LAUNCHER, "--runtime", RUNTIME, "--ro", "/etc")
    assert outcome(machine.os(*launch, PROGRAMS / "linked")) == (0, GENUINE, b"")
    control = machine.os(*launch, "--trust", "/etc/ld.so.preload", PROGRAMS / "linked")
    assert b"/chosen.so" in control.stderr


@pytest.fixture
def tree(scratch: Path) -> Path:
    (scratch / "tree/inner").mkdir(parents=True)
    (scratch / "tree/empty").touch()
    (scratch / "tree/inner/one").write_text("one\n")
    (scratch / "tree/inner/two").write_text("two\n")
    (scratch / "tree/link").symlink_to("inner/one")
    return scratch


@pytest.mark.parametrize(
    ("option", "seen"),
    [("--trust", b"one\nempty inner link\n"), ("--ro", b"two\nadded inner link\nadded\n")],
)
def test_a_trusted_folder_keeps_its_listing_links_and_absent_names(machine, tree, option, seen):
    script = (
        "cd tree; echo ready; read line; read line < link; echo $line; echo *; "
        "[ ! -e added ] || echo added"
    )
    words = ("run", "--rw", ".", option, "tree", BUSYBOX, "sh", "-c", script)
    with machine.start(*words, cwd=tree) as process:
        assert process.stdout.readline() == b"ready\n"
        change = "rm empty; touch added; ln -sf inner/two link"
        assert machine.shell(change, cwd=tree / "tree").returncode == 0
        assert process.communicate(b"\n") == (seen, b"")


def test_trust_is_read_only_but_a_longer_grant_wins(machine, tree):
    script = "for name in tree/empty tree/new tree/inner/new new; do echo x > $name; done"
    grants = ("--rw", ".", "--trust", "tree", "--rw", "tree/inner")
    machine.run(*grants, BUSYBOX, "sh", "-c", script, cwd=tree)
    written = {path for path in tree.rglob("*") if path.is_file() and path.read_text() == "x\n"}
    assert written == {tree / "new", tree / "tree/inner/new"}


@pytest.mark.parametrize("kind", ["memory", "private", "granted", "trusted"])
def test_executable_memory_needs_allow_jit(machine, scratch, kind):
    """The program prints each way that worked."""
    code = scratch / "code"
    code.write_bytes(RETURN_INSTRUCTION)
    command = (DYNAMIC, "file" if kind in {"granted", "trusted"} else kind, code)
    grant = ("--trust" if kind == "trusted" else "--ro", code)
    expected = native(*command)
    assert expected.returncode == 0
    assert len(expected.stdout.split()) >= 5
    assert outcome(machine.run(*grant, "--allow-jit", *command)) == outcome(expected)
    allowed = b"mapped\nprotected\n" if kind == "trusted" else b""
    assert outcome(machine.run(*grant, *command)) == (0, allowed, b"")


def test_a_failure_names_allow_jit(machine):
    result = machine.run(PROGRAMS / "memory", "protection")
    assert (result.returncode, b"--allow-jit" in result.stderr) == (1, True)


def test_writable_code_needs_allow_jit(tmp_path):
    content = bytearray(Path(BUSYBOX).read_bytes())
    content[FIRST_SEGMENT + SEGMENT_FLAGS] = ALL_RIGHTS
    program = tmp_path / "program"
    program.write_bytes(content)
    program.chmod(0o755)
    assert outcome(check("--allow-jit", program)) == (0, b"", b"")
    result = check(program)
    assert (result.returncode, b"--allow-jit" in result.stderr) == (126, True)


def test_a_program_implies_no_file_but_a_shared_object(tmp_path):
    (tmp_path / "libplugin.so").write_text("a secret")
    program = shutil.copy(PROGRAMS / "linked", tmp_path)
    assert check("--save-trust", tmp_path / "list", program).returncode == 0
    assert b"libplugin" not in (tmp_path / "list").read_bytes()
    shutil.copy(PLUGIN, tmp_path)
    assert check("--save-trust", tmp_path / "list", program).returncode == 0
    for name in (b"libplugin.so", b"libc.so.6", b"libgcc_s.so.1", b"ld-linux"):
        assert name in (tmp_path / "list").read_bytes()


def test_the_libraries_of_any_trusted_file_are_implied(tmp_path):
    result = check("--trust", PROGRAMS / "linked", "--save-trust", tmp_path / "list", BUSYBOX)
    assert result.returncode == 0
    assert bytes(PLUGIN) in (tmp_path / "list").read_bytes()


def sparse(path: Path, size: int) -> None:
    path.touch()
    os.truncate(path, size)


def crowd(path: Path) -> None:
    path.mkdir()
    for number in range(10_000):
        (path / str(number)).touch()


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: None, "No such file"),
        (os.mkfifo, "not a file"),
        (lambda path: path.symlink_to("/"), "no fixed content"),
        (lambda path: sparse(path, 1 << 40), "1024 MiB"),
        (crowd, "10000 names"),
    ],
)
def test_what_cannot_be_trusted_is_refused_quickly(tmp_path, make, cause):
    make(tmp_path / "path")
    result = check("--trust", tmp_path / "path", BUSYBOX, timeout=10)
    assert (result.returncode, result.stderr.count(b"\n")) == (OWN_FAILURE, 1)
    assert cause.encode() in result.stderr


@pytest.mark.slow
def test_too_much_to_bring(machine, tmp_path):
    sparse(tmp_path / "large", 257 << 20)
    result = machine.run("--trust", tmp_path / "large", BUSYBOX, "true")
    assert (result.returncode, b"256 MiB" in result.stderr) == (OWN_FAILURE, True)


@settings(max_examples=60)
@given(strategies.data())
def test_any_damage_to_a_dynamic_program_is_refused_or_harmless(tmp_path_factory, data):
    content = bytearray((PROGRAMS / "linked").read_bytes())
    used = [start for start in range(0, len(content) - 8, 8) if any(content[start : start + 8])]
    for start in data.draw(strategies.lists(strategies.sampled_from(used), max_size=20)):
        struct.pack_into("<Q", content, start, data.draw(strategies.integers(0, 2**64 - 1)))
    program = tmp_path_factory.getbasetemp() / "damaged"
    program.write_bytes(content)
    program.chmod(0o755)
    result = check(program)
    assert (result.returncode, result.stderr.count(b"\n")) in {(0, 0), (126, 1)}

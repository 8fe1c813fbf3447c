"""What Linux learns of a secure folder, and what it gains by changing the run or the files."""

import os
import shutil

import pytest
from runtime_support import LAUNCHER, RUNTIME
from vaults import BLOCK, OPEN, Vault, refusal

from support import BUSYBOX, MEASURED, REPOSITORY, Machine, execute, outcome

NO_KEY = "released to another measurement"
ROLLED_BACK = "it is an older copy"
SUM = 'sha256sum < "$1/big"'


def test_linux_sees_no_name_and_no_content(vault):
    """The control writes the same to a grant."""
    script = """
        for place in "$1" "$1/../.."; do
            mkdir "$place/secret-folder" && ln -s secret-target "$place/secret-folder/link"
            yes secret-content | head -c 20000 > "$place/secret-folder/secret-name"
        done"""
    vault.output(script)
    assert b"secret-content" in (vault.public / "secret-folder/secret-name").read_bytes()
    assert sorted(vault.files()) == ["blocks", "identity", "release"]
    assert not any(b"secret-" in content for content in vault.files().values())


@pytest.mark.slow
def test_streams_and_denied_paths_are_closed_unless_opened(tpm_machine, vault):
    script = 'read line; echo "got $line" | tee "$1/got" /dev/stderr /dev/tty; cat /usr/secret'
    opened = tpm_machine.amphibox(*vault.words(script), input=b"input\n")
    assert opened.stdout.startswith(b"got input\n")
    assert b"denied /usr/secret" in opened.stderr

    closed = Vault.make(tpm_machine, options=())
    result = tpm_machine.amphibox(*closed.words(script), input=b"input\n")
    assert (result.returncode, result.stdout) == (1, b"")
    assert result.stderr.count(b"\n") == 1
    assert b"unless --open-streams is given" in result.stderr
    assert closed.run('test "$(cat "$1/got")" = "got "').returncode == 0
    assert NO_KEY in refusal(closed.run("true", *OPEN))


def test_other_arguments_variables_or_grants_get_no_key(vault):
    for changed in (
        [*vault.words("echo started"), "more"],
        vault.words("echo started", "--env", "A=1"),
        vault.words("echo started", "--ro", vault.machine.ro),
    ):
        assert NO_KEY in refusal(vault.machine.amphibox(*changed)), changed


@pytest.mark.slow
def test_only_a_free_argument_may_change(vault):
    assert vault.output("echo one") + vault.output("echo two") == b"one\ntwo\n"
    words = vault.words("echo started")
    for changed in (
        [*words[:-2], "other", words[-1]],
        [word for word in words if word not in ("--free-argument", 3)],
        vault.words("echo started", "--allow-jit"),
    ):
        assert NO_KEY in refusal(vault.machine.amphibox(*changed)), changed


def test_an_older_copy_is_refused(vault):
    older = vault.files()
    vault.output('echo newer > "$1/note"')
    latest = vault.files()
    try:
        vault.restore(older)
        assert ROLLED_BACK in refusal(vault.run("echo started"))
    finally:
        vault.restore(latest)


@pytest.mark.slow
def test_the_runtime_itself_refuses_a_debug_sandbox_and_a_machine_without_a_tpm(
    vault, machine, scratch
):
    assert "a debug sandbox" in refusal(vault.run("true", "--trace"))
    assert "without --tpm" in refusal(machine.amphibox("run", "--secure", scratch, BUSYBOX, "true"))

    launch = (LAUNCHER, "--runtime", RUNTIME, "--secure")
    debugged = vault.machine.os(*launch, vault.path, "--trace", BUSYBOX, "true")
    assert "a debug sandbox" in refusal(debugged)
    copy = shutil.copytree(vault.path, scratch / "copy")
    assert "has no TPM" in refusal(machine.os(*launch, copy, BUSYBOX, "true"))


@pytest.mark.parametrize(
    ("flag", "name", "complaint"),
    [
        ("--rw", ".", "overlaps it"),
        ("--ro", "blocks", "overlaps it"),
        ("--trust", "blocks", "it hides"),
    ],
)
def test_the_backing_files_cannot_be_granted(vault, flag, name, complaint):
    assert complaint in refusal(vault.run("true", flag, vault.path / name))


@pytest.mark.slow
def test_a_folder_has_one_writer(vault):
    with vault.waiting("echo waiting; read line") as first:
        assert "in use by another sandbox" in refusal(vault.run("echo second"))
        assert first.communicate(b"\n") == (b"", b"")
    assert vault.output("echo second") == b"second\n"


def test_a_copy_cannot_be_opened_beside_its_folder(vault):
    copy = shutil.copytree(vault.path, vault.public / "copy")
    assert "a copy of another secure folder" in refusal(vault.run("true", "--secure", copy))


def test_no_link_of_linux_is_followed(vault):
    """The control is a sandbox with no secure folder, which the links lead into its own places."""
    targets = {
        "absolute": vault.path / "note",
        "relative": "middle/vault/note",
        "tmp": "/tmp/note",
        "process": "/proc/self/environ",
        "attestation": "/dev/attestation/platform",
        "above": "middle",
    }
    links = vault.public
    for name, target in targets.items():
        (links / name).symlink_to(target)
    script = f"""
        echo note > /tmp/note; echo note > "$1/note"; cd {links}
        for name in absolute relative tmp process attestation above/vault/note; do
            if cat $name > /dev/null; then echo $name; fi
        done
        if cd -P above; then echo entered; cd ..; fi
        readlink tmp; exit 0"""
    result = vault.run(script)
    assert result.stdout == b""
    assert result.stderr.count(b"Permission denied") >= len(targets)

    plain = vault.machine.run("--rw", links, BUSYBOX, "sh", "-c", script, "sh", "/dev/shm")
    assert plain.stdout == b"attestation\nentered\n"


@pytest.mark.slow
@pytest.mark.parametrize("stand_in", ["ln -s decoy", "true"], ids=["link", "nothing"])
def test_linux_can_neither_divert_nor_deny_the_way_to_the_folder(vault, stand_in):
    """The control is a plain file beside the folder, which Linux does hide."""
    middle = vault.path.parent
    decoy = vault.public / "decoy/vault"
    decoy.mkdir(parents=True, exist_ok=True)
    (middle / "plain").write_text("plain")
    script = f"""
        echo secret > "$1/note"; echo waiting; read line
        cat {middle}/./plain {middle}/./vault/note "$1/../../middle/vault/note"
        echo secret > {middle}/./vault/diverted
        cd {middle} && echo secret > vault/diverted
        cat "$1/diverted" && rm "$1/diverted"
    """
    with vault.waiting(script) as process:
        swap = f'mv "$1" "$1.real" && {stand_in} "$1"'
        assert vault.machine.shell(swap, middle).returncode == 0
        try:
            assert process.communicate(b"\n")[0] == 3 * b"secret\n"
        finally:
            vault.machine.shell('rm -f "$1" && mv "$1.real" "$1"', middle)
    assert not list(decoy.iterdir())


@pytest.fixture(scope="module")
def history(tpm_machine):
    """A folder, its files at two times, and the sum of the large file that it holds at the last."""
    vault = Vault.make(tpm_machine)
    write = f'head -c 400000 /dev/urandom > "$1/big"; {SUM}'
    vault.output(write)
    older = vault.files()
    digest = vault.output(write)
    return vault, older, vault.files(), digest


def with_blocks(blocks, replacements):
    changed = bytearray(blocks)
    for number, content in replacements.items():
        changed[number * BLOCK : (number + 1) * BLOCK] = content.ljust(BLOCK, b"\0")
    return bytes(changed)


def block(blocks, number):
    return blocks[number * BLOCK : (number + 1) * BLOCK]


def flipped(content, position):
    return content[:position] + bytes([content[position] ^ 1]) + content[position + 1 :]


@pytest.mark.slow
def test_tampering_gives_an_error_and_never_other_data(history, vault):
    victim, older, latest, digest = history
    blocks = latest["blocks"]
    written = [
        number
        for number in range(len(blocks) // BLOCK)
        if block(blocks, number).strip(b"\0") != block(older["blocks"], number).strip(b"\0")
    ]
    first, second = written[len(written) // 2 :][:2]
    swapped = {first: block(blocks, second), second: block(blocks, first)}
    unreadable = {
        "a changed bit": flipped(blocks, first * BLOCK + 100),
        "swapped blocks": with_blocks(blocks, swapped),
        "an older block": with_blocks(blocks, {first: block(older["blocks"], first)}),
    }
    refused = [
        (older, ROLLED_BACK),
        (latest | {"blocks": flipped(blocks, written[0] * BLOCK + 100)}, "tampered with"),
        (latest | {"blocks": blocks[: first * BLOCK]}, "cut short"),
        (latest | {"blocks": b""}, "cut short"),
        (latest | {"blocks": vault.files()["blocks"]}, "tampered with"),
        (latest | {"release": flipped(latest["release"], 300)}, "release is damaged"),
        (latest | {"release": vault.files()["release"]}, "belongs to another folder"),
        (vault.files(), NO_KEY),
        ({name: latest[name] for name in ("identity", "release")}, "blocks are missing"),
        ({name: latest[name] for name in ("identity", "blocks")}, "has no release"),
        ({name: latest[name] for name in ("release", "blocks")}, "`identity`"),
        ({}, "held a secure folder, which is gone"),
    ]
    try:
        for name, changed in unreadable.items():
            victim.restore(latest | {"blocks": changed})
            result = victim.run('cat "$1/big" > /dev/null')
            assert "Input/output error" in refusal(result), name
        for files, reason in refused:
            victim.restore(files)
            assert reason in refusal(victim.run("echo started"))
    finally:
        victim.restore(latest)
    assert victim.output(SUM) == digest


@pytest.mark.slow
def test_an_older_copy_under_a_running_program_gives_eio(history):
    victim, older, latest, digest = history
    try:
        with victim.waiting('echo waiting; read line; cat "$1/big"') as process:
            victim.restore(older)
            output, errors = process.communicate(b"\n")
        assert (output, b"Input/output error" in errors) == (b"", True)
    finally:
        victim.restore(latest)
    assert victim.output(SUM) == digest


@pytest.mark.slow
def test_what_a_program_makes_of_a_failed_read_is_never_committed(vault):
    """Linux spoils one read and mends the folder again. The control is the run with no damage."""
    vault.output('head -c 400000 /dev/zero > "$1/big"')
    latest = vault.files()
    script = """
        echo waiting; read line; size=$(cat "$1/big" | wc -c)
        echo counted; read line; echo $size > "$1/size"
    """

    def count(blocks):
        with vault.waiting(script) as process:
            vault.restore(latest | {"blocks": blocks})
            process.stdin.write(b"\n")
            process.stdin.flush()
            assert process.stdout.readline() == b"counted\n"
            vault.restore(latest)
            return process.communicate(b"\n")[1], process.returncode

    errors, status = count(bytes(len(latest["blocks"])))
    assert (status, b"tampered with while in use" in errors) == (125, True)
    assert vault.run('test -e "$1/size"').returncode == 1
    assert count(latest["blocks"]) == (b"", 0)
    assert vault.output('cat "$1/size"') == b"400000\n"


@pytest.mark.slow
def test_an_older_copy_is_refused_after_a_reboot(build, tmp_path):
    """Each of the last two runs boots a machine of its own, and selects the measured boot."""
    machine = Machine(tmp_path, build, kind=MEASURED)
    with machine.running():
        vault = Vault.make(machine)
        vault.output('echo old > "$1/note"')
        older = vault.files()
        vault.output('echo new > "$1/note"')
        latest = vault.files()
    vault.restore(older)
    assert ROLLED_BACK in refusal(vault.run('cat "$1/note"'))
    vault.restore(latest)
    assert outcome(vault.run('cat "$1/note"')) == (0, b"new\n", b"")


@pytest.mark.slow
def test_the_story(build):
    script = REPOSITORY / "examples/secure-story.sh"
    environment = os.environ | {"AMPHIBOX_BUILD": str(build)}
    result = execute(script, build / "bin/amphibox", env=environment, timeout=MEASURED.time_limit)
    assert result.returncode == 0, result.stderr.decode()
    assert b"north|2|130\nsouth|1|55\n" in result.stdout

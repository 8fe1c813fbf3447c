"""Ordinary file calls in a secure folder, and when what they did is committed."""

import json
import signal

import pytest
from runtime_support import PROGRAMS, scenarios
from test_files import COUNTERS
from vaults import BLOCK, CALLS, OPEN, Vault, in_new_folder

from support import native, wait_until

PASSED = b"passed\n"
MEGABYTE = 1_000_000

# Among the emulated machine's processes, the launchers of one folder.
KILL_LAUNCHER = """
    for id in $(pidof amphibox-launcher); do
        if xargs -0 < /proc/$id/cmdline | grep -qF "$1"; then kill -KILL $id; fi
    done"""


@pytest.mark.parametrize(
    ("program", "names"),
    [
        pytest.param("pipes", "fifos copies", marks=pytest.mark.slow),
        pytest.param("polling", "readiness", marks=pytest.mark.slow),
        ("locks", "locks"),
        ("file_calls", "names attributes contents nameless_files notices"),
        pytest.param("files", " ".join(scenarios("files")), marks=pytest.mark.slow),
        ("mapped_files", "coherence"),
        pytest.param("secure_calls", "registers borders many_names", marks=pytest.mark.slow),
    ],
    ids=lambda value: value.split()[0],
)
def test_scenarios(vault, program, names):
    """Other tests run the same scenarios on Linux, but for those of `secure_calls`."""
    steps = (f"({in_new_folder(PROGRAMS / program, name)})" for name in names.split())
    assert vault.output(" && ".join(steps)).count(PASSED) == len(names.split())


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_random_file_calls_agree_with_linux(vault, tmp_path, seed):
    program, steps = PROGRAMS / "shuffle_files", 3000
    expected = native(program, tmp_path, seed, steps).stdout
    assert expected.count(b"\n") == steps
    script = f'mkdir "$1/shuffled{seed}" && {program} "$1/shuffled{seed}" {seed} {steps}'
    assert vault.output(script).splitlines() == expected.splitlines()


@pytest.mark.slow
@pytest.mark.parametrize("journal", ["wal", "delete"])
def test_sqlite_runs_in_several_processes_and_again(vault, journal):
    script = f'mkdir "$1/{journal}"; set -- "$1/{journal}" {journal}; {COUNTERS}'
    assert vault.output(script) == f"{journal}\n24\nok\n".encode()
    assert vault.output(f'sqlite3 "$1/{journal}/db" "select n from t"') == b"24\n"


def kept(vault):
    return vault.run('cat "$1/work/a"').stdout == b"kept"


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["exit 3", "kill -SEGV $$", "kill -KILL $$"])
def test_any_end_of_the_program_commits(vault, ending):
    assert vault.run(f"""exec 3> "$1/last"; printf %s '{ending}' >&3; {ending}""").returncode != 0
    assert vault.output('cat "$1/last"') == ending.encode()


@pytest.mark.slow
def test_a_signal_from_linux_commits(vault):
    vault.output('rm -rf "$1/work"')
    with vault.waiting(in_new_folder(CALLS, "by_store")) as process:
        process.send_signal(signal.SIGTERM)
        assert process.wait() == 128 + signal.SIGTERM
    assert kept(vault)


@pytest.mark.slow
@pytest.mark.parametrize("prelude", ["", "trap '' TERM; "])
def test_the_time_limit_commits(vault, prelude):
    vault.output('rm -rf "$1/work"')
    result = vault.run(prelude + in_new_folder(CALLS, "by_store"), "--timeout", 15)
    assert (result.returncode, result.stdout) == (124, b"waiting\n")
    assert kept(vault)


@pytest.mark.slow
@pytest.mark.parametrize("way", ["fsync", "msync", "flag", "syncfs", "sync", "close"])
def test_what_is_synced_outlives_the_launcher(vault, way):
    """The control is `close`, which promises nothing."""
    vault.output('rm -rf "$1/work"')
    with vault.waiting(in_new_folder(CALLS, f"by_{way}")) as process:
        vault.machine.shell(KILL_LAUNCHER, vault.path)
        assert process.wait() == 128 + signal.SIGKILL
    assert kept(vault) == (way != "close")


@pytest.mark.slow
def test_what_is_never_synced_is_committed_in_time(vault):
    """A commit ends by erasing the head that the one before it wrote."""

    def erased_heads():
        with (vault.path / "blocks").open("rb") as blocks:
            return [not any(blocks.read(BLOCK)) for _ in range(2)]

    vault.output('rm -rf "$1/work"')
    later = erased_heads()[::-1]
    with vault.waiting(in_new_folder(CALLS, "by_close")) as process:
        wait_until(lambda: erased_heads() == later)
        vault.machine.shell(KILL_LAUNCHER, vault.path)
        assert process.wait() == 128 + signal.SIGKILL
    assert kept(vault)


@pytest.mark.slow
def test_two_folders_of_one_sandbox_are_apart(tpm_machine):
    second = tpm_machine.rw / "second-vault"
    first = Vault.make(tpm_machine, [*OPEN, "--secure", second])
    first.output(f'echo one > "$1/note"; echo two > {second}/note')
    result = first.run(f'cat "$1/note" {second}/note; ln "$1/note" {second}/link')
    assert (result.stdout, b"cross-device" in result.stderr) == (b"one\ntwo\n", True)


@pytest.mark.slow
def test_a_full_disk_gives_enospc_and_loses_nothing(tpm_machine, own_vault):
    vault = own_vault
    vault.output('echo older > "$1/older"')
    shrink = """
        copy=$(mktemp -d) && cp -a "$1/." $copy &&
        mount -t tmpfs -o size=5M small "$1" && cp -a $copy/. "$1" && rm -r $copy"""
    assert tpm_machine.shell(shrink, vault.path).returncode == 0
    try:
        size = vault.output(f'{CALLS} fill_the_disk "$1"')
        assert vault.output(f'cat "$1/older"; {CALLS} empty_the_disk "$1"') == b"older\n" + size
        assert vault.output(f'rm "$1/again"; {CALLS} store_without_room "$1"') == PASSED
    finally:
        tpm_machine.os("umount", vault.path)


@pytest.mark.slow
def test_one_write_costs_the_same_in_a_larger_file(own_vault, tmp_path, capsys):
    """Times vary with the load, so they are shown, and the calls to Linux are judged."""
    vault = own_vault
    costs = []
    for megabytes in (10, 100):
        vault.output(f'dd if=/dev/zero of="$1/a" bs={MEGABYTE} count={megabytes}')
        result = vault.run(f'exec {CALLS} write_cost "$1"', "--stats", tmp_path / "stats")
        write, sync, memory = map(int, result.stdout.removesuffix(PASSED).split())
        forwarded = json.loads((tmp_path / "stats").read_text())["calls"]["forwarded"]
        transfers = forwarded["pread64"] + forwarded["pwrite64"]
        costs.append((memory, transfers))
        with capsys.disabled():
            print(f"\n{megabytes} MB: write {write} us, fsync {sync} us, {memory=}, {transfers=}")
    (small_memory, small_transfers), (large_memory, large_transfers) = costs
    assert large_memory <= small_memory
    assert large_transfers < 2 * small_transfers

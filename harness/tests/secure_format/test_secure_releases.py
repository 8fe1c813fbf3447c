"""Releases and counters: upgrades, replays, lost TPMs, and what the owner can tell."""

import shutil

import pytest
from secure_engine import ROOT, Disk, RefusalError, Sandbox, Tpm

from amphibox import owner
from amphibox.owner_tool import RefusedError


def release(vault, sandbox, *, is_accepted=False):
    owner.release(vault, sandbox.attest(vault), is_accepted=is_accepted)


def run(vault, sandbox):
    """Adds a file, and gives the number of runs that the folder remembered."""
    with sandbox.open(vault) as folder:
        count = len(list(folder.entries(ROOT)))
        folder.put(b"%d" % count, b"result")
    return count


def refuses(vault, sandbox, reason):
    with pytest.raises(RefusalError, match=reason):
        sandbox.open(vault)


def backup(vault, name="backup"):
    return shutil.copytree(vault, vault.with_name(name))


def forget(vault, sandbox):
    owner.forget(str(vault), sandbox.attest(vault))
    refuses(vault, sandbox, "counter is freed")


def test_only_the_released_sandbox_gets_the_folder(packed, sandbox):
    refuses(packed, sandbox, "has no release")
    release(packed, sandbox)
    refuses(packed, Sandbox(sandbox.tpm, b"other program"), "another measurement")
    refuses(packed, Sandbox(Tpm(b"other machine")), "another machine")
    assert sandbox.tpm.counters == {}
    assert [run(packed, sandbox) for _ in range(3)] == [0, 1, 2]


def test_no_changed_release_is_taken(vault, sandbox):
    content = (vault / "release").read_bytes()
    for place in range(0, len(content), 13):
        changed = content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :]
        (vault / "release").write_bytes(changed)
        refuses(vault, sandbox, "version" if 16 <= place < 24 else "damaged")
    for changed in (content[:-1], content + b"\0", content[:20]):
        (vault / "release").write_bytes(changed)
        refuses(vault, sandbox, "damaged")


def test_the_parts_of_another_folder_are_refused(vault, sandbox, tmp_path):
    other = tmp_path / "other"
    owner.pack(str(tmp_path / "empty"), str(other))
    release(other, sandbox)
    with pytest.raises(RefusalError, match="not in the state that its owner released"):
        sandbox.open(vault, Disk.load(other))
    assert run(vault, sandbox) == 0
    shutil.copy(other / "release", vault)
    refuses(vault, sandbox, "another folder")


def test_a_folder_has_one_writer(vault, sandbox):
    copy = backup(vault)
    with sandbox.open(vault):
        refuses(copy, sandbox, "in use")


def test_a_machine_without_a_free_counter_refuses(vault, sandbox):
    sandbox.tpm.capacity = 0
    refuses(vault, sandbox, "no counter left")


def test_an_upgrade_keeps_the_data_and_retires_the_old_measurement(vault, sandbox):
    upgraded = Sandbox(sandbox.tpm, b"upgraded")
    run(vault, sandbox)
    before = backup(vault)
    release(vault, upgraded)
    assert run(vault, upgraded) == 1
    refuses(vault, sandbox, "another measurement")
    refuses(before, sandbox, "older copy")
    shutil.copy(before / "release", vault)
    refuses(vault, sandbox, "retired")


def test_a_release_cannot_be_replayed(vault, sandbox):
    unstarted = backup(vault)
    run(vault, sandbox)
    refuses(unstarted, sandbox, "older copy")
    started = backup(vault, "started")
    forget(vault, sandbox)
    assert sandbox.tpm.counters == {}
    for copy in (unstarted, started):
        refuses(copy, sandbox, "lapsed")
    assert sandbox.tpm.counters == {}


def test_a_stale_copy_that_is_released_does_not_start(vault, sandbox):
    upgraded = Sandbox(sandbox.tpm, b"upgraded")
    run(vault, sandbox)
    stale = backup(vault)
    run(vault, sandbox)
    with pytest.raises(RefusedError, match="stale"):
        release(stale, sandbox)
    release(stale, upgraded)
    refuses(stale, upgraded, "older copy")
    shutil.copy(stale / "release", vault)
    refuses(vault, upgraded, "not the latest")
    release(vault, upgraded)
    assert run(vault, upgraded) == 2


def test_the_owner_can_go_back_to_a_backup(vault, sandbox):
    run(vault, sandbox)
    saved = backup(vault)
    run(vault, sandbox)
    release(saved, sandbox, is_accepted=True)
    assert run(saved, sandbox) == 1
    refuses(vault, sandbox, "older copy")


def test_of_two_releases_only_the_first_to_start_lives(vault, sandbox):
    second = Sandbox(sandbox.tpm, b"second")
    first_copy = backup(vault)
    release(vault, second)
    assert run(vault, second) == 0
    refuses(first_copy, sandbox, "older copy")


def test_a_release_lapses_when_the_floor_moves(vault, sandbox):
    sandbox.tpm.floor += 5
    refuses(vault, sandbox, "lapsed")
    with pytest.raises(RefusedError, match="may have been used since"):
        release(vault, sandbox)
    release(vault, sandbox, is_accepted=True)
    assert run(vault, sandbox) == 0


def test_a_started_folder_outlives_the_floor(vault, sandbox):
    run(vault, sandbox)
    sandbox.tpm.floor += 50
    upgraded = Sandbox(sandbox.tpm, b"upgraded")
    release(vault, upgraded)
    assert run(vault, upgraded) == 1


def test_a_dead_tpm_strands_nothing_but_needs_the_owners_word(vault, sandbox):
    run(vault, sandbox)
    old_machines = backup(vault)
    successor = Sandbox(Tpm(b"new machine"))
    with pytest.raises(RefusedError, match="another TPM"):
        release(vault, successor)
    release(vault, successor, is_accepted=True)
    assert run(vault, successor) == 1
    owner.check(str(vault), None, None)

    # If the old machine was not dead after all, its work is told apart.
    for _ in range(5):
        run(old_machines, sandbox)
    with pytest.raises(RefusedError, match="which 2 retired"):
        owner.check(str(old_machines), None, sandbox.attest(old_machines))


def test_the_key_alone_is_enough(vault, sandbox, home, tmp_path):
    run(vault, sandbox)
    key = shutil.move(home / "owner/key", tmp_path / "key")
    shutil.rmtree(home)
    successor = Sandbox(Tpm(b"new machine"))
    owner.release(vault, successor.attest(vault), str(key))
    refuses(vault, successor, "does not have")
    owner.release(vault, successor.attest(vault), str(key), is_accepted=True)
    assert run(vault, successor) == 1


def test_a_forgotten_folder_can_be_released_again(vault, sandbox):
    run(vault, sandbox)
    with pytest.raises(RefusedError, match="not on that machine"):
        forget(vault, Sandbox(Tpm(b"other machine")))
    forget(vault, sandbox)
    with pytest.raises(RefusedError, match="forgotten"):
        release(vault, sandbox)
    release(vault, sandbox, is_accepted=True)
    assert run(vault, sandbox) == 1


def test_a_counter_that_never_advanced_is_freed_too(vault, sandbox):
    with pytest.raises(RefusalError, match="missing"):
        sandbox.open(vault, Disk([]))
    assert len(sandbox.tpm.counters) == 1
    forget(vault, sandbox)
    assert sandbox.tpm.counters == {}


def test_stale_results_are_told_by_evidence_and_by_the_ledger(vault, sandbox):
    with pytest.raises(RefusedError, match="shows no counter"):
        owner.check(str(vault), None, sandbox.attest(vault))
    run(vault, sandbox)
    stale = backup(vault)
    old_evidence = sandbox.attest(vault)
    run(vault, sandbox)
    with pytest.raises(RefusedError, match="evidence's counter"):
        owner.check(str(stale), None, sandbox.attest(stale))
    assert not owner.check(str(stale), None, None).is_proved
    assert owner.check(str(vault), None, sandbox.attest(vault)).is_proved
    for evidence in (None, old_evidence):
        with pytest.raises(RefusedError, match="which you have seen"):
            owner.check(str(stale), None, evidence)
    assert owner.check(str(stale), None, None, is_accepted=True).files == 1

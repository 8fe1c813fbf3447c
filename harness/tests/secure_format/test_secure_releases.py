"""Releases and counters: upgrades, replays, lost TPMs, and what the owner can tell."""

import errno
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


def test_a_release_to_forget_cannot_be_replayed(vault, sandbox):
    run(vault, sandbox)
    sandbox.tpm.floor += 50  # so that freeing this counter does not move it
    forget(vault, sandbox)
    replay = backup(vault)
    refuses(replay, sandbox, "not as it was in the evidence")
    assert sandbox.tpm.counters == {}
    release(vault, sandbox, is_accepted=True)
    run(vault, sandbox)
    refuses(replay, sandbox, "not as it was in the evidence")
    assert run(vault, sandbox) == 2


def test_another_sandbox_forgets_once_its_evidence_shows_the_counter(vault, sandbox):
    run(vault, sandbox)
    other = Sandbox(sandbox.tpm, b"other program")
    owner.forget(str(vault), other.attest(vault))
    refuses(vault, other, "attest and forget again")
    forget(vault, other)
    assert sandbox.tpm.counters == {}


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


def test_linux_cannot_supply_the_counter_that_evidence_shows(vault, sandbox):
    run(vault, sandbox)
    stale = backup(vault)
    (old_reading,) = sandbox.tpm.counters.values()
    run(vault, sandbox)
    (stale / "release").unlink()
    for public_label in (owner.identity(vault), bytes(32)):
        sandbox.tpm.counters[public_label] = old_reading
    with pytest.raises(RefusedError, match="shows no counter"):
        owner.check(str(stale), None, sandbox.attest(stale))


def test_a_release_that_linux_signed_supplies_no_label(vault, sandbox, tmp_path):
    """Linux can wrap a release of a folder of its own to the sandbox's public key."""
    own, key = tmp_path / "own", str(tmp_path / "linux-key")
    owner.pack(str(tmp_path / "empty"), str(own), key)
    owner.release(own, sandbox.attest(vault), key)
    run(own, sandbox)
    assert sandbox.attest(own).shows_counter
    shutil.copy(own / "release", vault)
    assert not sandbox.attest(vault).shows_counter


@pytest.fixture
def void_start(vault, sandbox):
    """A copy with the first head of a second release, which never reached the counter."""
    run(vault, sandbox)
    copy, upgraded = backup(vault, "void"), Sandbox(sandbox.tpm, b"upgraded")
    release(copy, upgraded)
    disk = Disk.load(copy)
    disk.errors["sync"] = errno.EIO
    with pytest.raises(RefusalError, match="cannot be written"):
        upgraded.open(copy, disk)
    disk.store(copy)
    run(vault, sandbox)
    return copy


def test_a_release_that_never_took_over_does_not_pass_for_later(vault, void_start):
    latest = owner.check(str(vault), None, None).state
    with pytest.raises(RefusedError, match="only evidence can show that it took over"):
        owner.check(str(void_start), None, None)
    assert owner.check(str(vault), None, None).state == latest


def test_evidence_corrects_a_ledger_that_took_a_void_start(vault, sandbox, void_start):
    assert owner.check(str(void_start), None, None).state.serial == 2
    with pytest.raises(RefusedError, match="which 2 retired"):
        owner.check(str(vault), None, None)
    assert owner.check(str(vault), None, sandbox.attest(vault)).is_proved
    with pytest.raises(RefusedError, match="stale"):
        owner.check(str(void_start), None, None)


def test_old_evidence_does_not_undo_a_real_takeover(vault, sandbox):
    run(vault, sandbox)
    before, old_evidence = backup(vault), sandbox.attest(vault)
    upgraded = Sandbox(sandbox.tpm, b"upgraded")
    release(vault, upgraded)
    run(vault, upgraded)
    owner.check(str(vault), None, None)
    with pytest.raises(RefusedError, match="which 2 retired"):
        owner.check(str(before), None, old_evidence)


@pytest.mark.parametrize("runs", [0, 1, 2])
def test_a_head_in_the_wrong_slot_is_refused_and_kept(vault, sandbox, runs):
    for _ in range(runs):
        run(vault, sandbox)
    disk = Disk.load(vault)
    disk.blocks[:2] = disk.blocks[1::-1]
    disk.store(vault)
    with pytest.raises(RefusalError, match="changed places"):
        sandbox.open(vault, disk)
    assert disk.blocks == Disk.load(vault).blocks
    assert owner.check(str(vault), None, None).files == runs

    disk.blocks[:2] = [max(disk.blocks[:2])] * 2
    disk.store(vault)
    assert [run(vault, sandbox) for _ in range(2)] == [runs, runs + 1]

"""Upgrades on real machines, by an owner whose $AMPHIBOX_HOME is not the operator's."""

import hashlib
import os
import shutil
from dataclasses import replace

import pytest

from support import BUSYBOX, MEASURED, Machine, variant_build


def job(vault, word):
    return ["--secure", vault, "--", BUSYBOX, "sh", "-c", f'echo {word} >> "$0/log"', vault]


def succeeds(result):
    assert result.returncode == 0, result.stderr
    return result.stdout


def is_refused(result, reason):
    return result.returncode != 0 and reason in result.stderr


class Owner(Machine):
    def pack(self, vault):
        (self.folder / "data").mkdir(parents=True)
        (self.folder / "data/log").write_text("packed\n")
        succeeds(self.amphibox("secure", "pack", self.folder / "data", vault))

    def challenge(self, operator, words):
        """Gets fresh evidence, and gives the options that judge it."""
        nonce, evidence, key = os.urandom(16).hex(), self.folder / "evidence", self.folder / "key"
        measurement = succeeds(replace(self, build=operator.build).amphibox("measure", *words))
        succeeds(operator.amphibox("attest", "--nonce", nonce, "--output", evidence, *words))
        succeeds(operator.amphibox("platform-key", "--output", key))
        image = hashlib.sha256((operator.build / "amphibox.elf").read_bytes()).hexdigest()
        return [
            *("--evidence", evidence, "--nonce", nonce, "--measurement", measurement.strip()),
            *("--platform-key", key, "--hypervisor", image),
        ]

    def log(self, vault, proof):
        target = self.folder / "results"
        assert b"latest: yes" in succeeds(self.amphibox("secure", "unpack", vault, target, *proof))
        return (target / "log").read_text().split()


def test_a_new_program_takes_over_and_the_counter_is_freed(tpm_machine, tmp_path):
    owner, vault = Owner(tmp_path), tpm_machine.rw / "upgraded vault"
    old, new = job(vault, "old"), job(vault, "new")
    owner.pack(vault)
    succeeds(owner.amphibox("secure", "release", vault, *owner.challenge(tpm_machine, old)))
    succeeds(tpm_machine.amphibox("run", *old))
    before = shutil.copytree(vault, tmp_path / "before")
    succeeds(owner.amphibox("secure", "release", vault, *owner.challenge(tpm_machine, new)))
    succeeds(tpm_machine.amphibox("run", *new))

    proof = owner.challenge(tpm_machine, new)
    assert is_refused(owner.amphibox("secure", "check", before, *proof), b"stale")
    assert owner.log(vault, proof) == ["packed", "old", "new"]
    shutil.copy(before / "release", vault)
    assert is_refused(tpm_machine.amphibox("run", *old), b"retired")

    succeeds(owner.amphibox("secure", "forget", vault, *proof))
    assert b"counter is freed" in tpm_machine.amphibox("run", *new).stderr
    shutil.copytree(before, vault, dirs_exist_ok=True)
    assert is_refused(tpm_machine.amphibox("run", *old), b"lapsed")


@pytest.mark.slow
def test_a_deleted_folder_is_forgotten_on_the_local_machine(tpm_machine):
    vault = tpm_machine.rw / "deleted vault"
    succeeds(tpm_machine.amphibox("run", *job(vault, "first")))
    saved = shutil.move(vault, vault.with_name("saved vault"))
    assert is_refused(tpm_machine.amphibox("run", *job(vault, "first")), b"which is gone")
    succeeds(tpm_machine.amphibox("secure", "forget", vault))
    succeeds(tpm_machine.amphibox("run", *job(vault, "second")))
    shutil.copytree(saved, vault, dirs_exist_ok=True)
    assert is_refused(tpm_machine.amphibox("run", *job(vault, "first")), b"lapsed")


@pytest.mark.slow
def test_a_new_hypervisor_and_a_dead_tpm_strand_nothing(build, tmp_path):
    image = tmp_path / "upgraded.elf"
    image.write_bytes((build / "amphibox.elf").read_bytes() + b"another release")
    first = Machine(tmp_path / "operator", kind=MEASURED)
    upgraded = replace(first, build=variant_build(tmp_path / "build", image, {}))
    owner, vault = Owner(tmp_path / "owner"), first.rw / "vault"
    words = job(vault, "ran")
    first.rw.mkdir(parents=True)
    owner.pack(vault)
    for operator, loses_tpm in ((first, False), (upgraded, False), (upgraded, True)):
        if loses_tpm:
            shutil.rmtree(operator.home / "tpm")
        with operator.running():
            release = ["secure", "release", vault, *owner.challenge(operator, words)]
            if operator is upgraded:
                assert is_refused(operator.amphibox("run", *words), b"another machine")
                assert is_refused(owner.amphibox(*release), b"--accept-state")
                release.append("--accept-state")
            succeeds(owner.amphibox(*release))
            succeeds(operator.amphibox("run", *words))
            proof = owner.challenge(operator, words)
    assert owner.log(vault, proof) == ["packed", "ran", "ran", "ran"]

"""The check behind `make proofs` refuses what Coq itself lets through."""

import shutil

import pytest

from support import REPOSITORY, execute

HONEST = "Theorem fine : True.\nProof. exact I. Qed.\n"
HOLES = {
    "admitted": "Theorem fine : False.\nProof.\nAdmitted.\n",
    "axiom": "Axiom oracle : False.\nTheorem fine : False.\nProof. exact oracle. Qed.\n",
    "variable": "Variable oracle : False.\nTheorem fine : False.\nProof. exact oracle. Qed.\n",
    "library's axiom": (
        "Require Import Classical.\n"
        "Theorem fine : forall P, P \\/ ~ P.\nProof. exact classic. Qed.\n"
    ),
    "unguarded": (
        "Unset  Guard Checking.\nFixpoint loop (n : nat) : False := loop n.\n"
        "Theorem fine : False.\nProof. exact (loop 0). Qed.\n"
    ),
}


def check(folder, source, *options):
    for part in ("spec", "extracted", "proofs"):
        (folder / part).mkdir()
    shutil.copy(REPOSITORY / "_CoqProject", folder)
    (folder / "proofs/Main.v").write_text(source)
    compiled = execute("coqc", "-Q", "proofs", "Amphibox.Proofs", "proofs/Main.v", cwd=folder)
    assert compiled.returncode == 0, compiled.stderr
    return execute(REPOSITORY / "scripts/check-assumptions", *options, "proofs/Main.v", cwd=folder)


@pytest.mark.parametrize("options", [(), ("--coqchk",)], ids=["coqc", "coqchk"])
def test_an_honest_proof_passes(tmp_path, options):
    result = check(tmp_path, HONEST, *options)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("hole", HOLES)
def test_a_hole_fails(tmp_path, hole):
    result = check(tmp_path, HOLES[hole])
    assert result.returncode == 1
    assert b"leave a hole" in result.stderr or b"rests on an assumption" in result.stderr


def test_an_admitted_lemma_fails_even_if_unused(tmp_path):
    result = check(tmp_path, HONEST + "Lemma later : False.\nAdmitted.\n")
    assert result.returncode == 1
    assert b"proofs/Main.v:4" in result.stderr


def test_coqchk_names_an_axiom(tmp_path):
    result = check(tmp_path, HOLES["axiom"], "--coqchk")
    assert result.returncode == 1
    assert b"oracle" in result.stdout

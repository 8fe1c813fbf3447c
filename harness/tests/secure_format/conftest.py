"""An owner with a home of the test's own, and a folder that is released to a simulated sandbox."""

import pytest
from secure_engine import Sandbox, Tpm

from amphibox import owner


@pytest.fixture
def home(build, tmp_path, monkeypatch):
    monkeypatch.setenv("AMPHIBOX_BUILD", str(build))
    monkeypatch.setenv("AMPHIBOX_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def sandbox():
    return Sandbox(Tpm())


@pytest.fixture
def packed(home, tmp_path):
    (tmp_path / "empty").mkdir()
    owner.pack(str(tmp_path / "empty"), str(tmp_path / "vault"))
    return tmp_path / "vault"


@pytest.fixture
def vault(packed, sandbox):
    owner.release(packed, sandbox.attest(packed))
    return packed

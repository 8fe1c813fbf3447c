"""The tests share one secure folder, as a machine has few counters."""

import pytest
from runtime_support import PROGRAMS
from vaults import CALLS, OPEN, Vault

TRUSTED = "pipes polling locks file_calls files mapped_files shuffle_files secure_calls"


@pytest.fixture(scope="session")
def vault(tpm_machine):
    programs = ["/usr/bin/sqlite3", *(PROGRAMS / name for name in TRUSTED.split())]
    trust = [word for program in programs for word in ("--trust", program)]
    return Vault.make(tpm_machine, [*OPEN, *trust])


@pytest.fixture
def own_vault(tpm_machine):
    """One of the test's own, which may be left in any state."""
    return Vault.make(tpm_machine, [*OPEN, "--trust", CALLS])

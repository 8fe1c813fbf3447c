"""The hypervisor, runtime and launcher as CompCert compiles them."""

import os
import re
import shutil
from collections.abc import Callable
from pathlib import Path

import pytest

from amphibox.certificate import compilers_named_in
from certificate_support import must_make
from support import BUSYBOX, REPOSITORY, Machine, execute, native, outcome

CCOMP = os.environ.get("CCOMP", "ccomp")
PRODUCTS = ("amphibox.elf", "runtime.bin", "amphibox-launcher")
# CompCert numbers a static variable that shares its name with a structure.
VARIABLE = re.compile(r"^(\w+) (\w+) [bBdD] (\w+?)(?:__\d+)?$", re.MULTILINE)

pytestmark = pytest.mark.skipif(shutil.which(CCOMP) is None, reason="CompCert is not installed")


@pytest.fixture(scope="module")
def compiled(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("compcert")
    goals = [folder / name for name in PRODUCTS]
    must_make(REPOSITORY, "COMPILER=compcert", f"BUILD={folder}", *goals)
    return folder


def variables_of(image: Path) -> dict[tuple[str, int], tuple[int, bool]]:
    """By name and size: the address, and whether it is scrubbed."""
    listing = execute("nm", "--print-size", image).stdout.decode()
    start, end = (
        int(re.search(rf"^(\w+) . secrets_{bound}$", listing, re.MULTILINE)[1], 16)
        for bound in ("start", "end")
    )
    return {
        (name, int(size, 16)): (int(address, 16), start <= int(address, 16) < end)
        for address, size, name in VARIABLE.findall(listing)
    }


def test_a_program_runs(compiled: Path, boot: Callable[..., Machine]) -> None:
    files = {
        "/amphibox/runtime.bin": compiled / "runtime.bin",
        "/amphibox/bin/amphibox-launcher": compiled / "amphibox-launcher",
    }
    machine = boot(compiled / "amphibox.elf", files)
    command = (BUSYBOX, "sh", "-c", f"{BUSYBOX} seq 1000 | {BUSYBOX} sha256sum")
    assert outcome(machine.run(*command)) == outcome(native(*command))


def test_variables_have_gccs_sizes_and_the_same_are_secret(build: Path, compiled: Path) -> None:
    by_gcc = variables_of(build / "amphibox.elf")
    by_compcert = variables_of(compiled / "amphibox.elf")
    assert any(is_secret for _, is_secret in by_gcc.values())
    for variable, (_, is_secret) in by_gcc.items():
        assert by_compcert[variable][1] == is_secret, variable
    for (name, _), (address, _) in by_compcert.items():
        if name in ("page_tables", "cpus", "cpu_stacks", "vcpus") or name.endswith("_port_map"):
            assert address % 4096 == 0, name


def test_a_vector_register_fails_the_build(tmp_path: Path) -> None:
    (tmp_path / "half.c").write_text("double half(double whole) { return whole / 2; }\n")
    command = ("scripts/compile-with-compcert", tmp_path / "half.c", tmp_path / "half.o")
    result = execute(*command, cwd=REPOSITORY, env=os.environ | {"CCOMP": CCOMP})
    assert (result.returncode, b"%xmm0" in result.stderr) == (1, True)
    assert not (tmp_path / "half.o").exists()


def test_a_change_of_compiler_links_anew_and_drops_the_certificate(tmp_path: Path) -> None:
    image, certificate = tmp_path / "amphibox.elf", tmp_path / "amphibox.cert.json"
    for compiler in ("gcc", "compcert", "gcc"):
        certificate.touch()
        must_make(REPOSITORY, f"COMPILER={compiler}", f"BUILD={tmp_path}", image)
        [named] = compilers_named_in(image.read_bytes())
        assert named.lower().startswith(compiler)
        assert not certificate.exists()

"""The same source and Debian packages give the same bytes."""

import os
import shutil
from pathlib import Path

import pytest

from amphibox import certificate
from certificate_support import claims_of, copy_sources, flip, forge, must_make, verify
from support import BUILD, execute

OUTPUTS = (
    *certificate.PRODUCTS.values(),
    "amphibox.cert.json",
    "amphibox.iso",
    "amphibox.iso.cert.json",
    "amphibox.deb",
)
YEAR = 365 * 24 * 3600

pytestmark = pytest.mark.slow


def built_clone(root: Path, umask: int, time: int, **variables: str) -> Path:
    """The sources get the modes and times of a checkout under that mask, at that time."""
    for path in copy_sources(root).rglob("*"):
        path.chmod((0o777 if path.stat().st_mode & 0o100 else 0o666) & ~umask)
        os.utime(path, (time, time))
    shutil.copytree(BUILD / "kernel", root / "build/kernel", symlinks=True)
    (root / "build/kernel/release").touch()
    must_make(root, *(f"build/{name}" for name in OUTPUTS), umask=umask, **variables)
    return root / "build"


@pytest.fixture(scope="module")
def first(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return built_clone(tmp_path_factory.mktemp("first"), 0o022, 30 * YEAR, TZ="UTC", LANG="C")


def test_two_clones_give_the_same_bytes(first: Path, tmp_path: Path) -> None:
    (tmp_path / "a/much/deeper-folder").mkdir(parents=True)
    link = tmp_path / "link"
    link.symlink_to("a/much/deeper-folder")
    second = built_clone(link, 0o077, 50 * YEAR, TZ="XYZ-9", LANG="C.UTF-8", PWD=str(link))
    different = [name for name in OUTPUTS if execute("cmp", first / name, second / name).returncode]
    assert different == []


def test_a_rebuild_confirms_an_image(first: Path) -> None:
    status, output = verify("--rebuild", "build/amphibox.elf", cwd=first.parent)
    assert (status, "gives the same bytes" in output) == (0, True), output


def test_a_rebuild_exposes_an_image_with_a_forged_certificate(first: Path, tmp_path: Path) -> None:
    image = Path(shutil.copy(first / "amphibox.elf", tmp_path))
    claims = claims_of(first / "amphibox.elf")
    flip(image, claims["image"]["sections"][0]["offset"])
    claims["image"] = certificate.describe_image(image)
    claims["products"]["hypervisor"]["sha256"] = claims["image"]["sha256"]
    forge(image, claims)
    assert verify(image)[0] == 0
    status, output = verify("--rebuild", "--source", first.parent, image)
    assert (status, output.startswith("FAILED: hypervisor: the source does not give")) == (1, True)

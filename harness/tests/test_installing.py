"""What pip installs must run a program from any folder, with the source gone."""

import os
import shutil
import sys
import zipfile
from pathlib import Path

import pytest
from hatchling.builders.sdist import SdistBuilder

from amphibox import settings
from support import BUILD, BUSYBOX, REPOSITORY, execute, outcome

BUILD_TIME_LIMIT = 1800
PIP = (sys.executable, "-m", "pip", "--disable-pip-version-check")
HATCHLING = (sys.executable, "-B", "-m", "hatchling", "build")
OWN_VARIABLES = ("AMPHIBOX_BUILD", "AMPHIBOX_STAGED", "PYTHONPATH")
ENVIRONMENT = {name: value for name, value in os.environ.items() if name not in OWN_VARIABLES}


def must(*words, **options):
    result = execute(*words, **({"env": ENVIRONMENT, "timeout": BUILD_TIME_LIMIT} | options))
    assert result.returncode == 0, (result.stdout + result.stderr).decode(errors="replace")
    return result.stdout


def install(folder: Path, *what, **options) -> Path:
    """Gives the command, in a new virtual environment."""
    must(sys.executable, "-m", "venv", "--without-pip", folder / "venv")
    must(*PIP, "--python", folder / "venv/bin/python", "install", *what, **options)
    return folder / "venv/bin/amphibox"


def assert_runs(command: Path, folder: Path) -> None:
    elsewhere = folder / "elsewhere"
    elsewhere.mkdir()
    (elsewhere / "text").write_text("installed\n")
    options = {"cwd": elsewhere, "env": ENVIRONMENT | {"AMPHIBOX_HOME": str(folder / "home")}}
    result = execute(command, "run", "--ro", "text", BUSYBOX, "cat", "text", **options)
    assert outcome(result) == (0, b"installed\n", b"")
    assert b"ok       build: '%s/" % bytes(command.parents[1]) in must(command, "doctor", **options)


def copy_source(target: Path) -> Path:
    for file in SdistBuilder(str(REPOSITORY)).recurse_included_files():
        (target / file.distribution_path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file.path, target / file.distribution_path)
    return target


def with_programs(folder: Path, scripts: dict[str, str]) -> dict[str, str]:
    """An environment in which these scripts take the place of the system's programs."""
    (folder / "bin").mkdir()
    for name, script in scripts.items():
        (folder / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / "bin" / name).chmod(0o755)
    return ENVIRONMENT | {"PATH": f"{folder / 'bin'}:{ENVIRONMENT['PATH']}"}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """As `make wheel` packs it."""
    folder = tmp_path_factory.mktemp("wheel")
    staged = ENVIRONMENT | {"AMPHIBOX_STAGED": str(BUILD / "staged")}
    must(*HATCHLING, "--target", "wheel", "--directory", folder, cwd=REPOSITORY, env=staged)
    (file,) = folder.iterdir()
    return file


def test_wheel_has_its_platform_the_products_and_their_notices(wheel):
    assert wheel.name.endswith("-py3-none-linux_x86_64.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert all(name.startswith(("amphibox/", "amphibox-")) for name in archive.namelist())
        for name in settings.PRODUCTS:
            assert archive.read(f"amphibox/built/{name}") == (BUILD / name).read_bytes()
        for policy in (REPOSITORY / "harness/amphibox/policies").iterdir():
            assert archive.read(f"amphibox/policies/{policy.name}") == policy.read_bytes()
        sources = archive.read("amphibox/built/licences/README").decode()
        for name in ("linux", "busybox", "bearssl", "glibc", "rustc", "rust-vm-superio"):
            assert f"\n{name}=" in sources
            assert b"Copyright" in archive.read(f"amphibox/built/licences/{name}")


def test_wheel_runs_a_program_and_tells_of_damage(wheel, tmp_path):
    command = install(tmp_path, "--no-index", wheel)
    assert_runs(command, tmp_path)
    next(tmp_path.glob("venv/lib/*/site-packages/amphibox/built/vmlinux")).unlink()
    damaged = execute(command, "doctor", env=ENVIRONMENT | {"AMPHIBOX_HOME": str(tmp_path)})
    assert damaged.returncode == 125
    assert b"vmlinux' is missing; install Amphibox again" in damaged.stdout


def test_build_names_missing_packages_and_installs_none(tmp_path):
    lacking = 'case "$3" in make | libbearssl-dev) exit 1 ;; esac; exec /usr/bin/dpkg-query "$@"'
    tattle = f"touch '{tmp_path}/called'"
    scripts = {"dpkg-query": lacking, "apt-get": tattle, "sudo": tattle, "make": tattle}
    words = (*HATCHLING, "--target", "wheel", "--directory", tmp_path)
    result = execute(*words, cwd=REPOSITORY, env=with_programs(tmp_path, scripts))
    assert result.returncode != 0
    assert b"apt-get install --no-install-recommends make libbearssl-dev\n" in result.stderr
    assert b"Traceback" not in result.stderr
    assert not (tmp_path / "called").exists()


@pytest.mark.slow
@pytest.mark.parametrize("origin", ["git", "unpacked sdist"])
def test_pip_builds_from_source_without_coq(origin, tmp_path):
    source = copy_source(tmp_path / "the source")
    if origin == "git":
        identity = ("-c", "user.name=Test", "-c", "user.email=test@example.invalid")
        for words in (("init",), ("add", "."), (*identity, "commit", "--message=All")):
            must("git", *words, cwd=source)
        what = f"git+{source.as_uri()}"
    else:
        must(*HATCHLING, "--target", "sdist", "--directory", tmp_path, cwd=source)
        shutil.rmtree(source)
        source.mkdir()
        must("tar", "--extract", "--strip-components=1", "-f", *tmp_path.glob("*.gz"), cwd=source)
        what = "."
    absent = ("coqc", "coq_makefile", "ocamlfind", "frama-c", "sudo")
    environment = with_programs(tmp_path, dict.fromkeys(absent, "exit 127"))
    command = install(tmp_path, "--no-cache-dir", what, cwd=source, env=environment)
    shutil.rmtree(source)
    assert_runs(command, tmp_path)

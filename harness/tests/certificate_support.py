"""What the tests of certificates and of reproducible builds share."""

import json
import os
import shutil
from pathlib import Path
from typing import Any

from amphibox import certificate
from support import BUILD, REPOSITORY, Argument, Result, execute

BUILD_TIME_LIMIT = 3600


def claims_of(image: Path) -> Any:
    return json.loads(certificate.path_beside(image).read_bytes())


def forge(image: Path, claims: certificate.Certificate) -> None:
    """Writes a certificate whose checksums hold, as anyone can."""
    content = certificate.encode(certificate.with_checksums(claims))
    certificate.path_beside(image).write_bytes(content)


def flip(path: Path, offset: int) -> None:
    content = bytearray(path.read_bytes())
    content[offset] ^= 1
    path.write_bytes(content)


def verify(*arguments: Argument, **options: Any) -> tuple[int, str]:
    command = (BUILD / "bin/amphibox", "verify-image", *arguments)
    result = execute(*command, timeout=BUILD_TIME_LIMIT, **options)
    return result.returncode, (result.stdout + result.stderr).decode()


def copy_sources(root: Path) -> Path:
    for part in certificate.describe_sources(REPOSITORY).values():
        for name in part["files"]:
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(REPOSITORY / name, root / name)
    return root


def make(root: Path, *arguments: Argument, umask: int = 0o022, **variables: str) -> Result:
    """Without the settings of the make that runs the tests."""
    kept = {name: os.environ[name] for name in ("PATH", "CCOMP") if name in os.environ}
    command = ("make", "--silent", "-j2", *arguments)
    return execute(*command, cwd=root, env=kept | variables, umask=umask, timeout=BUILD_TIME_LIMIT)


def must_make(root: Path, *arguments: Argument, umask: int = 0o022, **variables: str) -> None:
    result = make(root, *arguments, umask=umask, **variables)
    assert result.returncode == 0, result.stderr.decode()

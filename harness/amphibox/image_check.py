"""Compares an image with its certificate, and both with the source."""

import json
import os
import shutil
import signal
import struct
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from amphibox import certificate, progress, settings
from amphibox.certificate import PRODUCTS, Certificate, Section, digest, read_file
from amphibox.errors import AmphiboxError, quoted

STATUS_MISMATCH = 1
NOT_CHECKED = "not checked in this build"
NAMES_SHOWN = 5
LOG_LINES_SHOWN = 15
REBUILD_SECONDS = 3600

# What reading raises if a certificate lacks an entry, or has one of another type.
MALFORMED = (LookupError, TypeError, AttributeError, ValueError, RecursionError, struct.error)


class MismatchError(Exception):
    """Each argument is a line that begins with the part at fault."""


def _require(faults: Iterator[str]) -> None:
    if lines := list(faults):
        raise MismatchError(*lines)


def _differing(first: Mapping[str, Any], second: Mapping[str, Any]) -> list[str]:
    return [name for name in {**first, **second} if first.get(name) != second.get(name)]


def _read(path: Path) -> Certificate:
    content = read_file(path, certificate.CERTIFICATE_LIMIT)
    try:
        claims: Certificate = json.loads(content)
    except ValueError as error:
        raise MismatchError(f"certificate: it is not JSON: {error}") from None
    if claims["format"] != certificate.FORMAT:
        raise MismatchError(f"certificate: its format is not {certificate.FORMAT}")
    if claims["version"] != certificate.VERSION:
        raise MismatchError(f"certificate: this command reads only version {certificate.VERSION}")
    changed = _differing(claims["checksums"], certificate.checksums(claims))
    _require(f"certificate: its entry {name} does not match its checksum" for name in changed)
    if content != certificate.encode(claims):
        raise MismatchError("certificate: its layout has been changed")
    return claims


def _image_faults(content: bytes, claims: Certificate) -> Iterator[str]:
    image = claims["image"]
    if len(content) != image["size"]:
        yield f"image: it has {len(content)} bytes, and the certificate says {image['size']}"
    elif digest(content) != image["sha256"]:
        changed = [
            f"section {entry['name']}"
            for entry in image["sections"]
            if digest(Section("", entry["offset"], entry["size"]).of(content)) != entry["sha256"]
        ]
        rest = "its headers or padding" if image["sections"] else "its digest"
        yield f"image: it differs from the certificate in {', '.join(changed) or rest}"
    elif content.startswith(certificate.ELF_MAGIC):
        named = certificate.compilers_named_in(content)
        objects = claims["objects"]["hypervisor"]
        claimed = {entry["compiler"] for entry in objects if entry["kind"] == "C"}
        others = [name for name in named if not name.startswith("CompCert")]
        if set(named) != claimed or (claims["certified"] and others):
            yield f"compiler: the image names {', '.join(named)}, unlike the certificate"


def _products_beside(image: Path, claims: Certificate) -> list[str]:
    """A disc holds its own copies, so what lies beside it may be of a later build."""
    if claims["image"]["file"] == certificate.DISC:
        return []
    return [
        part
        for part, name in PRODUCTS.items()
        if part != "hypervisor" and part in claims["products"] and (image.parent / name).exists()
    ]


def _product_faults(image: Path, claims: Certificate) -> Iterator[str]:
    for part in _products_beside(image, claims):
        if digest(read_file(image.parent / PRODUCTS[part])) != claims["products"][part]["sha256"]:
            yield f"{part}: {PRODUCTS[part]} beside the image differs from the certificate"


def _source_faults(source: Path, claims: Certificate) -> Iterator[str]:
    found = certificate.describe_sources(source)
    for part in _differing(found, claims["sources"]):
        names = _differing(found[part]["files"], claims["sources"][part]["files"])
        more = f" and {len(names) - NAMES_SHOWN} more" if len(names) > NAMES_SHOWN else ""
        shown = ", ".join(names[:NAMES_SHOWN]) or "its digest"
        title = part.replace("generated_c", "generated C")
        yield f"{title}: the source differs from the certificate in {shown}{more}"


def find_source(given: str | None, image: Path) -> Path:
    places = [Path.cwd(), image.resolve().parent.parent, Path(settings.build_folder()).parent]
    for place in [Path(given)] if given else places:
        if (place / "Makefile").is_file() and (place / "hypervisor-glue").is_dir():
            return place
    if given:
        raise AmphiboxError(f"{quoted(given)} is not a checkout of Amphibox")
    raise AmphiboxError("--rebuild needs a checkout of Amphibox: name one with --source")


def _copy_source(source: Path, image: Path, claims: Certificate, root: Path) -> None:
    """Takes no output of an earlier build but Debian's kernel, which Debian may have withdrawn."""
    for part in claims["sources"].values():
        for name in part["files"]:
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source / name, root / name)
    for kernel in (image.parent / "kernel", source / "build/kernel"):
        release = kernel / "release"
        if release.is_file() and release.read_text().strip() == claims["tools"]["linux"]:
            shutil.copytree(kernel, root / "build/kernel", symlinks=True)
            (root / "build/kernel/release").touch()
            return


def _make(root: Path, *arguments: str) -> None:
    variables = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    with subprocess.Popen(
        ["make", "--silent", f"-j{os.cpu_count() or 1}", "BUILD=build", *arguments],
        cwd=root,
        env=variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    ) as make:
        try:
            log = make.communicate(timeout=REBUILD_SECONDS)[0].decode(errors="replace")
        except subprocess.TimeoutExpired:
            raise AmphiboxError(f"the build took more than {REBUILD_SECONDS} s") from None
        finally:
            if make.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(make.pid, signal.SIGKILL)
    if make.returncode != 0:
        raise AmphiboxError("\n".join(["cannot rebuild:", *log.splitlines()[-LOG_LINES_SHOWN:]]))


def _rebuild(source: Path, image: Path, claims: Certificate) -> Certificate:
    is_disc = claims["image"]["file"] == certificate.DISC
    goal = certificate.path_beside(Path("build", certificate.DISC if is_disc else settings.IMAGE))
    compiler = "compcert" if "ccomp" in claims["tools"] else "gcc"
    with (
        progress.step("rebuilding"),
        tempfile.TemporaryDirectory(prefix="amphibox-rebuild-") as root,
    ):
        _copy_source(source, image, claims, Path(root))
        _make(Path(root), f"COMPILER={compiler}", str(goal))
        return _read(root / goal)


def _rebuild_faults(rebuilt: Certificate, claims: Certificate) -> Iterator[str]:
    parts = _differing(rebuilt["products"], claims["products"])
    parts += [name for name in ("image", "objects") if rebuilt[name] != claims[name]]
    for part in parts:
        yield f"{part}: the source does not give what the certificate describes"
    for tool, version in rebuilt["tools"].items() if parts else ():
        if version != claims["tools"].get(tool):
            yield f"tools: {tool} is {version} here, and was {claims['tools'].get(tool)}"


def _summary(claims: Certificate) -> Iterator[str]:
    yield "certified" if claims["certified"] else "NOT certified"
    for lack in claims["lacks"]:
        yield f"  {lack}"
    for product, objects in claims["objects"].items():
        counts = Counter(entry["compiler"] for entry in objects if entry["kind"] == "C")
        for compiler, count in counts.items():
            yield f"{product}: {count} C files by {compiler}"
    theorems, frama_c = claims["theorems"], claims["frama_c"]
    yield f"theorems: {len(theorems) if theorems else NOT_CHECKED}"
    for theorem in theorems or []:
        yield f"  {theorem['name']}, assuming {', '.join(theorem['assumptions']) or 'no axiom'}"
    goals = f"{frama_c['proved']} of {frama_c['goals']} goals proved" if frama_c else NOT_CHECKED
    yield f"Frama-C: {goals}"


def _compare(image: Path, path: Path, source: Path | None, *, certified: bool) -> list[str]:
    content = read_file(image)
    claims = _read(path)
    _require(_image_faults(content, claims))
    _require(_product_faults(image, claims))
    if certified and not claims["certified"]:
        raise MismatchError(f"not certified: {'; '.join(claims['lacks'])}")
    lines = [f"matches its certificate: {', '.join(['image', *_products_beside(image, claims)])}"]
    if source is not None:
        _require(_source_faults(source, claims))
        _require(_rebuild_faults(_rebuild(source, image, claims), claims))
        lines.append(f"a new build of {source} gives the same bytes")
    lines.append("The certificate, which is not signed, says:")
    return lines + [f"  {line}" for line in _summary(claims)]


def check(image: Path, path: Path | None, source: Path | None, *, certified: bool) -> int:
    """Prints the verdict, and gives the command's status. With a `source`, it rebuilds."""
    status = STATUS_MISMATCH
    try:
        lines = _compare(image, path or certificate.path_beside(image), source, certified=certified)
        status = 0
    except MismatchError as error:
        lines = [f"FAILED: {line}" for line in error.args]
    except MALFORMED as error:
        lines = [f"FAILED: certificate: an entry is missing or malformed: {error}"]
    for line in lines:
        print(line if line.isprintable() else ascii(line))
    return status

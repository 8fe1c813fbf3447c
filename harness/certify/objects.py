"""What the linkers took, and which compiler each of those objects names."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from amphibox.certificate import compilers_named_in
from amphibox.errors import AmphiboxError

TRACES = {
    "hypervisor": "amphibox.elf.inputs",
    "runtime": "runtime/runtime.elf.inputs",
    "launcher": "amphibox-launcher.inputs",
    "owner_tool": "amphibox-owner.inputs",
}
COMPILER_STAMP = "compiler"
DRIVER_OBJECTS = "amphibox.ko.kbuild"
CRYPTOGRAPHIC_LIBRARY = "libbearssl.a"
PREBUILT = "Debian's binary"

Entry = dict[str, Any]
Objects = Mapping[str, list[Entry]]


def _source_of(path: Path, sources: Collection[str]) -> str | None:
    """An object's path ends in that of its source."""
    words = str(path).removesuffix(".o").removesuffix(".compcert").split("/")
    endings = ("/".join(words[start:]) for start in range(len(words)))
    return next((ending for ending in endings if ending in sources), None)


def _compiled(path: Path, source: str, assembler: str) -> Entry:
    if source.endswith(".S"):
        return {"source": source, "kind": "assembly", "compiler": assembler}
    compilers = compilers_named_in(path.read_bytes())
    if len(compilers) != 1:
        raise AmphiboxError(f"{path} does not name one compiler")
    return {"source": source, "kind": "C", "compiler": compilers[0]}


def _linked(build: Path, trace: str, sources: Collection[str], assembler: str) -> Iterator[Entry]:
    """`ld --trace --trace` prints each object's path, or (ARCHIVE)MEMBER."""
    prebuilt: Counter[str] = Counter()
    for line in (build / trace).read_text().splitlines():
        if member := re.fullmatch(r"\((.*\.a)\).*", line):
            prebuilt[Path(member[1]).name] += 1
        elif line.endswith(".o"):
            if source := _source_of(Path(line), sources):
                yield _compiled(Path(line), source, assembler)
            elif line.startswith("/usr/lib/"):
                prebuilt[Path(line).name] += 1
            else:
                stamp = build / COMPILER_STAMP
                raise AmphiboxError(f"the source of {line} is gone: remove {stamp} to link anew")
    for name, count in prebuilt.items():
        yield {"source": name, "kind": "library", "compiler": PREBUILT, "objects": count}


def describe_objects(build: Path, sources: Collection[str], assembler: str) -> Objects:
    objects = {
        product: list(_linked(build, trace, sources, assembler))
        for product, trace in TRACES.items()
    }
    kbuild = build / DRIVER_OBJECTS
    objects["driver"] = [
        _compiled(kbuild / path.name, f"runtime/driver/{path.stem}.c", assembler)
        for path in map(Path, (kbuild / "amphibox.mod").read_text().splitlines())
    ]
    return objects


def not_by_compcert(objects: Objects, required: Collection[str]) -> list[str]:
    """Those `required` files that are linked nowhere or anywhere from another compiler, and all
    else in the hypervisor that is neither CompCert's, assembly nor the cryptographic library."""
    linked = [(product, entry) for product, entries in objects.items() for entry in entries]
    others = {
        entry["source"]
        for product, entry in linked
        if (product == "hypervisor" or entry["source"] in required)
        and not entry["compiler"].startswith("CompCert")
        and entry["kind"] != "assembly"
        and entry["source"] != CRYPTOGRAPHIC_LIBRARY
    }
    return sorted(others | (set(required) - {entry["source"] for _, entry in linked}))

"""The checks that a certificate can report.

Each leaves a record with the digest of all that it read, and a record counts only while that digest
holds. None relies on a file's time: each first removes the results that make would use again.
"""

import hashlib
import json
import re
import shutil
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from amphibox import certificate
from amphibox.certificate import PRODUCTS, digest, read_file
from amphibox.errors import AmphiboxError

from .tools import find, run, versions

RECORDS = "checked"
COQ_FOLDERS = ("spec", "extracted", "proofs")
COQ_PARTS = ("specification", "programs", "proofs", "build")
MAIN = "Amphibox.Proofs.Main"
BUSYBOX = "/bin/busybox"
DIFFERENTIAL_STEPS = 2000
TAPPED_IMAGE = "difftest/tapped.elf"


class Outcome(NamedTuple):
    result: Any
    tools: Mapping[str, str]


class Check(NamedTuple):
    perform: Callable[[Path], Outcome]
    lack: str
    parts: tuple[str, ...]
    products: tuple[str, ...] = ()


def _make(build: Path, goal: str) -> str:
    return run("make", "--no-print-directory", "--silent", f"BUILD={build}", goal, shown=True)


def _make_with_coq(build: Path, goal: str) -> str:
    """A .glob file opens with the MD5 of the source that Coq compiled."""
    for folder in COQ_FOLDERS:
        for source in Path(folder).rglob("*.v"):
            glob = source.with_suffix(".glob")
            heading = f"DIGEST {hashlib.md5(source.read_bytes()).hexdigest()}\n".encode()
            if not glob.exists() or not glob.read_bytes().startswith(heading):
                source.with_suffix(".vo").unlink(missing_ok=True)
    return _make(build, goal)


def _statements(names: list[str]) -> list[str]:
    """As Coq prints them, with the statement's name unfolded so that its hypotheses show."""
    questions = [f"Require {MAIN}.", "Set Printing Depth 1000.", "Goal True."]
    questions += [
        f"let t := type of {MAIN}.{name} in"
        ' first [let u := eval red in t in idtac "STATEMENT" u | idtac "STATEMENT" t].'
        for name in names
    ]
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "Statements.v")
        file.write_text("\n".join([*questions, "Abort.\n"]))
        answers = run("coqc", *Path("_CoqProject").read_text().split(), file)
    return [" ".join(answer.split()) for answer in answers.split("STATEMENT")[1:]]


def _theorems(build: Path) -> Outcome:
    """The report names the theorems only if Print Assumptions found them all closed."""
    (build / "assumptions.txt").unlink(missing_ok=True)
    report = _make_with_coq(build, "proofs")
    find(r"^\d+ theorems, no axiom$", report)
    names = re.findall(r"^proved: Main\.(\w+)$", report, re.MULTILINE)
    theorems = [
        {"name": name, "assumptions": [], "statement": statement}
        for name, statement in zip(names, _statements(names), strict=True)
    ]
    return Outcome(theorems, versions("coqc"))


def _coqchk(build: Path) -> Outcome:
    findings = re.findall(r"^\* (.*): (.*)$", _make_with_coq(build, "coqchk"), re.MULTILINE)
    return Outcome(dict(findings), versions("coqchk"))


def _regeneration(build: Path) -> Outcome:
    shutil.rmtree(build / "generated", ignore_errors=True)
    fresh = find(r"^(\d+) generated files are fresh$", _make_with_coq(build, "check-generated"))
    return Outcome({"identical_files": int(fresh[1])}, versions("ocamlc"))


def _frama_c(build: Path) -> Outcome:
    shutil.rmtree(build / "frama-c", ignore_errors=True)
    _make(build, "frama-c")
    summary = json.loads((build / "frama-c/summary.json").read_text())
    tools = summary.pop("tools")
    return Outcome(summary, tools)


def _boot(build: Path) -> Outcome:
    command = ["run", "--machine", "amd", "--", BUSYBOX, "sha256sum", BUSYBOX]
    with tempfile.TemporaryDirectory() as home:
        variables = {"AMPHIBOX_HOME": home, "AMPHIBOX_BUILD": str(build.absolute())}
        output = run(build / "bin/amphibox", *command, variables=variables, shown=True)
    answer = find(f"^{digest(read_file(Path(BUSYBOX)))} .*", output)[0]
    result = {"command": " ".join(["amphibox", *command]), "output": answer}
    return Outcome(result, versions("qemu-system-x86_64"))


def _differential_test(build: Path) -> Outcome:
    steps = f"--steps={DIFFERENTIAL_STEPS}"
    output = run(build / "bin/amphibox-difftest", "qemu", steps, shown=True)
    agreement = find(r"^(\w+) agrees with the model \(seed (\d+), .*\n +(\d+) steps", output)
    tapped = read_file(build / TAPPED_IMAGE)
    result = {
        "machine": agreement[1],
        "seed": int(agreement[2]),
        "steps_at_least": min(int(agreement[3]), DIFFERENTIAL_STEPS),
        "tapped_image": {
            "sha256": digest(tapped),
            "compilers": certificate.compilers_named_in(tapped),
        },
    }
    return Outcome(result, versions("qemu-system-x86_64"))


CHECKS = {
    "theorems": Check(_theorems, "the proofs were not checked in this build", COQ_PARTS),
    "coqchk": Check(_coqchk, "coqchk was not run", COQ_PARTS),
    "regeneration": Check(
        _regeneration,
        "the generated C was not compared with the proved programs",
        (*COQ_PARTS, "generated_c"),
    ),
    "frama_c": Check(
        _frama_c, "Frama-C was not run", ("generated_c", "glue", "runtime", "proofs", "build")
    ),
    "boot": Check(_boot, "the image was not booted", ("build", "harness"), (*PRODUCTS.values(),)),
    "differential_test": Check(
        _differential_test,
        "the differential test was not run",
        (*certificate.SOURCE_PARTS,),
        (PRODUCTS["hypervisor"],),
    ),
}


def _record_path(build: Path, name: str) -> Path:
    return build / RECORDS / f"{name}.json"


def _inputs(build: Path, name: str, sources: Mapping[str, Any]) -> str:
    digests = [sources[part]["sha256"] for part in CHECKS[name].parts]
    digests += [digest(read_file(build / product)) for product in CHECKS[name].products]
    return digest(certificate.encode([name, *digests]))


def recorded(build: Path, name: str, sources: Mapping[str, Any]) -> Outcome | None:
    """What the check found, if it passed for these very sources and products."""
    try:
        record = json.loads(_record_path(build, name).read_text())
    except (FileNotFoundError, ValueError):
        return None
    if record["inputs"] != _inputs(build, name, sources):
        return None
    return Outcome(record["result"], record["tools"])


def perform(build: Path, name: str) -> None:
    sources = certificate.describe_sources(Path())
    if recorded(build, name, sources):
        print(f"Checked already, for these sources: {name}", flush=True)
        return
    print(f"Checking: {name}", flush=True)
    inputs = _inputs(build, name, sources)
    outcome = CHECKS[name].perform(build)
    if inputs != _inputs(build, name, certificate.describe_sources(Path())):
        raise AmphiboxError(f"a file changed during the check of {name}")
    path = _record_path(build, name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(certificate.encode({"inputs": inputs, **outcome._asdict()}))

"""The monitor's part of the checkout: its theorems, and the way from its programs to C."""

from pathlib import Path

from mutants.coq import LOAD_PATH, Workspace, requirements, run

THEOREMS = ("proofs/Refinement/Dispatch.v", "proofs/Refinement/Boot.v")
PRINTER = "extracted/Monitor/Files.v"
WRITER = "extracted/write_files.ml"

EXTRACTION = """\
Require Import Extraction ExtrOcamlBasic ExtrOcamlString Amphibox.Extracted.Monitor.Files.
Definition generated_files := files.
Extraction Blacklist String List.
Extraction "generated.ml" generated_files.
"""

# A dropped check or effect may leave a name unused, which would not make the C any less valid.
C_FLAGS = ("-std=c11", "-ffreestanding", "-Wall", "-Wextra", "-Wshadow", "-Werror", "-Wno-unused")


def snapshot(root: Path, folder: Path, seconds: float) -> Workspace:
    """A workspace in `folder` with what the checkout at `root` holds now."""
    graph = requirements(root, [PRINTER, *THEOREMS], seconds)
    sources = {path: (root / path).read_text(encoding="utf-8") for path in [*graph, WRITER]}
    return Workspace(folder, sources, graph, run(["coqc", "--version"], root, seconds), seconds)


def compile_to_c(workspace: Workspace) -> str:
    """Prints the programs as `make generate` does, compiles the C, and returns its text."""
    workspace.build(PRINTER)
    folder = workspace.folder
    (folder / "Extract.v").write_text(EXTRACTION)
    (folder / "write_files.ml").write_text(workspace.sources[WRITER], encoding="utf-8")
    modules = ["generated.mli", "generated.ml", "write_files.ml"]
    for command in (
        ["coqc", "-q", "-noglob", "-w", "-extraction", *LOAD_PATH, "Extract.v"],
        ["ocamlfind", "ocamlc", "-w", "-a", *modules, "-o", "write_files"],
        ["./write_files", "."],
        ["gcc", *C_FLAGS, "-c", "extracted/c/monitor.c"],
    ):
        run(command, folder, workspace.seconds)
    return "".join(path.read_text() for path in sorted((folder / "extracted/c").iterdir()))

"""The bodies of extracted code: for each its theorems, and the way from its programs to C."""

from dataclasses import dataclass
from pathlib import Path

from mutants.coq import LOAD_PATH, Workspace, requirements, run
from mutants.faults import Edit, parse_edits

WRITER = "extracted/write_files.ml"

EXTRACTION = """\
Require Import Extraction ExtrOcamlBasic ExtrOcamlString Amphibox.Extracted.{folder}.Files.
Definition generated_files := files.
Extraction Blacklist String List.
Extraction "generated.ml" generated_files.
"""

# A dropped check or effect may leave a name unused, which would not make the C any less valid.
C_FLAGS = ("-std=c11", "-ffreestanding", "-Wall", "-Wextra", "-Wshadow", "-Werror", "-Wno-unused")


@dataclass(frozen=True)
class Subject:
    """The programs in extracted/`folder`, and the files that end their proofs."""

    folder: str
    theorems: tuple[str, ...]

    @property
    def printer(self) -> str:
        return f"extracted/{self.folder}/Files.v"

    def edits(self) -> list[Edit]:
        listing = Path(__file__).with_name(f"{self.folder.lower()}.toml")
        return parse_edits(listing.read_text(encoding="utf-8"))

    def snapshot(self, root: Path, folder: Path, seconds: float) -> Workspace:
        """A workspace in `folder` with what the checkout at `root` holds now."""
        graph = requirements(root, [self.printer, *self.theorems], seconds)
        sources = {path: (root / path).read_text(encoding="utf-8") for path in [*graph, WRITER]}
        return Workspace(folder, sources, graph, run(["coqc", "--version"], root, seconds), seconds)

    def compile_to_c(self, workspace: Workspace) -> str:
        """Prints the programs as `make generate` does, compiles the C, and returns its text."""
        workspace.build(self.printer)
        folder = workspace.folder
        (folder / "Extract.v").write_text(EXTRACTION.format(folder=self.folder))
        (folder / "write_files.ml").write_text(workspace.sources[WRITER], encoding="utf-8")
        modules = ["generated.mli", "generated.ml", "write_files.ml"]
        for command in (
            ["coqc", "-q", "-noglob", "-w", "-extraction", *LOAD_PATH, "Extract.v"],
            ["ocamlfind", "ocamlc", "-w", "-a", *modules, "-o", "write_files"],
            ["./write_files", "."],
        ):
            run(command, folder, workspace.seconds)
        printed = sorted((folder / "extracted/c").iterdir())
        c_files = [str(path.relative_to(folder)) for path in printed if path.suffix == ".c"]
        run(["gcc", *C_FLAGS, "-c", *c_files], folder, workspace.seconds)
        return "".join(path.read_text() for path in printed)


SUBJECTS = (
    Subject("Monitor", ("proofs/Refinement/Dispatch.v", "proofs/Refinement/Boot.v")),
    Subject("Marshaler", ("proofs/Marshaler/Soundness.v", "proofs/Marshaler/Accept.v")),
    Subject("MicroTpm", ("proofs/MicroTpm/Refinement.v",)),
    Subject("Routes", ("proofs/Routes/Flows.v",)),
)

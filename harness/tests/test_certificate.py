"""The certificate says what the tools found, and `amphibox verify-image` notices any change."""

import hashlib
import os
import random
import shutil
import sys
from pathlib import Path

import pytest

from amphibox import certificate, image_check
from certificate_support import claims_of, copy_sources, flip, forge, make, verify
from certify import checks
from certify.objects import not_by_compcert
from support import REPOSITORY, execute

SAMPLE = Path(__file__).parent / "samples/certificate/image.txt"


@pytest.fixture
def image(build: Path, tmp_path: Path) -> Path:
    """A copy, with its certificate and nothing else."""
    for name in ("amphibox.elf", "amphibox.cert.json"):
        shutil.copy(build / name, tmp_path)
    return tmp_path / "amphibox.elf"


@pytest.fixture(scope="module")
def checkout(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return copy_sources(tmp_path_factory.mktemp("checkout"))


@pytest.mark.parametrize("name", ["amphibox.elf", "amphibox.iso"])
def test_what_is_built_matches_its_certificate(build: Path, name: str) -> None:
    status, output = verify(build / name)
    assert (status, "NOT certified" in output) == (0, True), output
    image = claims_of(build / name)["image"]
    assert image["sha256"] == hashlib.sha256((build / name).read_bytes()).hexdigest()


def test_the_package_has_the_certificate_beside_the_image(build: Path, tmp_path: Path) -> None:
    assert execute("dpkg-deb", "--extract", build / "amphibox.deb", tmp_path).returncode == 0
    assert verify(tmp_path / "boot/amphibox.elf")[0] == 0


def test_a_parts_digest_is_that_of_sha256sums_listing(image: Path) -> None:
    script = "find spec -name '*.v' | LC_ALL=C sort | xargs sha256sum | sha256sum"
    listed = execute("sh", "-c", script, cwd=REPOSITORY).stdout.split()[0].decode()
    assert claims_of(image)["sources"]["specification"]["sha256"] == listed


def test_all_the_generated_c_and_the_glue_are_listed_with_their_compiler(image: Path) -> None:
    objects = [entry for entries in claims_of(image)["objects"].values() for entry in entries]
    compilers = {entry["source"]: entry["compiler"] for entry in objects}
    version = execute("gcc", "-dumpfullversion").stdout.decode().strip()
    for path in [*REPOSITORY.glob("extracted/c/*.c"), *REPOSITORY.glob("hypervisor-glue/**/*.c")]:
        compiler = compilers[str(path.relative_to(REPOSITORY))]
        assert compiler.startswith("GCC") and compiler.endswith(version)
    assert {"hypervisor-glue/boot/entry.S", "libbearssl.a"} <= set(compilers)


def test_one_object_of_another_compiler_stops_certification() -> None:
    def entry(source: str, compiler: str, kind: str = "C") -> dict[str, str]:
        return {"source": source, "compiler": compiler, "kind": kind}

    sound = {
        "hypervisor": [
            entry("glue.c", "CompCert 3.17"),
            entry("entry.S", "GNU assembler", "assembly"),
            entry("libbearssl.a", "Debian's binary", "library"),
        ],
        "runtime": [entry("table.c", "CompCert 3.17"), entry("main.c", "GCC")],
    }
    required = ["glue.c", "table.c"]
    assert not_by_compcert(sound, required) == []
    assert not_by_compcert(sound, [*required, "unlinked.c"]) == ["unlinked.c"]
    assert not_by_compcert(sound | {"launcher": [entry("table.c", "GCC")]}, required) == ["table.c"]
    sound["hypervisor"].append(entry("libgcc.a", "Debian's binary", "library"))
    assert not_by_compcert(sound, required) == ["libgcc.a"]


@pytest.mark.parametrize("section", [".text", ".rodata", ".comment", None])
def test_a_changed_byte_of_the_image_is_named(image: Path, section: str | None) -> None:
    offsets = {entry["name"]: entry["offset"] for entry in claims_of(image)["image"]["sections"]}
    flip(image, offsets.get(section, 0) + 1)
    place = f"section {section}" if section else "its headers or padding"
    assert verify(image) == (1, f"FAILED: image: it differs from the certificate in {place}\n")


def test_an_added_byte_is_noticed(image: Path) -> None:
    image.write_bytes(image.read_bytes() + b"\0")
    status, output = verify(image)
    assert (status, output.startswith("FAILED: image: it has")) == (1, True)


@pytest.mark.parametrize("part", ["runtime", "launcher", "driver", "initramfs"])
def test_a_changed_byte_beside_the_image_is_named(build: Path, image: Path, part: str) -> None:
    copy = Path(shutil.copy(build / certificate.PRODUCTS[part], image.parent))
    assert verify(image)[0] == 0
    flip(copy, 100)
    status, output = verify(image)
    assert (status, output.startswith(f"FAILED: {part}: ")) == (1, True)


def test_a_changed_digest_in_the_certificate_is_named(image: Path) -> None:
    path = certificate.path_beside(image)
    glue = claims_of(image)["sources"]["glue"]["sha256"]
    path.write_text(path.read_text().replace(glue, glue[::-1]))
    status, output = verify(image)
    assert (status, "entry sources.glue does not match" in output) == (1, True)


def test_every_changed_byte_of_a_certificate_fails(tmp_path: Path) -> None:
    sound = certificate.path_beside(SAMPLE).read_bytes()
    changed = tmp_path / "changed"
    choices = random.Random(0)
    for offset in choices.sample(range(len(sound)), 500):
        byte = choices.choice([other for other in b' \t\n"0a{,\xff' if other != sound[offset]])
        changed.write_bytes(sound[:offset] + bytes([byte]) + sound[offset + 1 :])
        assert image_check.check(SAMPLE, changed, None, certified=False) == 1, (offset, byte)


def test_a_stored_certificate_of_version_1_is_read() -> None:
    status, output = verify(SAMPLE)
    assert status == 0, output
    assert "theorems: not checked" in output


def test_gccs_image_cannot_pass_for_certified(image: Path) -> None:
    status, output = verify("--certified", image)
    assert (status, "CompCert did not compile" in output) == (1, True)
    claims = claims_of(image) | {"certified": True, "lacks": []}
    for compiler in (None, "CompCert 3.17"):
        for entry in claims["objects"]["hypervisor"]:
            entry["compiler"] = compiler or entry["compiler"]
        forge(image, claims)
        status, output = verify(image)
        assert (status, output.startswith("FAILED: compiler: the image names GCC")) == (1, True)


@pytest.mark.parametrize(
    ("name", "part"),
    [
        ("spec/Guarantees.v", "specification"),
        ("proofs/Main.v", "proofs"),
        ("extracted/Monitor/Dispatch.v", "programs"),
        ("extracted/c/monitor.c", "generated C"),
        ("hypervisor-glue/exits.c", "glue"),
        ("runtime/sandbox/runtime.ld", "runtime"),
        ("make/hypervisor.mk", "build"),
    ],
)
def test_a_changed_byte_of_the_source_is_named(
    image: Path, checkout: Path, name: str, part: str
) -> None:
    flip(checkout / name, 10)
    outcome = verify("--rebuild", image, cwd=checkout)
    flip(checkout / name, 10)
    assert outcome == (1, f"FAILED: {part}: the source differs from the certificate in {name}\n")


@pytest.mark.parametrize(
    "content", [b"", b"[]", b"\xff", b"[" * 100000, b'{"format": "amphibox-certificate"}'], ids=len
)
def test_a_malformed_certificate_fails(image: Path, content: bytes) -> None:
    certificate.path_beside(image).write_bytes(content)
    status, output = verify(image)
    assert (status, output.startswith("FAILED: certificate: ")) == (1, True)


def test_what_cannot_be_read_is_refused_with_the_cause(image: Path, tmp_path: Path) -> None:
    os.mkfifo(tmp_path / "pipe")
    with (tmp_path / "huge").open("wb") as huge:
        huge.truncate(certificate.CERTIFICATE_LIMIT + 1)
    for arguments, cause in [
        (["absent"], "'absent': No such file"),
        (["pipe"], "not a regular file"),
        (["huge"], "'huge.cert.json': No such file"),
        ([image, "--certificate=huge"], "larger than 16 MiB"),
        ([image, "--rebuild", "--source=."], "not a checkout"),
        ([image, "--source=."], "needs --rebuild"),
    ]:
        status, output = verify(*arguments, cwd=tmp_path)
        assert (status, cause in output) == (125, True), output


def test_without_compcert_make_certified_says_where_it_is(tmp_path: Path) -> None:
    result = make(REPOSITORY, "certified", "CCOMP=absent-ccomp", f"BUILD={tmp_path}")
    assert result.returncode != 0
    assert b"https://compcert.org" in result.stderr
    assert not list(tmp_path.iterdir())


def test_theorems_are_reported_only_for_the_sources_that_coq_checked(tmp_path: Path) -> None:
    """The second source keeps the first one's time, so make alone would not compile it."""
    for name in ("Makefile", "_CoqProject", "make", "scripts"):
        (tmp_path / name).symlink_to(REPOSITORY / name)
    for name in checks.COQ_FOLDERS:
        (tmp_path / name).mkdir()
    main = tmp_path / "proofs/Main.v"
    main.write_text("Definition claim := 1 = 1.\nTheorem one : claim.\nProof. easy. Qed.\n")
    os.utime(main, (0, 0))

    def check() -> int:
        command = (sys.executable, "-B", "-m", "certify", "check", "build", "theorems")
        variables = {"PATH": os.environ["PATH"], "PYTHONPATH": str(REPOSITORY / "harness")}
        return execute(*command, cwd=tmp_path, env=variables).returncode

    def reported() -> checks.Outcome | None:
        sources = certificate.describe_sources(tmp_path)
        return checks.recorded(tmp_path / "build", "theorems", sources)

    assert reported() is None
    assert check() == 0
    assert reported().result == [{"name": "one", "assumptions": [], "statement": "(1 = 1)"}]
    main.write_text(main.read_text().replace("1 = 1", "1 = 2"))
    os.utime(main, (0, 0))
    assert reported() is None
    assert check() == 1
    assert reported() is None

"""The steps of make/certificate.mk. Run from the top of the repository."""

import argparse
import json
import sys
from pathlib import Path

from amphibox import certificate, settings
from amphibox.certificate import PRODUCTS, Certificate, digest, read_file
from amphibox.errors import AmphiboxError, describe

from . import checks
from .objects import COMPILER_STAMP, describe_objects, not_by_compcert
from .tools import package_versions, versions

# Those whose files end up in a product.
PACKAGES = ("libbearssl-dev", "libc6-dev", "linux-libc-dev", "busybox-static")
DISC_PACKAGES = ("grub-pc-bin", "grub-efi-amd64-bin", "xorriso", "mtools")


def build_tools(build: Path) -> dict[str, str]:
    tools = versions("gcc", "as", "ld", "make", "cpio") | package_versions(*PACKAGES)
    tools["linux"] = (build / "kernel/release").read_text().strip()
    if "CompCert" in (compiler := (build / COMPILER_STAMP).read_text().strip()):
        tools["ccomp"] = compiler
    return tools


def certify_hypervisor(build: Path) -> Certificate:
    sources = certificate.describe_sources(Path())
    tools = build_tools(build)
    files = {name for part in sources.values() for name in part["files"]}
    objects = describe_objects(build, files, tools["as"])

    lacks = []
    required = [*sources["generated_c"]["files"], *sources["glue"]["files"]]
    if others := not_by_compcert(objects, [name for name in required if name.endswith(".c")]):
        named = ", ".join(others) if "ccomp" in tools else "the generated C or the glue"
        lacks.append(f"CompCert did not compile {named}")
    results = dict.fromkeys(checks.CHECKS)
    for name, check in checks.CHECKS.items():
        if outcome := checks.recorded(build, name, sources):
            results[name] = outcome.result
            tools |= outcome.tools
        else:
            lacks.append(check.lack)

    return {
        "format": certificate.FORMAT,
        "version": certificate.VERSION,
        "certified": not lacks,
        "lacks": lacks,
        "image": certificate.describe_image(build / settings.IMAGE),
        "products": {
            part: {"file": name, "sha256": digest(read_file(build / name))}
            for part, name in PRODUCTS.items()
        },
        **results,
        "tools": tools,
        "objects": objects,
        "sources": sources,
    }


def certify_disc(build: Path) -> Certificate:
    claims: Certificate = json.loads(certificate.path_beside(build / settings.IMAGE).read_bytes())
    claims["image"] = certificate.describe_image(build / certificate.DISC)
    claims["tools"] |= package_versions(*DISC_PACKAGES)
    return claims


def write(image: Path) -> None:
    """Leaves an unchanged certificate its time, and after a failure leaves none."""
    path = certificate.path_beside(image)
    try:
        certify = certify_disc if image.name == certificate.DISC else certify_hypervisor
        content = certificate.encode(certificate.with_checksums(certify(image.parent)))
    except BaseException:
        path.unlink(missing_ok=True)
        raise
    if not path.exists() or path.read_bytes() != content:
        path.write_bytes(content)


def main() -> None:
    parser = argparse.ArgumentParser(prog="certify", description=__doc__)
    steps = parser.add_subparsers(dest="step", required=True)
    steps.add_parser("write").add_argument("image", type=Path)
    check = steps.add_parser("check")
    check.add_argument("build", type=Path)
    check.add_argument("names", nargs="+", choices=checks.CHECKS)
    arguments = parser.parse_args()
    try:
        if arguments.step == "write":
            write(arguments.image)
        else:
            for name in arguments.names:
                checks.perform(arguments.build, name)
    except (AmphiboxError, OSError) as error:
        sys.exit(f"certify: {describe(error)}")


main()

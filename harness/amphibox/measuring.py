"""The expected measurement of a run, and what it leaves to Linux."""

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress

from amphibox import inputs, programs, settings, shares
from amphibox.errors import AmphiboxError, quoted
from amphibox.inputs import Inputs
from amphibox.memory_file import MemoryFile
from amphibox.options import Options
from amphibox.state import PRIVATE_FOLDER

REMEMBERED_COUNT = 32

GRANTS = ("read-only", "read-write")
PROTECTED = ("trusted-file", "trusted-folder", "trusted-link", "program-path", "secure")


def measure(options: Options) -> tuple[bytes, Inputs]:
    """Nothing boots. Fixes `options.cpus`, so that a run with them has this measurement."""
    options.cpus = programs.vcpu_count(options)
    with MemoryFile() as saved:
        surveyed = programs.survey(options, "--save-measurement", saved.path)
        return bytes.fromhex(saved.content().decode()), inputs_of(options, surveyed)


def inputs_of(options: Options, surveyed: programs.Survey) -> Inputs:
    runtime = settings.product(settings.RUNTIME)
    return Inputs.of_launcher(surveyed.manifest, runtime, programs.find_program(options))


def untrusted_arguments(measured: Inputs) -> Iterator[str]:
    places = dict.fromkeys(measured.texts(*GRANTS), False)
    places |= dict.fromkeys(measured.texts(*PROTECTED), True)
    routed = (name.partition(":") for name in measured.texts("route"))
    places |= {path: True for kind, _, path in routed if kind == "path"}

    def is_protected(path: str) -> bool | None:
        """The longest path wins. None where the sandbox sees nothing of this machine."""
        while path not in places and path != "/":
            path = os.path.dirname(path)
        return places.get(path)

    folder = measured.texts("folder")[0]
    for position, text in enumerate(measured.arguments[1:], 1):
        for name in filter(None, dict.fromkeys([text, text and text.partition("=")[2]])):
            path = "/" + os.path.normpath(os.path.join(folder, name)).lstrip("/")
            verdicts = {is_protected(path), is_protected(os.path.realpath(path))}
            if False in verdicts and ("/" in name or os.path.lexists(path)):
                cause = "whose content Linux chooses"
            elif verdicts == {None} and os.path.isfile(path) and not shares.is_machines_own(path):
                cause = "which the sandbox cannot see"
            else:
                continue
            yield (
                f"argument {position} names the untrusted {quoted(name)}, {cause}; "
                "--trust would put it in the measurement"
            )


def unconfirmed_files(measured: Inputs) -> Iterator[str]:
    """Of a manifest from elsewhere: the trusted files that this machine cannot vouch for."""
    for name, *values in measured.lines:
        if name == "trusted-file":
            path, digest = values[:2]
            if not os.path.isfile(path) or not os.access(path, os.R_OK):
                yield f"the manifest trusts {quoted(path)}, which this machine does not have"
            elif inputs.file_digest(path) != digest:
                yield f"the manifest trusts {quoted(path)} with other content than it has here"


def save_bundle(folder: str, measured: Inputs, program: str) -> None:
    """The program, and each trusted file by its number as the launcher's --load-trust takes it."""
    os.mkdir(folder)
    shutil.copy(program, os.path.join(folder, "program"))
    for number, path in enumerate(measured.texts("trusted-file")):
        shutil.copyfile(path, os.path.join(folder, str(number)))


def _store() -> str:
    return os.path.join(settings.home_folder(), "measurements")


def remember(measurement: bytes, measured: Inputs) -> None:
    """So that `verify` can say what differs. It is only a help, so a failure is none."""
    with suppress(OSError):
        os.makedirs(_store(), PRIVATE_FOLDER, exist_ok=True)
        with open(os.path.join(_store(), measurement.hex()), "wb") as file:
            file.write(measured.encode())
        kept = sorted(os.scandir(_store()), key=lambda entry: entry.stat().st_mtime_ns)
        for entry in kept[:-REMEMBERED_COUNT]:
            os.unlink(entry.path)


def recall(measurement: bytes) -> Inputs | None:
    try:
        return inputs.read(os.path.join(_store(), measurement.hex()))
    except (OSError, AmphiboxError):
        return None

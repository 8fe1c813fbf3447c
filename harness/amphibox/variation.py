"""How the environment varies an emulated machine, for tests and for work on the hypervisor."""

import json
import os
import re
from typing import NamedTuple

from amphibox.errors import AmphiboxError, quoted


class Variation(NamedTuple):
    emulator_options: list[str]
    hypervisor_arguments: list[str]
    kernel_arguments: list[str]
    iommu: str  # QEMU's; Bochs has none
    bochs_cpu: str
    tpm_interface: str
    bochs_commands: list[str]  # for its debugger
    reboots: bool  # otherwise a reset ends the emulator

    @classmethod
    def from_environment(cls) -> "Variation":
        return cls(
            emulator_options=_words("AMPHIBOX_EMULATOR_OPTIONS"),
            hypervisor_arguments=_words("AMPHIBOX_HYPERVISOR_ARGUMENTS"),
            kernel_arguments=_words("AMPHIBOX_KERNEL_ARGUMENTS"),
            iommu=_choice("AMPHIBOX_IOMMU", "auto", "amd", "intel", "none"),
            bochs_cpu=_name("AMPHIBOX_BOCHS_CPU", "corei7_haswell_4770"),
            tpm_interface=_choice("AMPHIBOX_TPM_INTERFACE", "tis", "crb"),
            bochs_commands=_words("AMPHIBOX_BOCHS_COMMANDS"),
            reboots=_choice("AMPHIBOX_ON_RESET", "exit", "reboot") == "reboot",
        )


def _words(name: str) -> list[str]:
    text = os.environ.get(name) or "[]"
    try:
        words = json.loads(text)
    except ValueError:
        words = None
    if not isinstance(words, list) or not all(isinstance(word, str) for word in words):
        raise AmphiboxError(f"{name}: {quoted(text)} is not a JSON list of strings")
    if not all(word.isprintable() for word in words):
        raise AmphiboxError(f"{name}: {quoted(text)} has a character that cannot be printed")
    return words


def _name(name: str, default: str) -> str:
    text = os.environ.get(name) or default
    if not re.fullmatch(r"\w+", text, re.ASCII):
        raise AmphiboxError(f"{name}: {quoted(text)} is not a name of letters, digits and _")
    return text


def _choice(name: str, default: str, *others: str) -> str:
    text = os.environ.get(name) or default
    if text not in (default, *others):
        raise AmphiboxError(f"{name}: {quoted(text)} is none of {default}, {', '.join(others)}")
    return text

"""The commands. Each is the `COMMAND` of the module of its name, imported only when it is used."""

import importlib
from collections.abc import Iterator, Mapping, Sequence

from amphibox import grammar
from amphibox.grammar import Group, Subcommand
from amphibox.options import Options

NAMES = (
    "run",
    "up",
    "down",
    "os",
    "vm",
    "console",
    "platform-key",
    "secure",
    "policy",
    "doctor",
    "bench",
    "measure",
    "attest",
    "verify",
    "check-report",
    "verify-image",
)


class _Modules(Mapping[str, Subcommand | Group]):
    def __getitem__(self, name: str) -> Subcommand | Group:
        if name not in NAMES:
            raise KeyError(name)
        module = importlib.import_module(f"{__name__}.{name.replace('-', '_')}")
        command: Subcommand | Group = module.COMMAND
        return command

    def __iter__(self) -> Iterator[str]:
        return iter(NAMES)

    def __len__(self) -> int:
        return len(NAMES)


AMPHIBOX = Group(
    summary="run Linux programs in a two-way sandbox",
    details="Linux cannot read or alter the program, which reaches only what it is granted.",
    example="run --ro data -- /bin/busybox sha256sum data/big.bin",
    members=_Modules(),
)


def parse(words: Sequence[str]) -> tuple[Subcommand, Options]:
    return grammar.parse("amphibox", AMPHIBOX, words)

"""The options that several commands share."""

import argparse
import re
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import NoReturn

from amphibox import settings
from amphibox.endpoints import LAST_PORT, Request
from amphibox.errors import AmphiboxError, quoted
from amphibox.host_processes import HostProcess
from amphibox.machine import BACKENDS, CONSOLES, CPU_LIMIT, FIRMWARES, KINDS, MEBIBYTE
from amphibox.routes import Route
from amphibox.shares import Grant

UNITS = {"": 1, "K": 1 << 10, "M": 1 << 20, "G": 1 << 30}
LARGEST_MEMORY = 64 * UNITS["G"]

MACHINE_MEMORY = "memory for sandboxes in the emulated machine (default 512M)"


class Options(argparse.Namespace):
    action: str
    flags: list[str]  # as they were given, each joined to its value
    grants: list[Grant]
    trusted: list[str]
    secure: list[str]
    open_streams: bool
    sockets: list[Request]
    allow_jit: bool
    trace: bool
    gdb: int | None
    stats: str | None
    count_calls: bool
    variables: list[str]
    memory: int | None
    timeout: float | None
    machine: str
    cpus: int | None
    backend: str | None
    firmware: str | None
    icount: bool
    tpm: bool
    consoles: list[str]
    console: str | None
    user: bool
    command: list[str]
    operands: list[str]
    free_arguments: list[int]
    from_manifest: str | None
    bundle: str | None
    policies: list[str]
    kernel: str
    initrd: str
    append: str
    disk: str | None
    channel: str | None
    host_processes: Sequence[HostProcess] = ()  # from a policy or a manifest
    # Only --policy sets these.
    routes: Sequence[Route] = ()
    routed_folders: Sequence[str] = ()  # those of `secure` that appear only where routes say
    places: Mapping[str, str] = MappingProxyType({})  # FILE:LINE, by key
    rule_places: Mapping[str, str] = MappingProxyType({})  # likewise, by resource
    # Only --from-manifest sets these.
    records: bytes | None = None
    program_file: str | None = None


def size(text: str) -> int:
    match = re.fullmatch(r"([0-9]{1,20})(?:([KMG])(?:i?B)?)?", text, re.IGNORECASE | re.ASCII)
    if match is None:
        raise argparse.ArgumentTypeError(f"{quoted(text)} is not a size such as 256M or 2G")
    amount = int(match[1]) * UNITS[(match[2] or "").upper()]
    if not MEBIBYTE <= amount <= LARGEST_MEMORY:
        raise argparse.ArgumentTypeError(f"{quoted(text)} is not between 1M and 64G")
    return amount


def seconds(text: str) -> float:
    try:
        return settings.parse_seconds(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def port(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,5}", text) or not 1 <= int(text) <= LAST_PORT:
        raise argparse.ArgumentTypeError(f"{quoted(text)} is not a port from 1 to {LAST_PORT}")
    return int(text)


def cpu_count(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,5}", text) or not 1 <= int(text) <= CPU_LIMIT:
        raise argparse.ArgumentTypeError(f"{quoted(text)} is not a number from 1 to {CPU_LIMIT}")
    return int(text)


def position(text: str) -> int:
    if not re.fullmatch(r"[1-9][0-9]{0,4}", text):
        raise argparse.ArgumentTypeError(f"{quoted(text)} is not an argument's position, from 1 on")
    return int(text)


def nonce(text: str) -> bytes:
    if not re.fullmatch(r"([0-9a-fA-F]{2}){1,64}", text):
        raise argparse.ArgumentTypeError(f"{quoted(text)} is not 1 to 64 bytes in hexadecimal")
    return bytes.fromhex(text)


def digest(text: str) -> bytes:
    if not re.fullmatch(r"[0-9a-fA-F]{64}", text):
        raise argparse.ArgumentTypeError(f"{quoted(text)} is not 64 hexadecimal digits")
    return bytes.fromhex(text)


def variable(text: str) -> str:
    if text.find("=") < 1:
        raise argparse.ArgumentTypeError(f"{quoted(text)} is not of the form NAME=VALUE")
    return text


def add_policy_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--policy",
        dest="policies",
        action="append",
        default=[],
        metavar="FILE",
        help="take options and routing rules from this TOML file, or from the policy python3, bash "
        "or openssl; flags add to its lists and override its other values",
    )


def add_machine_options(parser: argparse.ArgumentParser, memory_help: str = MACHINE_MEMORY) -> None:
    parser.set_defaults(grants=[])
    parser.add_argument(
        "--ro",
        dest="grants",
        action="append",
        type=lambda path: Grant(path, writable=False),
        metavar="PATH",
        help="grant a file or folder for reading, at the same path inside",
    )
    parser.add_argument(
        "--rw",
        dest="grants",
        action="append",
        type=lambda path: Grant(path, writable=True),
        metavar="PATH",
        help="grant a file or folder for reading and writing",
    )
    add_machine_choice(parser, memory_help)


def add_machine_choice(parser: argparse.ArgumentParser, memory_help: str) -> None:
    parser.add_argument("--memory", type=size, metavar="SIZE", help=memory_help)
    parser.add_argument(
        "--machine",
        choices=("auto", "host", *KINDS),
        default="auto",
        help="host: this machine, if it booted under Amphibox; amd: one emulated by QEMU; "
        "intel: one emulated by Bochs, which is slower; auto (the default): host if possible, "
        "else the one that is up, else amd",
    )
    parser.add_argument(
        "--backend",
        choices=BACKENDS,
        help="hypervisor (the default), or kvm: stock Linux's /dev/kvm, which protects Linux from "
        "the program but not the program from Linux",
    )
    parser.add_argument(
        "--cpus",
        type=cpu_count,
        metavar="N",
        help="CPUs of the emulated machine (default 1), and of a sandbox (default all, at most 16)",
    )
    parser.add_argument(
        "--firmware", choices=FIRMWARES, help="how the emulated machine boots (default bios)"
    )
    add_icount_option(parser)
    parser.add_argument(
        "--tpm",
        action="store_true",
        help="boot measured, with the TPM that $AMPHIBOX_HOME keeps, so that sandboxes have keys, "
        "quotes and counters; on host, refuse unless it booted so",
    )
    parser.add_argument(
        "--console",
        dest="consoles",
        action="append",
        default=[],
        choices=CONSOLES,
        help="boot with the trusted console on a serial port, or on the keyboard and the screen; "
        "`amphibox console` reaches it; on host, refuse unless it booted so",
    )


def add_icount_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--icount",
        action="store_true",
        help="on amd, make each instruction take one cycle and one nanosecond, so that RDTSC "
        "counts instructions; idle time is skipped, so sleeps and time limits pass at once",
    )


def add_network_options(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(sockets=[])
    parser.add_argument(
        "--listen",
        dest="sockets",
        action="append",
        type=lambda text: Request(listens=True, text=text),
        metavar="PORT",
        help="let clients reach this TCP and UDP port, or with a slash this Unix socket",
    )
    parser.add_argument(
        "--connect",
        dest="sockets",
        action="append",
        type=lambda text: Request(listens=False, text=text),
        metavar="HOST:PORT",
        help="let the program reach this TCP and UDP server, or with a slash this Unix socket",
    )


def add_program_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--env",
        dest="variables",
        action="append",
        default=[],
        type=variable,
        metavar="NAME=VALUE",
        help="set a variable; none of the caller's is passed on",
    )
    parser.add_argument("--timeout", type=seconds, metavar="SECONDS", help="end it after this long")


def _add_observation_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--trace",
        action="store_true",
        help="show each system call and signal on standard error, and what was denied; this "
        "makes a debug sandbox, which keeps no secret from Linux",
    )
    parser.add_argument(
        "--gdb",
        type=port,
        metavar="PORT",
        help="wait for gdb's `target remote 127.0.0.1:PORT`; this too makes a debug sandbox",
    )
    parser.add_argument(
        "--stats",
        metavar="FILE",
        help="write the exits, forwarded calls and peak memory there, as JSON",
    )
    parser.add_argument(
        "--count-calls",
        action="store_true",
        help="let --stats also count the calls answered inside; Linux learns these totals, "
        "so it is measured",
    )


def add_sandbox_options(parser: argparse.ArgumentParser) -> None:
    """All that describes a sandbox, for `run` and for the commands that speak of a run."""
    add_policy_option(parser)
    add_machine_options(parser, "the most memory that the sandbox may take, such as 256M")
    add_network_options(parser)
    add_program_options(parser)
    _add_observation_options(parser)
    parser.add_argument(
        "--trust",
        dest="trusted",
        action="append",
        default=[],
        metavar="PATH",
        help="a read-only file or folder that is measured, and verified when it is opened; only "
        "such files may be executed. PROGRAM and its libraries are implied",
    )
    parser.add_argument(
        "--secure",
        action="append",
        default=[],
        metavar="DIR",
        help="a folder that is encrypted, authenticated and proof against rollback, and whose key "
        "only this measurement gets; implies --tpm, and closes the standard streams",
    )
    parser.add_argument(
        "--open-streams",
        action="store_true",
        help="with --secure, let Linux see the standard streams all the same",
    )
    parser.add_argument(
        "--allow-jit", action="store_true", help="let the program execute any of its memory"
    )
    parser.add_argument(
        "--free-argument",
        dest="free_arguments",
        action="append",
        default=[],
        type=position,
        metavar="N",
        help="leave the value of the Nth ARG out of the measurement, so that Linux may choose it",
    )
    parser.add_argument(
        "--from-manifest",
        metavar="FILE",
        help="take all that is measured from a file of `measure --manifest`; PROGRAM is then the "
        "program's file on this machine, and the ARGs are the values of the free arguments",
    )
    parser.add_argument(
        "--bundle",
        metavar="DIR",
        help="with --from-manifest: the trusted files, in a folder of `measure --save-bundle`",
    )


def add_routed_folders(options: Options) -> None:
    """They are made, released and shared as those of --secure are."""
    folders = dict.fromkeys(route.folder for route in options.routes if route.folder is not None)
    options.routed_folders = [folder for folder in folders if folder not in options.secure]
    options.secure = [*options.secure, *options.routed_folders]


def review_backend(_: argparse.ArgumentParser, options: Options) -> None:
    """Before anything is made or booted: refuses what KVM cannot give."""
    wanted = {
        "attestation": options.action in ("attest", "measure"),
        "--secure": getattr(options, "secure", None),
        "--tpm": options.tpm,
        "the trusted console": options.consoles
        or any(route.target == "console" for route in options.routes),
    }
    if options.backend == "kvm" and (name := next(filter(wanted.get, wanted), None)):
        raise AmphiboxError(
            f"--backend kvm keeps no secret from Linux, so {name} needs --backend hypervisor"
        )


def review_sandbox_options(parser: argparse.ArgumentParser, options: Options) -> None:
    def refuse_alone(key: str, needed: str) -> NoReturn:
        if key in options.places:
            raise AmphiboxError(f"{options.places[key]}: {key} needs {needed}")
        parser.error(f"--{key} needs --{needed}")

    # Their order is measured, and that of a policy's keys must not be.
    options.grants = sorted(options.grants, key=lambda grant: grant.writable)
    options.sockets = sorted(options.sockets, key=lambda request: not request.listens)
    add_routed_folders(options)
    if options.count_calls and options.stats is None:
        refuse_alone("count-calls", "stats")
    if options.bundle is not None and options.from_manifest is None:
        refuse_alone("bundle", "from-manifest")
    if options.from_manifest is not None:
        from amphibox import from_manifest  # slow to import

        from_manifest.apply(options.from_manifest, options)
    if options.open_streams and not options.secure:
        refuse_alone("open-streams", "secure")
    options.tpm = options.tpm or bool(options.secure)
    review_backend(parser, options)

"""`--from-manifest`: the options of a sandbox, taken from a manifest file."""

import os

from amphibox import host_processes, inputs, programs, settings
from amphibox.endpoints import Request
from amphibox.errors import AmphiboxError, quoted
from amphibox.inputs import Inputs
from amphibox.options import Options
from amphibox.shares import Grant

# The options that are measured, by their attributes.
SUPERSEDED = {
    "grants": "--ro and --rw",
    "trusted": "--trust",
    "routes": "[[route]]",
    "secure": "--secure",
    "open_streams": "--open-streams",
    "sockets": "--listen and --connect",
    "variables": "--env",
    "memory": "--memory",
    "cpus": "--cpus",
    "allow_jit": "--allow-jit",
    "host_processes": "[[host-process]]",
    "trace": "--trace",
    "count_calls": "--count-calls",
    "free_arguments": "--free-argument",
}


def apply(path: str, options: Options) -> None:
    """The command that `options` holds is the program's file here, and then the free values."""
    for attribute, flags in SUPERSEDED.items():
        if getattr(options, attribute):
            raise AmphiboxError(f"--from-manifest gives all that is measured, so {flags} cannot")
    given = inputs.read(path)
    program = programs.find_program(options)
    if (fault := _fault(given, options, program)) is not None:
        raise AmphiboxError(f"--from-manifest {quoted(path)}: {fault}")

    values = iter(options.command[1:])
    arguments = given.arguments
    options.program_file = program
    options.records = given.records
    options.command = [next(values, "") if text is None else text for text in arguments]
    options.free_arguments = [position for position, text in enumerate(arguments) if text is None]
    options.cpus = given.cpus
    options.memory = given.memory
    options.allow_jit = given.has("allow-jit")
    options.trace = given.has("trace")
    if options.action == "run":
        _require_files(given, options.bundle)
    # These tell the launcher what to allow. To be measured they need not exist.
    if options.action != "measure":
        _apply_policy(given, options)


def _fault(given: Inputs, options: Options, program: str) -> str | None:
    free_count = given.arguments.count(None)
    value_count = len(options.command) - 1
    if not given.arguments or given.arguments[0] is None:
        return "it lacks the program's own argument"
    if given.runtime != inputs.file_digest(settings.product(settings.RUNTIME)):
        return "it was made with the service runtime of another release of Amphibox"
    if not os.path.isfile(program) or given.program != inputs.file_digest(program):
        return f"{quoted(program)} is not the program that it describes"
    if given.debug != (given.has("trace") or given.has("gdb")):
        return "its debug flag does not go with its other lines"
    if given.has("gdb") != (options.gdb is not None):
        return f"it was made {'with' if given.has('gdb') else 'without'} --gdb"
    if not 1 <= given.cpus <= programs.VCPU_LIMIT or given.memory % inputs.FRAME_SIZE != 0:
        return "no sandbox has its CPUs or its memory"
    if value_count != free_count and (value_count > 0 or options.action == "run"):
        return f"it has {free_count} free arguments, and {value_count} values follow the program"
    return None


def _require_files(given: Inputs, bundle: str | None) -> None:
    """Only their presence: the sandbox checks the content of those that it opens."""
    for number, path in enumerate(given.texts("trusted-file")):
        source = path if bundle is None else os.path.join(bundle, str(number))
        if not os.path.isfile(source):
            raise AmphiboxError(
                f"the manifest trusts {quoted(path)}, but there is no file {quoted(source)}; "
                "`measure --save-bundle` and --bundle bring such files along"
            )


def _apply_policy(given: Inputs, options: Options) -> None:
    options.grants = [
        Grant(_unlinked(line[1]), writable=line[0] == "read-write")
        for line in given.lines
        if line[0] in ("read-only", "read-write")
    ]
    options.secure = [_unlinked(path) for path in given.texts("secure")]
    options.open_streams = given.has("open-streams")
    options.host_processes = host_processes.of_manifest(given.lines)
    options.sockets = [
        Request(line[0] == "listen", _unlinked(line[1]) if "/" in line[1] else line[1])
        for line in given.lines
        if line[0] in ("listen", "connect")
    ]


def _unlinked(path: str) -> str:
    """The sandbox will ask for this very path, and the launcher follows no link."""
    if os.path.realpath(path) != path:
        raise AmphiboxError(f"the manifest grants {quoted(path)}, which here leads through a link")
    return path

"""`amphibox run` and `amphibox os`: from options to a command on some machine."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from amphibox import endpoints, host, progress, settings, shares, stats
from amphibox.command import (
    GUEST_ENVIRONMENT,
    GUEST_FOLDER,
    NOBODY,
    ROOT,
    BroughtFile,
    Command,
    caller,
    new_guest_folder,
)
from amphibox.errors import (
    STATUS_CANNOT_RUN,
    STATUS_FAILURE,
    STATUS_NOT_FOUND,
    AmphiboxError,
    quoted,
)
from amphibox.machine import DEFAULT_MEMORY, MEBIBYTE, Configuration, Machine
from amphibox.network import Network
from amphibox.options import Options
from amphibox.session import Session
from amphibox.state import StateFolder
from amphibox.trust import Trust

# The launcher keeps a sandbox's time limit. This much later, its machine is taken to hang.
LAUNCHER_GRACE_SECONDS = 15
SLOWEST_COPY_BYTES_PER_SECOND = MEBIBYTE

VCPU_LIMIT = 16


def run_in_sandbox(options: Options) -> int:
    if options.stats is None or host.is_chosen(options.machine):
        return _launch(options, None)
    return stats.StatsFile(options.stats).record(lambda report: _launch(options, report))


def _launch(options: Options, report: bytearray | None) -> int:
    name = options.command[0]
    program = name if "/" in name else _search_path(name)
    if program is None:
        raise AmphiboxError(f"{quoted(name)}: not found in PATH", STATUS_NOT_FOUND)
    launcher = settings.product(settings.LAUNCHER)
    named = endpoints.resolve(options.sockets)
    sockets = [word for endpoint in named for word in endpoint.launcher_arguments()]
    local = [word for path in options.trusted for word in ("--trust", path)] + sockets
    local += _launcher_arguments(options, settings.product(settings.RUNTIME), program)
    relayed = named if options.gdb is None else [*named, endpoints.for_gdb(options.gdb, named)]
    if host.is_chosen(options.machine):
        if options.firmware:
            raise AmphiboxError("--firmware means nothing on --machine host, which has booted")
        vcpus = _vcpu_arguments(options, len(os.sched_getaffinity(0)))
        host.warn_of_devices()
        host.execute([launcher, *vcpus, *_stats_arguments(options, options.stats), *local])

    view = shares.view_of(options.grants)
    # The launcher itself judges the program and hashes what is trusted. It does so here, where the
    # untrusted Linux has no say and a bad program costs no boot.
    with open(os.memfd_create("trust", 0), "rb") as saved:
        check = [launcher, "--check", "--save-trust", f"/proc/self/fd/{saved.fileno()}", *local]
        wait_status = progress.run("hashing the trusted files", check)
        records = saved.read()
    if (status := os.waitstatus_to_exitcode(wait_status)) != 0:
        return status if status > 0 else STATUS_FAILURE

    brought = BroughtFile.open(program, stands_in=False)
    inside = _launcher_arguments(options, f"{GUEST_FOLDER}/{settings.RUNTIME}", brought.guest_path)
    trust = Trust(records, new_guest_folder()) if records else None
    if trust is not None:
        inside = ["--load-trust", trust.guest_folder, *inside]
    network = Network(relayed, new_guest_folder(), sandboxed=True) if relayed else None
    if network is not None:
        inside = ["--socket-folder", network.guest_folder, *sockets, *inside]
    if report is not None:
        inside = [*_stats_arguments(options, stats.GUEST_PATH), *inside]
    launch = [f"{GUEST_FOLDER}/bin/{settings.LAUNCHER}", *inside]
    command = Command(
        launch, identity=caller(), brought=brought, trust=trust, network=network, report=report
    )
    return _execute(command, options, view, is_launcher=True)


def run_in_os(options: Options) -> int:
    if host.is_chosen(options.machine):
        if options.grants or options.memory or options.cpus or options.firmware:
            raise AmphiboxError(
                "--ro, --rw, --memory, --cpus and --firmware mean nothing to `os` on --machine host"
            )
        host.assume_identity(ordinary_user=options.user)
        limit = ["timeout", "--kill-after=1", str(options.timeout)] if options.timeout else []
        host.execute([*limit, *options.command], [*host.ENVIRONMENT, *options.variables])

    view = shares.view_of(options.grants)
    identity = ROOT
    if options.user:
        identity = NOBODY if os.geteuid() == 0 else caller()
    name = options.command[0]
    program = name if "/" in name else _search_path(name)
    variables = {text.split("=")[0]: text for text in (*GUEST_ENVIRONMENT, *options.variables)}
    brought = None
    if program is not None and os.path.exists(program):
        if not _is_executable(program):
            raise AmphiboxError(f"{quoted(name)}: not an executable file", STATUS_CANNOT_RUN)
        brought = BroughtFile.open(program, stands_in=True)
    command = Command(options.command, list(variables.values()), identity=identity, brought=brought)
    if named := endpoints.resolve(options.sockets):
        command = command._replace(network=Network(named, new_guest_folder(), sandboxed=False))
    return _execute(command, options, view)


def configure(options: Options, view: shares.View) -> Configuration:
    memory = max(options.memory or 0, DEFAULT_MEMORY)
    return Configuration(
        kind="amd" if options.machine == "auto" else options.machine,
        memory=memory,
        shares=view.shares,
        build=settings.build_identity(),
        cpus=options.cpus or 1,
        firmware=options.firmware or "bios",
    )


def _is_executable(path: str) -> bool:
    return os.path.isfile(path) and os.access(path, os.R_OK | os.X_OK)


def _search_path(name: str) -> str | None:
    candidates = (os.path.join(folder or ".", name) for folder in os.get_exec_path())
    return next(filter(_is_executable, candidates), None)


def _stats_arguments(options: Options, path: str | None) -> list[str]:
    counting = ["--count-calls"] if options.count_calls else []
    return [] if path is None else ["--stats", path, *counting]


def _vcpu_arguments(options: Options, machine_cpus: int) -> list[str]:
    return ["--vcpus", str(min(options.cpus or machine_cpus, VCPU_LIMIT))]


def _launcher_arguments(options: Options, runtime: str, program_file: str) -> list[str]:
    arguments = ["--runtime", runtime, "--program-file", program_file]
    for grant in options.grants:
        arguments += [grant.option, grant.path]
    for variable in options.variables:
        arguments += ["--env", variable]
    if options.allow_jit:
        arguments.append("--allow-jit")
    if options.trace:
        arguments.append("--trace")
    if options.gdb is not None:
        arguments += ["--gdb", str(options.gdb)]
    if options.memory is not None:
        arguments += ["--memory", str(options.memory)]
    if options.timeout is not None:
        arguments += ["--timeout", str(options.timeout)]
    return [*arguments, "--", *options.command]


@contextmanager
def _machine(options: Options, view: shares.View) -> Iterator[Machine]:
    """The machine that `up` keeps, or else one for this command alone."""
    wanted = configure(options, view)
    state = StateFolder()
    if state.has_socket():
        with state.attach() as machine:
            if (lack := _explain_lack(machine.configuration, wanted, options)) is not None:
                raise AmphiboxError(
                    f"the running machine {lack}; run `amphibox down`, then either this command "
                    "again or `amphibox up` with its options"
                )
            yield machine
    else:
        from amphibox import emulator  # slow to import, and only a boot needs it

        emulator.review(wanted)
        with emulator.boot(wanted, os.memfd_create("console")) as machine:
            yield machine


def _explain_lack(present: Configuration, wanted: Configuration, options: Options) -> str | None:
    """A kind and a firmware are needed only if they were asked for."""
    if present.build != wanted.build:
        return "was started from another build"
    if options.machine not in ("auto", present.kind):
        return f"was started with --machine {present.kind}"
    if options.firmware not in (None, present.firmware):
        return f"was started with --firmware {present.firmware}"
    if present.cpus < wanted.cpus:
        return f"was started with --cpus {present.cpus}"
    if present.memory < wanted.memory:
        return f"has only {present.memory // MEBIBYTE}M for sandboxes"
    lacks = (shares.explain_lack(present.shares, share) for share in wanted.shares)
    return next(filter(None, lacks), None)


def _execute(
    command: Command, options: Options, view: shares.View, *, is_launcher: bool = False
) -> int:
    """Runs `command` in the caller's folder and with the caller's umask."""
    folder = shares.working_folder()
    umask = os.umask(0)
    os.umask(umask)
    network = command.network
    with network.claimed() if network else nullcontext(), _machine(options, view) as machine:
        waypoints = [*shares.folders_down_to(folder), *view.waypoints]
        if network is not None:
            waypoints += network.waypoints(machine.configuration.shares)
        waypoints = shares.waypoints_to_create(waypoints, machine.configuration.shares)
        command = command._replace(folder=folder, umask=umask, waypoints=waypoints)
        grace = 0.0
        if is_launcher:
            grace += LAUNCHER_GRACE_SECONDS
            launcher, *rest = command.arguments
            vcpus = _vcpu_arguments(options, machine.configuration.cpus)
            command = command._replace(arguments=[launcher, *vcpus, *rest])
        if command.trust is not None:
            trust = command.trust.for_machine(machine.configuration.shares)
            command = command._replace(trust=trust)
            grace += trust.copies_size / SLOWEST_COPY_BYTES_PER_SECOND
        timeout = options.timeout and options.timeout + grace * machine.configuration.slowness
        return Session(machine.channel, command).run(timeout)

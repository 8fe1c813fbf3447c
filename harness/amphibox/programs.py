"""`amphibox run` and `amphibox os`: from options to a command on some machine."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from typing import NamedTuple, NoReturn

from amphibox import endpoints, host, progress, routes, settings, shares, stats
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
from amphibox.endpoints import Endpoint
from amphibox.errors import (
    STATUS_CANNOT_RUN,
    STATUS_FAILURE,
    STATUS_NOT_FOUND,
    STDOUT,
    AmphiboxError,
    LauncherError,
    quoted,
    tell,
)
from amphibox.machine import CONSOLES, DEFAULT_MEMORY, MEBIBYTE, Configuration, Machine
from amphibox.memory_file import MemoryFile
from amphibox.network import Network
from amphibox.options import Options
from amphibox.session import Session
from amphibox.shares import Grant
from amphibox.state import StateFolder
from amphibox.trust import MANIFEST_HEADER, Trust

# The launcher keeps a sandbox's time limit. This much later, its machine is taken to hang.
LAUNCHER_GRACE_SECONDS = 15
SLOWEST_COPY_BYTES_PER_SECOND = MEBIBYTE

VCPU_LIMIT = 16

KVM_NOTICE = "--backend kvm protects Linux from the program, but not the program from Linux"


def run_in_sandbox(options: Options) -> int:
    if host.is_chosen(options.machine, options.backend):
        _launch_on_host(options)

    def launch(report: bytearray | None) -> int:
        view = _view(options)
        return _launch(options, survey(options), view, report=report)

    return launch(None) if options.stats is None else stats.StatsFile(options.stats).record(launch)


def find_program(options: Options) -> str:
    name = options.command[0]
    program = options.program_file or (name if "/" in name else _search_path(name))
    if program is None:
        raise AmphiboxError(f"{quoted(name)}: not found in PATH", STATUS_NOT_FOUND)
    return program


def vcpu_count(options: Options) -> int:
    """How many a run with these options would have now."""
    if options.cpus is None and host.is_chosen(options.machine, options.backend):
        return _vcpus_among(options, len(os.sched_getaffinity(0)))
    if options.cpus is None and (state := StateFolder()).has_socket():
        with state.attach() as machine:
            return _vcpus_among(options, machine.configuration.cpus)
    return _vcpus_among(options, 1)


class Survey(NamedTuple):
    named: list[Endpoint]
    manifest: bytes  # as runtime/common/manifest.h lays it out


def survey(options: Options, *flags: str) -> Survey:
    """Has the launcher judge the program, hash what is trusted and make the manifest.

    It does so here, where the untrusted Linux has no say and a bad program costs no boot.
    """
    named = endpoints.resolve(options.sockets)
    with MemoryFile() as saved:
        _launch_here(
            "hashing the trusted files",
            options,
            named,
            ["--check", "--save-manifest", saved.path, *flags],
        )
        return Survey(named, saved.content())


def explain(options: Options, names: Iterable[str]) -> bytes:
    """What the launcher's --explain prints of each KIND:NAME. It needs no program."""
    command = [settings.product(settings.LAUNCHER), "--runtime", settings.product(settings.RUNTIME)]
    command += _rule_arguments(options, endpoints.resolve(options.sockets))
    command += [word for grant in options.grants for word in (grant.option, grant.path)]
    command += ["--open-streams"] * options.open_streams
    command += [word for rule in options.host_processes for word in rule.launcher_arguments()]
    command += [word for name in names for word in ("--explain", name)]
    with MemoryFile() as output:
        status = progress.run("reading the rules", command, output.descriptor, options.rule_places)
        if status != 0:
            raise LauncherError(max(os.waitstatus_to_exitcode(status), STATUS_FAILURE))
        return output.content()


def answer(options: Options, surveyed: Survey, nonce: bytes) -> bytes:
    """The evidence that the sandbox of these options gives, in place of running its program."""
    if host.is_chosen(options.machine, options.backend):
        review_host(options)
        with MemoryFile() as evidence:
            flags = ["--nonce", nonce.hex(), "--evidence", evidence.path]
            _launch_here("attesting", options, surveyed.named, flags)
            return evidence.content()
    report = bytearray()
    if (status := _launch(options, surveyed, _view(options), report=report, nonce=nonce)) != 0:
        raise LauncherError(status)
    return bytes(report)


def observe(options: Options, shown: Iterable[Grant] | None) -> tuple[int, bytes]:
    """Runs a traced sandbox, and gives its status and the records of the launcher's --learn.

    With `shown`, an emulated machine boots for this run alone, and sees those grants.
    """
    surveyed = survey(options)
    if not host.is_chosen(options.machine, options.backend):
        report = bytearray()
        view = _view(options) if shown is None else shares.view_of(shown)
        status = _launch(options, surveyed, view, report=report, boots=shown is not None)
        return status, bytes(report)
    review_host(options)
    with MemoryFile() as records:
        flags = ["--learn", records.path]
        with _host_command(options, surveyed.named, vcpu_count(options), flags) as command:
            return host.wait_for(command), records.content()


def _launch_here(activity: str, options: Options, named: list[Endpoint], flags: list[str]) -> None:
    # Where the statistics go is not measured, but that they are wanted may be.
    flags = [*flags, *_stats_arguments(options, options.stats and os.devnull)]
    with _host_command(options, named, _vcpus_among(options, 1), flags) as command:
        status = os.waitstatus_to_exitcode(
            progress.run(activity, command, STDOUT, options.rule_places)
        )
    if status != 0:
        raise LauncherError(status if status > 0 else STATUS_FAILURE)


def review_host(options: Options) -> None:
    host.refuse_icount(options.icount)
    if options.firmware:
        raise AmphiboxError("--firmware means nothing on --machine host, which has booted")
    if options.tpm:
        host.require_tpm()
    host.require_consoles(options.consoles)
    if options.backend != "kvm":
        host.warn_of_devices()


def _warn_of_kvm(options: Options) -> None:
    if options.backend == "kvm":
        tell(KVM_NOTICE)


def _launch_on_host(options: Options) -> NoReturn:
    named = endpoints.resolve(options.sockets)
    if options.gdb is not None:
        endpoints.for_gdb(options.gdb, named)
    review_host(options)
    _warn_of_kvm(options)
    flags = _stats_arguments(options, options.stats)
    with _host_command(options, named, vcpu_count(options), flags) as command:
        host.execute(command)


@contextmanager
def _host_command(
    options: Options, named: list[Endpoint], vcpus: int, flags: list[str]
) -> Iterator[list[str]]:
    command = [settings.product(settings.LAUNCHER), "--vcpus", str(vcpus), *flags]
    command += _rule_arguments(options, named)
    if options.bundle is not None:
        command += ["--load-trust", options.bundle]
    rest = _launcher_arguments(options, settings.product(settings.RUNTIME), find_program(options))
    if options.records is None:
        yield command + rest
    else:
        with MemoryFile(options.records) as records:
            yield [*command, "--records", records.path, *rest]


def _launch(
    options: Options,
    surveyed: Survey,
    view: shares.View,
    *,
    report: bytearray | None = None,
    nonce: bytes | None = None,
    boots: bool = False,
) -> int:
    """On an emulated machine. `report` gets the evidence, the statistics or what is learnt."""
    brought = BroughtFile.open(find_program(options), stands_in=False)
    records = surveyed.manifest[MANIFEST_HEADER.size :]
    trust = Trust(records, new_guest_folder(), needs_files=nonce is None, bundle=options.bundle)
    launch = [f"{GUEST_FOLDER}/bin/{settings.LAUNCHER}", *trust.launcher_arguments()]
    # The records have the routes, so this launcher needs only their folders.
    launch += _secure_arguments(options.secure)
    network = None
    if nonce is not None:
        launch += ["--nonce", nonce.hex(), "--evidence", stats.GUEST_PATH]
    else:
        named = surveyed.named
        relayed = named if options.gdb is None else [*named, endpoints.for_gdb(options.gdb, named)]
        if relayed:
            network = Network(relayed, new_guest_folder(), sandboxed=True)
            launch += ["--socket-folder", network.guest_folder, *_socket_arguments(named)]
        if options.stats is not None:
            launch += _stats_arguments(options, stats.GUEST_PATH)
        elif report is not None:
            launch += ["--learn", stats.GUEST_PATH]
    launch += _launcher_arguments(options, f"{GUEST_FOLDER}/{settings.RUNTIME}", brought.guest_path)
    command = Command(
        launch,
        identity=caller(),
        brought=brought,
        trust=trust,
        network=network,
        report=report,
        has_input=nonce is None,
    )
    _warn_of_kvm(options)
    return execute(command, options, view, is_launcher=True, boots=boots)


def _view(options: Options) -> shares.View:
    """A machine that boots for a policy sees its trusted folders, as after `up --policy`."""
    grants = [*options.grants, *(Grant(path, writable=True) for path in options.secure)]
    view = shares.view_of(grants)
    if "trust" not in options.places or StateFolder().has_socket():
        return view
    folders = filter(os.path.isdir, options.trusted)
    unseen = [path for path in folders if not shares.shows(view.shares, os.path.realpath(path))]
    room = max(0, shares.SHARE_LIMIT - len(view.shares))
    return shares.view_of([*grants, *(Grant(path, writable=False) for path in unseen[:room])])


def run_in_os(options: Options) -> int:
    if options.backend is not None:
        options.variables.insert(0, f"AMPHIBOX_BACKEND={options.backend}")
    if host.is_chosen(options.machine, options.backend):
        if options.grants or options.memory or options.cpus or options.firmware:
            raise AmphiboxError(
                "--ro, --rw, --memory, --cpus and --firmware mean nothing to `os` on --machine host"
            )
        host.refuse_icount(options.icount)
        if options.tpm:
            host.require_tpm()
        host.require_consoles(options.consoles)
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
    return execute(command, options, view)


def configure(options: Options, view: shares.View) -> Configuration:
    memory = max(options.memory or 0, DEFAULT_MEMORY)
    needs_uefi = options.tpm or "screen" in options.consoles
    return Configuration(
        kind="amd" if options.machine == "auto" else options.machine,
        memory=memory,
        shares=view.shares,
        build=settings.build_identity(),
        cpus=options.cpus or 1,
        firmware=options.firmware or ("uefi" if needs_uefi else "bios"),
        tpm=options.tpm,
        consoles=[name for name in CONSOLES if name in options.consoles],
        backend=options.backend or "hypervisor",
        icount=options.icount,
    )


def _is_executable(path: str) -> bool:
    return os.path.isfile(path) and os.access(path, os.R_OK | os.X_OK)


def _search_path(name: str) -> str | None:
    candidates = (os.path.join(folder or ".", name) for folder in os.get_exec_path())
    return next(filter(_is_executable, candidates), None)


def _stats_arguments(options: Options, path: str | None) -> list[str]:
    counting = ["--count-calls"] if options.count_calls else []
    return [] if path is None else ["--stats", path, *counting]


def _vcpus_among(options: Options, machine_cpus: int) -> int:
    return min(options.cpus or machine_cpus, VCPU_LIMIT)


def _socket_arguments(named: list[Endpoint]) -> list[str]:
    return [word for endpoint in named for word in endpoint.launcher_arguments()]


def _rule_arguments(options: Options, named: list[Endpoint]) -> list[str]:
    """For a launcher that makes the manifest. One that is given it finds these in it."""
    return [
        *(word for path in options.trusted for word in ("--trust", path)),
        *_socket_arguments(named),
        *_secure_arguments(path for path in options.secure if path not in options.routed_folders),
        *routes.launcher_arguments(options.routes),
    ]


def _secure_arguments(folders: Iterable[str]) -> list[str]:
    return [word for path in folders for word in ("--secure", path)]


def _launcher_arguments(options: Options, runtime: str, program_file: str) -> list[str]:
    arguments = ["--runtime", runtime, "--program-file", program_file]
    if options.backend == "kvm":
        arguments += ["--backend", "kvm"]
    for grant in options.grants:
        arguments += [grant.option, grant.path]
    if options.open_streams:
        arguments.append("--open-streams")
    for rule in options.host_processes:
        arguments += rule.launcher_arguments()
    for variable in options.variables:
        arguments += ["--env", variable]
    for position in options.free_arguments:
        arguments += ["--free-argument", str(position)]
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
def _machine(options: Options, view: shares.View, *, boots: bool) -> Iterator[Machine]:
    """The machine that `up` keeps, or else one for this command alone."""
    wanted = configure(options, view)
    state = StateFolder()
    if not boots and state.has_socket():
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
    """A kind and a firmware are needed only if they were asked for, as is a back end by `os`."""
    if present.build != wanted.build:
        return "was started from another build"
    if options.machine not in ("auto", present.kind):
        return f"was started with --machine {present.kind}"
    if present.backend != wanted.backend and (options.backend or options.action != "os"):
        return f"was started with --backend {present.backend}"
    if wanted.icount and not present.icount:
        return "was started without --icount"
    if wanted.tpm and not present.tpm:
        return "was started without --tpm"
    if missing := [name for name in wanted.consoles if name not in present.consoles]:
        return f"was started without --console {missing[0]}"
    if options.firmware not in (None, present.firmware):
        return f"was started with --firmware {present.firmware}"
    if present.cpus < wanted.cpus:
        return f"was started with --cpus {present.cpus}"
    if present.memory < wanted.memory:
        return f"has only {present.memory // MEBIBYTE}M for sandboxes"
    lacks = (shares.explain_lack(present.shares, share) for share in wanted.shares)
    return next(filter(None, lacks), None)


def _seconds_to_build(command: Command, options: Options) -> float:
    """A virtual machine's time limit starts once its files and its memory are in place."""
    sizes = (os.fstat(file.content.fileno()).st_size for file in command.files)
    return (sum(sizes) + (options.memory or 0) / 16) / SLOWEST_COPY_BYTES_PER_SECOND


def execute(
    command: Command,
    options: Options,
    view: shares.View,
    *,
    is_launcher: bool = False,
    boots: bool = False,
) -> int:
    """Runs `command` in the caller's folder and with the caller's umask."""
    folder = shares.working_folder()
    umask = os.umask(0)
    os.umask(umask)
    network = command.network
    with (
        network.claimed() if network else nullcontext(),
        _machine(options, view, boots=boots) as machine,
    ):
        waypoints = [*shares.folders_down_to(folder), *view.waypoints]
        if network is not None:
            waypoints += network.waypoints(machine.configuration.shares)
        waypoints = shares.waypoints_to_create(waypoints, machine.configuration.shares)
        command = command._replace(folder=folder, umask=umask, waypoints=waypoints)
        grace = 0.0
        if options.action == "vm":
            grace += LAUNCHER_GRACE_SECONDS + _seconds_to_build(command, options)
        if is_launcher:
            grace += LAUNCHER_GRACE_SECONDS
            launcher, *rest = command.arguments
            vcpus = _vcpus_among(options, machine.configuration.cpus)
            command = command._replace(arguments=[launcher, "--vcpus", str(vcpus), *rest])
        if command.trust is not None:
            trust = command.trust.for_machine(machine.configuration.shares)
            command = command._replace(trust=trust)
            grace += trust.copies_size / SLOWEST_COPY_BYTES_PER_SECOND
        timeout = options.timeout and options.timeout + grace * machine.configuration.slowness
        return Session(machine.channel, command).run(timeout)

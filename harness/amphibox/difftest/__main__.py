"""The amphibox-difftest command."""

import argparse
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from hypothesis.configuration import set_hypothesis_home_dir

from amphibox import qemu
from amphibox.difftest import machine, model, plans
from amphibox.difftest.calls import Abilities
from amphibox.difftest.coverage import Coverage
from amphibox.difftest.emulators import BOCHS_MODELS, Platform
from amphibox.difftest.host import Host
from amphibox.difftest.model import Interface, TraceError, interface_of
from amphibox.difftest.search import Search, replay
from amphibox.difftest.target import DisagreementError, Tally
from amphibox.errors import AmphiboxError

NAME = "amphibox-difftest"
STATUS_FAILED = 1
STATUS_CANNOT_RUN = 2
TRACE_LIMIT = 1 << 28
MOST_CPUS = 4

# The search goes on past its steps while a branch is missed, up to this many times as far.
COVERAGE_PATIENCE = 4


def natural(text: str) -> int:
    if not text.isascii() or not text.isdigit():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number")
    return int(text)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        NAME,
        description="Compares an implementation of the monitor with its specification.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add(
        "target",
        choices=["host", "qemu", *BOCHS_MODELS],
        help="the generated C alone, or the whole hypervisor in QEMU or on one of Bochs's CPUs",
    )
    add("--cpus", type=natural, choices=range(1, MOST_CPUS + 1), help="of the machine (1)")
    add("--iommu", choices=[*qemu.IOMMUS, "none"], help="QEMU's (amd by default)")
    add("--steps", type=natural, default=100000, help="least number of hypercalls (%(default)s)")
    add("--seed", type=natural, default=0, help="chooses the traces (%(default)s)")
    add(
        "--shrink",
        type=natural,
        default=200,
        metavar="RUNS",
        help="limit on shrinking (%(default)s)",
    )
    add("--save", type=Path, metavar="FILE", help="where the trace of a failure goes")
    add("--replay", type=Path, metavar="FILE", help="run this trace, and no other")
    add("--verbose", action="store_true", help="count each hypercall's statuses")
    options = parser.parse_args()
    if options.cpus and options.target == "host":
        parser.error("--cpus is for an emulated machine")
    if options.iommu and options.target != "qemu":
        parser.error("--iommu is for qemu")
    options.platform = Platform(options.target, options.cpus or 1, options.iommu or "auto")
    return options


def target_words(options: argparse.Namespace) -> list[str]:
    chosen = {"--cpus": options.cpus, "--iommu": options.iommu}
    return [options.target, *(f"{flag}={value}" for flag, value in chosen.items() if value)]


def print_tally(interface: Interface, tally: Tally, *, verbose: bool) -> None:
    calls = {key: count for key, count in tally.items() if isinstance(key, tuple)}
    accepted = sum(count for (_, status), count in calls.items() if status == interface["ok"])
    print(f"  {tally['steps']} steps, of which {accepted} succeeded")
    for name in sorted(key for key in tally if isinstance(key, str) and key != "steps"):
        print(f"  {tally[name]} {name}")
    statuses = {interface["ok"]: "ok"} | interface.family("error_")
    for hypercall in interface.hypercalls if verbose else []:
        counts = ((calls.get((hypercall.number, code)), name) for code, name in statuses.items())
        print(f"  {hypercall.name}:", ", ".join(f"{n} {name}" for n, name in counts if n))


def report_failure(options: argparse.Namespace, build: Path, failure: DisagreementError) -> None:
    target = target_words(options)
    heading = f"# {NAME} {' '.join(target)} --seed {options.seed} --steps {options.steps}"
    trace = "".join(f"{line}\n" for line in [heading, *failure.trace])
    path = (options.save or build / f"difftest/{options.target}-failure.trace").absolute()
    print(f"FAILED with seed {options.seed}, at the last line of this trace:\n\n{trace}\n{failure}")
    path.write_text(trace)
    print("\nTo replay it:")
    print(" ", shlex.join([str(build / model.COMMAND), str(path)]))
    print(" ", shlex.join([str(build / "bin" / NAME), *target, "--replay", str(path)]))


def run_trace(options: argparse.Namespace, build: Path) -> int:
    with options.replay.open("rb") as file:
        content = file.read(TRACE_LIMIT + 1)
    if len(content) > TRACE_LIMIT:
        raise TraceError(f"{options.replay}: the trace is longer than {TRACE_LIMIT} bytes")
    is_host = options.target == "host"
    with Host(build) if is_host else machine.Machine(build, options.platform) as target:
        try:
            replay(target, content.decode(errors="surrogateescape").split("\n"))
        except DisagreementError as failure:
            print("FAILED at:", *failure.trace[-1:], f"\n{failure}")
            return STATUS_FAILED
        except TraceError as error:
            raise TraceError(f"{options.replay}:{error}") from None
        print(f"{options.target} agrees with the model")
        print_tally(target.interface, target.tally, verbose=options.verbose)
    return 0


def run_search(options: argparse.Namespace, build: Path, scratch: Path) -> int:
    set_hypothesis_home_dir(scratch)
    interface = interface_of(build)
    coverage = Coverage(build, scratch) if options.target == "host" else None
    if coverage is not None:
        search = Search(partial(Host, build, coverage), Abilities(), options.shrink)
        strategy = plans.host_plans(interface)
    else:
        new_machine = partial(machine.Machine, build, options.platform)
        search = Search(new_machine, machine.ABILITIES, options.shrink)
        strategy = plans.machine_plans(interface, options.platform.cpus)

    def is_enough() -> bool:
        patience = COVERAGE_PATIENCE if coverage and coverage.missed else 1
        return bool(search.tally["steps"] >= options.steps * patience)

    start = time.monotonic()
    failure = search.run(strategy, options.seed, is_enough)
    if failure is not None:
        report_failure(options, build, failure)
        return STATUS_FAILED
    seconds = time.monotonic() - start
    print(f"{options.target} agrees with the model (seed {options.seed}, {seconds:.0f} s)")
    print_tally(interface, search.tally, verbose=options.verbose)
    if coverage is not None:
        print(f"  {coverage.total - len(coverage.missed)} of {coverage.total} branches taken")
        if coverage.missed:
            print("FAILED, as no trace took:", *coverage.missed, sep="\n  ")
            return STATUS_FAILED
    return 0


def main() -> int:
    options = parse_options()
    build = Path(os.environ.get("AMPHIBOX_BUILD") or "build").absolute()
    try:
        if options.replay is not None:
            return run_trace(options, build)
        with tempfile.TemporaryDirectory(prefix=NAME) as scratch:
            return run_search(options, build, Path(scratch))
    except (TraceError, AmphiboxError, OSError, subprocess.SubprocessError) as error:
        print(f"{NAME}: {error}", file=sys.stderr)
        return STATUS_CANNOT_RUN
    except KeyboardInterrupt:
        return 128 + signal.SIGINT


sys.exit(main())

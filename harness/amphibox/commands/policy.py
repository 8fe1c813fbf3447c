"""`amphibox policy`."""

from argparse import ArgumentParser

from amphibox import explaining, learning, policy
from amphibox.errors import tell
from amphibox.grammar import PROGRAM, Group, Subcommand
from amphibox.options import (
    Options,
    add_machine_options,
    add_network_options,
    add_policy_option,
    add_program_options,
    review_sandbox_options,
)


def _check(options: Options) -> int:
    given = policy.load(options.operands)
    print("\n".join(explaining.check(given)), flush=True)
    for warning in given.warnings():
        tell(f"warning: {warning}")
    return 0


def _explain(options: Options) -> int:
    file, subject = options.operands
    print("\n".join(explaining.explain(policy.load([file]), subject)), flush=True)
    return 0


def _declare_learn(parser: ArgumentParser) -> None:
    parser.add_argument("--output", required=True, metavar="FILE", help="write the policy there")
    parser.add_argument("--force", action="store_true", help="replace that file if it exists")
    parser.add_argument(
        "--only-granted",
        action="store_true",
        help="let the run reach only what the options grant, on the machine that is up, if any",
    )
    add_policy_option(parser)
    add_machine_options(parser, "the most memory that the sandbox may take")
    add_network_options(parser)
    add_program_options(parser)
    parser.add_argument(
        "--trust",
        dest="trusted",
        action="append",
        default=[],
        metavar="PATH",
        help="as for `run`; the policy trusts what the run uses of it",
    )
    # The run has none of the other options of `run`.
    for name, default in vars(policy.sandbox_parser().parse_args([])).items():
        parser.set_defaults(**{name: default})


_CHECK = Subcommand(
    summary="check a policy, and say what each of its lines means",
    details="FILE is a path, or one of the policies python3, bash and openssl. Nothing boots.",
    example="server.toml",
    operands="FILE",
    perform=_check,
)

_EXPLAIN = Subcommand(
    summary="say where one path goes under a policy, and by which rule",
    details="PATH may also be unix:PATH, tcp:PORT, tcp:HOST:PORT or stream:stdout. The answer is\n"
    "that of the matcher that sandboxes use. Nothing boots.",
    example="server.toml /var/lib/app/key.pem",
    operands="FILE PATH",
    perform=_explain,
)

_LEARN = Subcommand(
    summary="run a program once, and write the least policy with which it runs again",
    details="It runs in a debug sandbox, which may read and execute every file that you can read,\n"
    "and change the current folder, unless that is your home or the system's. Other\n"
    "changes need --rw, and sockets --listen or --connect. The status is the program's.",
    example="--output report.toml -- python3 report.py sales.csv",
    operands=PROGRAM,
    declare=_declare_learn,
    review=review_sandbox_options,
    perform=learning.learn,
)

COMMAND = Group(
    summary="check, explain or learn a file for --policy",
    details="A policy has the options of `run` in TOML, and rules that route paths, sockets and\n"
    "streams to Linux, private memory, a secure folder, the console or a handler.",
    example="check python3",
    members={"check": _CHECK, "explain": _EXPLAIN, "learn": _LEARN},
)

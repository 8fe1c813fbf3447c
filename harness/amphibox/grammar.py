"""How a command declares its arguments, and how a command line is read by that."""

import argparse
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, NoReturn

from amphibox.errors import AmphiboxError, quoted
from amphibox.options import Options

# The operands of a command that is given a program. Its options end where the program begins.
PROGRAM = "PROGRAM [ARG...]"


class Subcommand(NamedTuple):
    """`example` is what follows the command's name. `operands` is PROGRAM, for `Options.command`,
    or names such as "SOURCE [TARGET]", for `Options.operands`. `review` may call `parser.error`.
    """

    summary: str
    details: str
    example: str
    perform: Callable[[Options], int]
    declare: Callable[[argparse.ArgumentParser], None] | None = None
    operands: str = ""
    review: Callable[[argparse.ArgumentParser, Options], None] | None = None


class Group(NamedTuple):
    """A command whose first argument names one of its members."""

    summary: str
    details: str
    example: str
    members: Mapping[str, "Subcommand | Group"]


class Parser(argparse.ArgumentParser):
    def __init__(self, name: str, command: Subcommand | Group) -> None:
        if isinstance(command, Group):
            usage = "COMMAND ..."
        else:
            usage = "[OPTIONS] " if command.declare else ""
            usage += f"[--] {command.operands}" if command.operands else ""
        super().__init__(
            prog=name,
            usage=f"%(prog)s {usage}".rstrip(),
            description=f"{command.summary[0].upper()}{command.summary[1:]}.\n\n{command.details}",
            epilog=f"example:\n  {name} {command.example}".rstrip(),
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )

    def error(self, message: str) -> NoReturn:
        raise AmphiboxError(f"{message} (see `{self.prog} --help`)")


def names(command: Subcommand | Group) -> Iterator[list[str]]:
    """The words that lead to `command` itself, and to each command under it."""
    yield []
    if isinstance(command, Group):
        for name, member in command.members.items():
            yield from ([name, *rest] for rest in names(member))


def _explain_group(name: str, group: Group, words: Sequence[str]) -> NoReturn:
    """Gives the help if it was asked for, and otherwise an error that lists the members."""
    parser = Parser(name, group)
    members = parser.add_subparsers(
        metavar="COMMAND", required=True, parser_class=argparse.ArgumentParser
    )
    for member_name, member in group.members.items():
        members.add_parser(member_name, help=member.summary)
    parser.parse_args(words[:1])
    parser.error("a command is needed")


def _split(
    parser: Parser, words: Sequence[str], *, is_program: bool
) -> tuple[list[str], list[str]]:
    """Separates options from operands, and joins each to its value as getopt would.

    Left to itself, argparse takes a value that begins with a dash for an option, and drops `--`.
    """
    options: list[str] = []
    operands: list[str] = []
    rest = list(words)
    while rest and (word := rest.pop(0)) != "--":
        if not word.startswith("-"):
            operands.append(word)
            if is_program:
                break
            continue
        name, joined, value = word.partition("=")
        action = parser._option_string_actions.get(name)
        if action is None:
            parser.error(f"unknown option {quoted(name)}")
        if action.nargs != 0 and (joined or rest):
            value = value if joined else rest.pop(0)
            if value in ("", "--"):
                parser.error(f"{name} needs a value")
            word = f"{name}={value}"
        options.append(word)
    return options, operands + rest


def _check_operands(parser: Parser, wanted: Sequence[str], given: Sequence[str]) -> None:
    if len(given) < len(wanted) and not wanted[len(given)].startswith("["):
        parser.error(f"{wanted[len(given)]} is needed")
    if len(given) > len(wanted) and not (wanted and "..." in wanted[-1]):
        parser.error(f"unexpected argument {quoted(given[len(wanted)])}")


def parse(
    name: str, command: Subcommand | Group, words: Sequence[str]
) -> tuple[Subcommand, Options]:
    if isinstance(command, Group):
        if not words or words[0] not in command.members:
            _explain_group(name, command, words)
        return parse(f"{name} {words[0]}", command.members[words[0]], words[1:])
    parser = Parser(name, command)
    if command.declare:
        command.declare(parser)
    is_program = command.operands == PROGRAM
    flags, operands = _split(parser, words, is_program=is_program)
    options = parser.parse_args(flags, Options(action=name.partition(" ")[2]))
    options.flags = flags
    if getattr(options, "policies", None):
        from amphibox import policy  # slow to import

        options = parser.parse_args(flags, policy.load(options.policies).options(parser, options))
    if is_program:
        if not operands:
            parser.error("a program is needed")
        options.command = operands
    else:
        _check_operands(parser, command.operands.split(), operands)
        options.operands = operands
    if command.review:
        command.review(parser, options)
    return command, options

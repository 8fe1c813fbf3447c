"""`amphibox policy learn`: one run in a debug sandbox that reaches much, and the policy for it."""

import copy
import os
import re
import shlex
import tempfile
from collections.abc import Iterator
from contextlib import suppress

from amphibox import endpoints, measuring, policy, programs, shares, toml_file
from amphibox.errors import STATUS_FAILURE, STATUS_TIMEOUT, AmphiboxError, quoted, tell
from amphibox.options import Options
from amphibox.shares import Grant, is_within
from amphibox.uses import (
    Deriver,
    Rule,
    Rules,
    Uses,
    is_of_the_system,
    is_python_cache,
    is_spellable,
)

DENIALS_SHOWN = 12
LAST_FAILURE = 127
PRIVATE_FOLDER = "/tmp"

GRANT_KEYS = ("trust", "ro", "rw")
# These say how this one run goes, and not what the program needs.
PASSING_KEYS = ("output", "force", "only-granted", "timeout", "machine", "firmware")
SHELL_PUNCTUATION = re.compile(r"""[\s'"`<>|;&(),:=]+""")
IMPLIED = ("trusted-file", "trusted-link", "trusted-folder", "program-path")


def learn(options: Options) -> int:
    """Gives the program's status."""
    _require_output(options.output, may_replace=options.force)
    if options.secure or "secure" in options.places:
        raise AmphiboxError("a debug sandbox gets no key, so none that learns has a secure folder")
    for flag in _carried_flags(options):
        if not is_spellable(flag):
            raise AmphiboxError(f"{quoted(flag)} is not UTF-8, so no policy can hold it")
    wide = copy.copy(options)
    wide.trace = wide.allow_jit = True
    shown = None
    if not options.only_granted:
        shown = [*options.grants, Grant("/", writable=False), *_places_at_hand(options)]
        wide.grants = _sparing_hosts(shown, options)
    _announce(wide, reads_everything=shown is not None)
    status, records = programs.observe(wide, shown)

    uses = Uses.decode(records)
    denials = list(dict.fromkeys(_denials(uses)))[:DENIALS_SHOWN]
    has_failed = 0 < status <= LAST_FAILURE and status != STATUS_TIMEOUT
    if uses.overflow:
        raise AmphiboxError("the run used too many paths to learn from, so nothing is written")
    for denial in denials if has_failed else ():
        tell(denial)
    if has_failed and (denials or status >= STATUS_FAILURE):
        advice = "; learn again with the flags above that you accept" if denials else ""
        raise AmphiboxError(f"the run failed, so nothing is written{advice}", status)
    rules, needs_jit = _derive(uses, options, wide)
    _write(options, _spell(options, rules, denials, needs_jit=needs_jit))
    if has_failed:
        tell(f"warning: the program ended with status {status}, so it may not have got far")
    tell(f"wrote {quoted(options.output)}; read it, or have `amphibox policy check` explain it")
    return status


def _require_output(path: str, *, may_replace: bool) -> None:
    """Before the run, which cannot be taken back."""
    if os.path.lexists(path) and (os.path.islink(path) or not os.path.isfile(path)):
        raise AmphiboxError(f"--output {quoted(path)} exists, and is not a plain file")
    if os.path.lexists(path) and not may_replace:
        raise AmphiboxError(f"--output {quoted(path)} exists; --force replaces it")
    try:
        tempfile.TemporaryFile(dir=os.path.dirname(path) or ".").close()
    except OSError as error:
        raise AmphiboxError(f"--output {quoted(path)}: {error.strerror}") from None


def _places_at_hand(options: Options) -> Iterator[Grant]:
    """The current folder, and what the command names in /tmp, which a grant of / leaves out."""
    folder = shares.working_folder()
    given = [*(grant.path for grant in options.grants), *options.trusted]
    decided = [os.path.realpath(path) for path in given]
    holds_home = is_within(os.path.realpath(os.path.expanduser("~")), folder.rstrip("/"))
    if not any(is_within(folder, path) for path in decided) and not _is_machines(folder):
        yield Grant(folder, writable=not holds_home and not is_of_the_system(folder))
        decided += [] if folder == "/" else [folder]
    texts = [*options.command, *options.variables]
    for name in [*texts, *(piece for text in texts for piece in SHELL_PUNCTUATION.split(text))]:
        path = os.path.abspath(name)
        while not os.path.exists(path):
            path = os.path.dirname(path)
        real = os.path.realpath(path)
        is_plain = (os.path.isfile(real) or os.path.isdir(real)) and os.access(real, os.R_OK)
        is_new = not any(is_within(real, place) for place in decided)
        if path.startswith(f"{PRIVATE_FOLDER}/") and is_plain and is_new and not _is_machines(real):
            decided.append(real)
            yield Grant(path, writable=False)


def _is_machines(path: str) -> bool:
    return shares.is_machines_own(path) or is_within(path, "/dev")


def _sparing_hosts(grants: list[Grant], options: Options) -> list[Grant]:
    """A grant of / would put Linux's /etc/hosts in place of the one with the names of --connect."""
    if not any(endpoint.name for endpoint in endpoints.resolve(options.sockets)):
        return grants
    spared = [grant for grant in grants if grant.path != "/"]
    for entry in [*os.scandir("/"), *os.scandir("/etc")]:
        if entry.path not in ("/etc", "/etc/hosts", "/etc/passwd", "/etc/group", PRIVATE_FOLDER):
            with suppress(AmphiboxError):
                shares.view_of([grant := Grant(entry.path, writable=False)])
                spared.append(grant)
    return spared


def _announce(wide: Options, *, reads_everything: bool) -> None:
    def listing(texts: list[str], otherwise: str) -> str:
        return ", ".join(map(quoted, texts)) or otherwise

    readable = [grant.path for grant in wide.grants] + wide.trusted
    if reads_everything:
        within = [path for path in readable if is_within(os.path.abspath(path), PRIVATE_FOLDER)]
        reading = f"every file that you can read; of /tmp, {listing(within, 'nothing')}"
    else:
        reading = listing(readable, "only the program and its libraries")
    writable = [grant.path for grant in wide.grants if grant.writable]
    sockets = [request.text for request in wide.sockets]
    started = [process.command[0] for process in wide.host_processes]
    tell(
        "learning in a debug sandbox, which keeps no secret from Linux. This run may\n"
        f"  read and execute: {reading}\n"
        f"  change: {listing(writable, 'no file')}\n"
        f"  listen or connect: {listing(sockets, 'nowhere')}"
        + (f"\n  start outside: {listing(started, '')}" if started else "")
    )


def _denials(uses: Uses) -> Iterator[str]:
    """They come from the untrusted side, so they are made safe for a terminal and a comment."""
    for path in sorted(uses.denied_writing):
        if not is_python_cache(path):
            folder = os.path.dirname(path)
            while not os.path.isdir(folder) and os.path.isabs(folder):
                folder = os.path.dirname(folder)
            yield f"denied changing {quoted(path)} (allow it with --rw {quoted(folder)})"
    for advice in sorted(uses.denied_other):
        yield "".join(filter(str.isprintable, advice))
    for path in sorted(filter(os.path.exists, uses.denied_reading)):
        yield f"denied {quoted(path)} (allow it with --ro {quoted(path)})"


def _derive(uses: Uses, options: Options, wide: Options) -> tuple[Rules, bool]:
    included = policy.load(options.policies).settings
    kept = {
        os.path.realpath(text or ""): Rule(key, "")
        for key, text, _ in sorted(included, key=lambda setting: setting.key == "trust")
        if key in GRANT_KEYS
    }
    trusted = [os.path.realpath(path) for path in options.trusted]
    reach = [os.path.realpath(grant.path).rstrip("/") for grant in wide.grants] + trusted
    ways = (shares.resolve(path)[1] for path in [*(g.path for g in wide.grants), *options.trusted])
    reach += [way.path for waypoints in ways for way in waypoints if way.link_target]
    routed = [os.path.realpath(route.resource) for route in options.routes if route.kind == "path"]

    def is_wanted(path: str) -> bool:
        """Linux could have forged the records, but no rule goes beyond what the run had."""
        if os.path.normpath(path) != path or _is_machines(path) or not path.startswith("/"):
            return False
        is_routed = any(is_within(path, place) for place in routed)
        return not is_routed and any(is_within(path, place) for place in reach)

    def implied_by(paths: list[str]) -> set[str]:
        bare = copy.copy(options)
        bare.grants, bare.sockets, bare.routes, bare.host_processes = [], [], [], []
        bare.trusted = [text or "" for key, text, _ in included if key == "trust"] + paths
        bare.allow_jit = True
        return set(measuring.inputs_of(bare, programs.survey(bare)).texts(*IMPLIED))

    writable = [os.path.realpath(grant.path).rstrip("/") for grant in wide.grants if grant.writable]
    changed, created, removed = (
        {path for path in paths if any(is_within(path, place) for place in writable)}
        for paths in (uses.changed, uses.created - {*writable}, uses.removed - {*writable})
    )
    uses = uses._replace(changed=changed, created=created, removed=removed)
    deriver = Deriver(uses, is_wanted, trusted, kept)
    return deriver.derive(implied_by, shares.working_folder()), deriver.needs_jit


def _carried_flags(options: Options) -> list[str]:
    dropped = (*GRANT_KEYS, *PASSING_KEYS)
    return [flag for flag in options.flags if flag[2:].partition("=")[0] not in dropped]


def _spell(options: Options, rules: Rules, denials: list[str], *, needs_jit: bool) -> str:
    folder = os.path.realpath(os.path.dirname(options.output) or ".")

    def text_of(text: str) -> str:
        return toml_file.spell(os.fsencode(text).decode())

    def path_of(path: str) -> str:
        path = os.path.join(shares.working_folder(), path.removeprefix("./"))
        return text_of(f".{path[len(folder) :]}" if is_within(path, folder) else path)

    command = shlex.join(options.command)
    lines = [f"# Learnt from one run of: {command if command.isprintable() else quoted(command)}"]
    lines += ["# Another input may need more. Relative paths start at this file's folder."]
    lines += [f"# That run was {denial}" for denial in denials]
    lines += ["", "allow-jit = true  # it made code, or ran a file that it wrote"] * needs_jit
    actions = policy.actions_of(policy.sandbox_parser())
    values: dict[str, list[str]] = {}
    for flag in _carried_flags(options):
        key, has_value, text = flag[2:].partition("=")
        is_shipped = key == "policy" and text in policy.shipped_names()
        spelling = (
            path_of if policy.names_a_path(actions[key], text) and not is_shipped else text_of
        )
        values.setdefault(key, []).append(spelling(text) if has_value else "true")
    lines += [""] * bool(values)
    for key, texts in values.items():
        spelled = f"[{', '.join(texts)}]" if policy.is_list(actions[key]) else texts[-1]
        lines.append(f"{key} = {spelled}")
    for key in GRANT_KEYS:
        items = [
            f"    {path_of(path)}," + (f"  # {rule.reason}" if rule.reason else "")
            for path, rule in sorted(rules.items())
            if rule.key == key
        ]
        lines += ["", f"{key} = [", *items, "]"] if items else []
    return "".join(f"{line}\n" for line in lines)


def _write(options: Options, text: str) -> None:
    """The program may have put something at that name, so no link is followed."""
    unfinished = f"{options.output}.{os.urandom(4).hex()}"
    with open(unfinished, "x", encoding="utf-8") as file:
        file.write(text)
    if os.path.lexists(options.output) and not options.force:
        raise AmphiboxError(
            f"{quoted(options.output)} has appeared during the run, so the policy is in "
            f"{quoted(unfinished)}"
        )
    os.replace(unfinished, options.output)
    for warning in policy.load([os.path.abspath(options.output)]).warnings():
        tell(f"warning: {warning}")

"""The [[route]] and [[host-process]] tables of a policy, and the overlaps among all its rules.

Nothing here decides where a resource goes: the launcher and the runtime do, and they check all of
this again. It is checked here first, where the lines are known.
"""

import os
from collections.abc import Collection, Sequence

from amphibox import endpoints
from amphibox.endpoints import Request
from amphibox.errors import AmphiboxError, quoted
from amphibox.host_processes import HostProcess
from amphibox.policy_values import MISPLACED, Value
from amphibox.routes import KINDS, ROUTE_LIMIT, STREAMS, TARGETS, Route
from amphibox.shares import is_within
from amphibox.toml_file import Place

# The further keys of a route, with the target and the kinds for which each means something.
DETAILS = {
    "write": ("linux", ("path",)),
    "listen": ("linux", ("unix",)),
    "as-file": ("private", ("path",)),
    "folder": ("secure", ("path", "stream")),
    "file": ("secure", ("path", "stream")),
    "library": ("handler", KINDS),
}
ROUTE_KEYS = (*KINDS, "to", *DETAILS)

NOT_FOR_SOCKETS = {
    "secure": "a secure folder holds files, and nothing in it answers a socket",
    "console": "the console is a terminal, which only a path or a stream can lead to",
}

OPTION_ROUTES = {
    "ro": Route("path", "", "linux"),
    "rw": Route("path", "", "linux", writes=True),
    "trust": Route("path", "", "trusted"),
    "secure": Route("path", "", "secure"),
}


def route_of_option(key: str, text: str | None) -> Route | None:
    if text is not None and key in ("listen", "connect"):
        return Route("unix" if "/" in text else "tcp", text, "linux", listens=key == "listen")
    if text is not None and key in OPTION_ROUTES:
        return OPTION_ROUTES[key]._replace(resource=text)
    return None


def option_of_route(route: Route) -> str | None:
    """A rule that an option can spell becomes that option, and so has its measurement."""
    keys = (*OPTION_ROUTES, "listen", "connect")
    return next((key for key in keys if route_of_option(key, route.resource) == route), None)


def read_route(table: Value, outer: Collection[str]) -> Route:
    members = table.known_members(ROUTE_KEYS, outer)
    if "listen" in members and not isinstance(members["listen"].content, bool):
        raise members["listen"].error(f"in a route, listen is true or false; {MISPLACED}")
    kinds = [key for key in members if key in KINDS]
    if len(kinds) != 1:
        culprit = members[kinds[1]] if kinds else table
        raise culprit.error(
            f"a route has exactly one of {', '.join(KINDS)}; each route begins with [[route]]"
        )
    if "to" not in members:
        raise table.error(f"a route needs `to`, which is one of {', '.join(TARGETS)}")
    kind, target = kinds[0], members["to"].choice(TARGETS)
    if kind in ("unix", "tcp") and target in NOT_FOR_SOCKETS:
        raise members["to"].error(NOT_FOR_SOCKETS[target])
    for key, (its_target, its_kinds) in DETAILS.items():
        if key in members and (target != its_target or kind not in its_kinds):
            raise members[key].error(
                f'{key} goes only with {" or ".join(its_kinds)}, and to = "{its_target}"'
            )
    resource = _read_resource(kind, members[kind])
    is_set = {key: members[key].truth() for key in ("write", "listen", "as-file") if key in members}
    route = Route(
        kind,
        resource,
        target,
        writes=is_set.get("write", False),
        listens=is_set.get("listen", kind == "tcp" and resource.isdigit()),
        is_file=is_set.get("as-file", False),
    )
    if target == "secure":
        return _complete_secure(route, table)
    return _complete_handler(route, table) if target == "handler" else route


def _read_resource(kind: str, value: Value) -> str:
    if kind == "stream":
        return value.choice(STREAMS)
    if kind != "tcp":
        return value.path()
    if "/" in (text := value.text()):
        raise value.error('tcp is "PORT" or "HOST:PORT"; a path needs the key unix')
    try:
        endpoints.check_spelling(Request(listens=text.isdigit(), text=text, option="tcp"))
    except AmphiboxError as error:
        raise value.error(str(error)) from None
    return text


def _complete_secure(route: Route, table: Value) -> Route:
    members = table.members()
    folder = members["folder"].path() if "folder" in members else None
    file = members["file"].text() if "file" in members else None
    if route.kind == "stream" and file is None:
        raise table.error("a stream goes to one file of a secure folder; add `folder` and `file`")
    if file is not None and folder is None:
        raise members["file"].error("file needs `folder`, the secure folder that holds it")
    if file is not None and (file.startswith("/") or ".." in file.split("/")):
        raise members["file"].error('file is a name within the folder, such as "log.txt"')
    if file is None and folder == route.resource:
        folder = None
    return route._replace(folder=folder, file=file)


def _complete_handler(route: Route, table: Value) -> Route:
    members = table.members()
    if route.listens:
        raise members["to"].error(
            'a handler can stand in for a server, "HOST:PORT", not for clients'
        )
    if "library" not in members:
        raise table.error('to = "handler" needs `library`, the handler\'s file')
    library = members["library"].path()
    members["library"].require_present(library)
    return route._replace(library=library)


def read_host_process(table: Value, outer: Collection[str]) -> HostProcess:
    members = table.known_members(("path", "command"), outer)
    if len(members) < 2:
        raise table.error("a host-process needs `path` and `command`")
    command = members["command"]
    if not isinstance(command.content, list) or not command.content:
        raise command.error('command is a list of words, such as ["/bin/sh", "-i"]')
    program, *arguments = command.items()
    if "/" not in program.text():
        raise program.error("a command begins with a path, as nothing is looked up in PATH")
    words = (program.path(), *(argument.word() for argument in arguments))
    return HostProcess(members["path"].path(), words)


def _identity(route: Route) -> tuple[str, str]:
    """What two spellings of one resource share, as far as that can be told without a network."""
    if route.kind in ("path", "unix"):
        return route.kind, os.path.realpath(route.resource)
    if route.kind == "tcp":
        host, _, port = route.resource.lower().rpartition(":")
        return route.kind, f"{host}:{int(port)}"
    return route.kind, route.resource


def _may_share(first: tuple[Route, Place], second: tuple[Route, Place]) -> bool:
    """Two files may agree, and a second spelling of a grant brings its own links into the view."""
    (one, one_place), (other, other_place) = first, second
    options = {option_of_route(one), option_of_route(other)}
    if options == {"ro", "trust"}:
        return True  # an emulated machine then needs no copy of what is trusted
    is_repeated = one.resource == other.resource and one_place.file == other_place.file
    return len(options) == 1 and options <= set(OPTION_ROUTES) and not is_repeated


def refuse_overlaps(
    rules: Sequence[tuple[Route, Place]], processes: Sequence[tuple[HostProcess, Place]]
) -> None:
    executed = [(Route("path", process.path, "host"), place) for process, place in processes]
    earlier: dict[tuple[str, str], list[tuple[Route, Place]]] = {}
    for rule in sorted([*rules, *executed], key=lambda rule: rule[1]):
        route, place = rule
        rivals = earlier.setdefault(_identity(route), [])
        for rival in rivals:
            if not _may_share(rival, rule):
                raise place.error(
                    f"{quoted(route.resource)} overlaps {quoted(rival[0].resource)} at "
                    f"{rival[1]}: they are one resource, so keep one of the two rules"
                )
        rivals.append(rule)
    routed = [place for route, place in rules if option_of_route(route) is None]
    if len(routed) > ROUTE_LIMIT:
        raise routed[ROUTE_LIMIT].error(f"a policy has at most {ROUTE_LIMIT} such routes")
    _refuse_grants_in_secure_folders(rules)


def _refuse_grants_in_secure_folders(rules: Sequence[tuple[Route, Place]]) -> None:
    folders = {
        os.path.realpath(route.folder or route.resource): place
        for route, place in rules
        if route.target == "secure"
    }
    for route, place in rules if folders else ():
        if option_of_route(route) in OPTION_ROUTES:
            path = os.path.realpath(route.resource)
            for folder, its_place in folders.items():
                if is_within(path, folder) and (path != folder or route.target != "secure"):
                    raise place.error(
                        f"{quoted(route.resource)} overlaps the secure folder {quoted(folder)} at "
                        f"{its_place}, of which Linux has only ciphertext; remove this rule"
                    )

"""What --listen and --connect name: ports, addresses and the paths of Unix sockets."""

import errno
import os
import re
import socket
import stat
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from amphibox.errors import AmphiboxError, quoted

ENDPOINT_LIMIT = 64  # as in runtime/common/manifest.h
LAST_PORT = 65535
LONGEST_PATH = 107
LOOPBACK = "127.0.0.1"
HOST_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,252}")

Address = str | tuple[str, int]


class Request(NamedTuple):
    """One option, as the user gave it."""

    listens: bool
    text: str
    option: str = ""  # if it is neither --listen nor --connect

    def error(self, cause: str | None) -> AmphiboxError:
        option = self.option or ("--listen" if self.listens else "--connect")
        return AmphiboxError(f"{option} {quoted(self.text)}: {cause}")


class Endpoint(NamedTuple):
    request: Request
    family: socket.AddressFamily
    address: Address  # where the host has it
    name: str | None = None  # that resolved to the address

    @property
    def listens(self) -> bool:
        return self.request.listens

    @property
    def types(self) -> tuple[socket.SocketKind, ...]:
        if self.family == socket.AF_UNIX:
            return (socket.SOCK_STREAM,)
        return (socket.SOCK_STREAM, socket.SOCK_DGRAM)

    def launcher_arguments(self) -> list[str]:
        if self.listens or isinstance(self.address, str):
            return ["--listen" if self.listens else "--connect", self.request.text]
        host, port = self.address
        naming = ["--host", f"{self.name}={host}"] if self.name else []
        return ["--connect", f"[{host}]:{port}" if ":" in host else f"{host}:{port}", *naming]


def _port(request: Request, text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,5}", text) or not 1 <= int(text) <= LAST_PORT:
        form = "PORT" if request.listens else "HOST:PORT"
        other = "" if request.option == "tcp" else ", or a path with a slash"
        raise request.error(f"expected {form} with a port from 1 to {LAST_PORT}{other}")
    return int(text)


def _local_endpoint(request: Request) -> Endpoint:
    folder, name = os.path.split(request.text)
    try:
        if request.listens:
            path = os.path.join(os.path.realpath(folder, strict=True), name)
        else:
            path = os.path.realpath(request.text, strict=True)
        if os.path.lexists(path) and not stat.S_ISSOCK(os.lstat(path).st_mode):
            raise request.error("it is not a socket")
    except OSError as error:
        raise request.error(error.strerror) from None
    if len(os.fsencode(path)) > LONGEST_PATH:
        raise request.error(f"a socket's whole path has room for only {LONGEST_PATH} bytes")
    return Endpoint(request, socket.AF_UNIX, path)


def _server(request: Request) -> tuple[str, int, int]:
    """Its host, its port, and the flags with which to look it up."""
    host, _, digits = request.text.rpartition(":")
    port = _port(request, digits if host else "")
    flags = 0
    if host.startswith("[") and host.endswith("]") and "%" not in host:
        host, flags = host[1:-1], socket.AI_NUMERICHOST
    elif not HOST_NAME.fullmatch(host):
        raise request.error("expected a name, an IPv4 address, or an IPv6 address in brackets")
    return host, port, flags


def check_spelling(request: Request) -> None:
    """Looks up no name and no path."""
    if "/" in request.text:
        return
    if request.listens:
        _port(request, request.text)
    else:
        _server(request)


def _remote_endpoints(request: Request) -> Iterator[Endpoint]:
    host, port, flags = _server(request)
    try:
        found = socket.getaddrinfo(os.fsencode(host), port, type=socket.SOCK_STREAM, flags=flags)
    except socket.gaierror as error:
        raise request.error(f"cannot resolve the name: {error.strerror}") from None
    for family, _, _, _, (address, *_) in found:
        text = str(address)
        if text.startswith("::ffff:") and "." in text:
            yield Endpoint(request, socket.AF_INET, (text.removeprefix("::ffff:"), port))
        elif text in ("0.0.0.0", "::"):
            raise request.error("that address names no host")
        else:
            yield Endpoint(request, family, (text, port), None if flags or text == host else host)


def resolve(requests: Sequence[Request]) -> list[Endpoint]:
    endpoints: list[Endpoint] = []
    for request in requests:
        if "/" in request.text:
            endpoints.append(_local_endpoint(request))
        elif request.listens:
            address = (LOOPBACK, _port(request, request.text))
            endpoints.append(Endpoint(request, socket.AF_INET, address))
        else:
            endpoints += _remote_endpoints(request)
    paths = [endpoint.address for endpoint in endpoints if endpoint.family == socket.AF_UNIX]
    if len(set(paths)) < len(paths):
        raise AmphiboxError("--listen and --connect name the same Unix socket twice")
    if len(endpoints) > ENDPOINT_LIMIT:
        raise AmphiboxError(f"--listen and --connect name more than {ENDPOINT_LIMIT} addresses")
    return endpoints


def for_gdb(port: int, others: Sequence[Endpoint]) -> Endpoint:
    """The launcher's own port, which the program must not be able to use."""
    request = Request(listens=True, text=str(port), option="--gdb")
    if any(other.family != socket.AF_UNIX and other.address[1] == port for other in others):
        raise request.error("--listen or --connect names the same port")
    return Endpoint(request, socket.AF_INET, (LOOPBACK, port))


def _remove_if_stale(path: str) -> None:
    """A probe of the wrong type tells a live socket from a dead one, and disturbs no server."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as probe:
        if probe.connect_ex(path) == errno.ECONNREFUSED:
            os.unlink(path)


def claim(endpoint: Endpoint, kind: socket.SocketKind) -> socket.socket:
    """The host's socket for a --listen endpoint."""
    claimed = socket.socket(endpoint.family, kind)
    try:
        if isinstance(endpoint.address, str):
            _remove_if_stale(endpoint.address)
        elif kind == socket.SOCK_STREAM:
            claimed.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        claimed.bind(endpoint.address)
        if kind == socket.SOCK_STREAM:
            claimed.listen(socket.SOMAXCONN)
    except OSError as error:
        claimed.close()
        raise endpoint.request.error(error.strerror) from None
    return claimed

"""The launcher's policy for sockets, against a runtime that sends whatever it likes.

Every server is one of that runtime's own sockets, on the emulated machine's loopback.
"""

import os
import socket
import struct
from dataclasses import replace
from errno import EACCES, EBADF, EBUSY, EINPROGRESS, ENOENT

from hostile import request, results

from network_support import LOOPBACK
from samples import FIRST_HANDLE, PATIENCE_MILLISECONDS

PORT, OTHER_PORT = 22001, 22002
FIRST, SECOND, THIRD = range(FIRST_HANDLE, FIRST_HANDLE + 3)
FAMILY = struct.Struct("<H")
FOLDER = "/dev/shm/socket-policy"


def inet(port, host=LOOPBACK, family=socket.AF_INET):
    return FAMILY.pack(family) + struct.pack(">H", port) + socket.inet_aton(host) + bytes(8)


def inet6(port, host):
    address = socket.inet_pton(socket.AF_INET6, host)
    return FAMILY.pack(socket.AF_INET6) + struct.pack(">H", port) + bytes(4) + address + bytes(4)


def local(path):
    return FAMILY.pack(socket.AF_UNIX) + os.fsencode(path)


def new(label, handle):
    return replace(request(label), new_handle=handle)


def aimed(label, handle, address):
    before = (b"x", None, None) if label == "send_to" else ()
    sample = request(label, handle, *before, None, len(address))
    start = len(sample.payload) - len(address)
    return replace(sample, payload=sample.payload[:start] + address)


def check(machine, tree, options, steps, before=""):
    """Each step is a request and its result. A TCP connection counts once it is under way."""
    found = results(machine, tree, [one for one, _ in steps], options=options, before=before)
    found = [0 if result == -EINPROGRESS else result for result in found]
    assert [(one, result) for (one, _), result in zip(steps, found, strict=True)] == steps


def test_only_a_listed_port_can_be_served(machine, tree):
    steps = [
        (new("socket_tcp", FIRST), 0),
        (new("socket_udp", SECOND), 0),
        (request("listen", FIRST, 1), -EACCES),
        (aimed("bind", FIRST, inet(0)), -EACCES),
        (aimed("bind", FIRST, inet(OTHER_PORT)), -EACCES),
        (aimed("bind", FIRST, inet(PORT, family=socket.AF_UNSPEC)), -EACCES),
        (aimed("bind", FIRST, inet(PORT)[:4]), -EACCES),
        (request("listen", FIRST, 1), -EACCES),
        # Any of these would have Linux choose a port, or receive at it.
        (request("send", SECOND), -EACCES),
        (request("write", SECOND), -EBADF),
        (aimed("send_to", SECOND, inet(OTHER_PORT)), -EACCES),
        (request("recvfrom", SECOND), -EACCES),
        (request("read", SECOND), -EACCES),
        # The controls.
        (aimed("bind", FIRST, inet(PORT)), 0),
        (request("listen", FIRST, 1), 0),
        (aimed("connect", SECOND, inet(OTHER_PORT)), 0),
        (request("send", SECOND, b"x"), 1),
    ]
    check(machine, tree, ("--listen", PORT, "--connect", f"{LOOPBACK}:{OTHER_PORT}"), steps)


def test_only_a_named_server_can_be_reached(machine, tree):
    named, unnamed = PORT + 10, OTHER_PORT + 10
    steps = [
        (new("socket_tcp6", FIRST), 0),
        (aimed("bind", FIRST, inet6(named, "::")), 0),
        (request("listen", FIRST, 1), 0),
        (new("socket_tcp", SECOND), 0),
        (aimed("bind", SECOND, inet(unnamed)), 0),
        (request("listen", SECOND, 1), 0),
        (new("socket_tcp6", THIRD), 0),
        (aimed("connect", THIRD, inet6(unnamed, f"::ffff:{LOOPBACK}")), -EACCES),
        (aimed("connect", THIRD, inet6(named, "::ffff:127.0.0.2")), -EACCES),
        (aimed("connect", THIRD, inet6(named, "::1")), -EACCES),
        (aimed("connect", THIRD, inet6(named, "::")), -EACCES),
        (request("poll", FIRST, 1, 0), 0),
        (request("poll", SECOND, 1, 0), 0),
        # The control. A socket cannot then be undone, to listen at the port that it was given.
        (aimed("connect", THIRD, inet6(named, f"::ffff:{LOOPBACK}")), 0),
        (request("poll", FIRST, 1, PATIENCE_MILLISECONDS), 1),
        (aimed("connect", THIRD, inet(named, family=socket.AF_UNSPEC)), -EACCES),
        (request("listen", THIRD, 1), -EACCES),
    ]
    options = ("--listen", named, "--listen", unnamed, "--connect", f"{LOOPBACK}:{named}")
    check(machine, tree, options, steps)


def test_a_datagram_goes_only_to_a_named_server_or_a_client(machine, tree):
    steps = [
        (new("socket_udp", FIRST), 0),
        (aimed("bind", FIRST, inet(PORT)), 0),
        (new("socket_udp", SECOND), 0),
        (aimed("bind", SECOND, inet(OTHER_PORT)), 0),
        (aimed("send_to", FIRST, inet(OTHER_PORT)), -EACCES),
        (aimed("send_to", SECOND, inet(PORT)), 1),
        (request("poll", FIRST, 1, PATIENCE_MILLISECONDS), 1),
        (request("recvfrom", FIRST), 1),
        (aimed("send_to", FIRST, inet(OTHER_PORT)), 1),
        (aimed("send_to", FIRST, inet(OTHER_PORT, "127.0.0.2")), -EACCES),
        (new("socket_tcp", THIRD), 0),
        (aimed("connect", THIRD, inet(OTHER_PORT)), -EACCES),
    ]
    options = ("--listen", PORT, "--listen", OTHER_PORT, "--connect", f"{LOOPBACK}:{PORT}")
    check(machine, tree, options, steps)


def test_only_named_paths_are_used(machine, tree):
    served, unnamed, named = f"{FOLDER}/served", f"{FOLDER}/unnamed", f"{FOLDER}/named"
    steps = [
        (new("socket_unix", FIRST), 0),
        (aimed("bind", FIRST, local(named)), -EACCES),
        (aimed("bind", FIRST, local(f"\0{served}")), -EACCES),
        (aimed("bind", FIRST, local("")), -EACCES),
        (aimed("bind", FIRST, local(unnamed)), 0),
        (request("listen", FIRST, 1), 0),
        (new("socket_unix", SECOND), 0),
        (aimed("connect", SECOND, local(unnamed)), -EACCES),
        (aimed("connect", SECOND, local("/" * 108)), -EACCES),
        (request("poll", FIRST, 1, 0), 0),
        # The control.
        (new("socket_unix", THIRD), 0),
        (aimed("bind", THIRD, local(served)), 0),
        (request("listen", THIRD, 1), 0),
        (aimed("connect", SECOND, local(served)), 0),
        (request("poll", THIRD, 1, 0), 1),
    ]
    options = ("--listen", served, "--listen", unnamed, "--connect", served, "--connect", named)
    check(machine, tree, options, steps, before=f"rm -rf {FOLDER} && mkdir {FOLDER} && ")


def test_no_other_socket_can_be_put_at_a_named_path(machine, tree):
    """`private` is a socket that no option names. `alias` is a second way to `inner`."""
    inner, alias = f"{FOLDER}/outer/inner", f"{FOLDER}/alias"
    served, private, named = (f"{inner}/{name}" for name in ("served", "private", "named"))
    before = f"rm -rf {FOLDER} && mkdir -p {inner} {alias} && "
    binding = [(new("socket_unix", FIRST), 0), (aimed("bind", FIRST, local(private)), 0)]
    check(machine, tree, ("--listen", private), binding, before=before)
    steps = [
        (new("socket_unix", FIRST), 0),
        (aimed("bind", FIRST, local(served)), 0),
        (request("linkat", None, private, None, named), -EBUSY),
        (request("linkat", None, f"{alias}/private", None, f"{alias}/named"), -EBUSY),
        (request("symlinkat", private, None, named), -EBUSY),
        (request("renameat2", None, private, None, named, 0), -EBUSY),
        (request("linkat", None, served, None, f"{inner}/second"), -EBUSY),
        (request("renameat2", None, served, None, private, 0), -EBUSY),
        (request("renameat2", None, inner, None, f"{FOLDER}/moved", 0), -EBUSY),
        (request("renameat2", None, f"{FOLDER}/outer", None, f"{FOLDER}/moved", 0), -EBUSY),
        (new("socket_unix", SECOND), 0),
        (aimed("connect", SECOND, local(named)), -ENOENT),
        # The controls: other names are the sandbox's to change.
        (request("linkat", None, f"{alias}/private", None, f"{alias}/third"), 0),
        (request("renameat2", None, private, None, f"{inner}/fourth", 0), 0),
        (request("symlinkat", private, None, f"{FOLDER}/named"), 0),
    ]
    options = ("--rw", FOLDER, "--listen", served, "--connect", named)
    before = f"mount --bind {inner} {alias} && trap 'umount {alias}' EXIT && "
    check(machine, tree, options, steps, before=before)

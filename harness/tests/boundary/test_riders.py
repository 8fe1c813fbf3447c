"""Calls that share the switch of a request are checked like any other."""

import errno
import os
from dataclasses import dataclass, replace

from hostile import STANDARD_OUTPUT, Runtime, assert_stops, request, results
from messages import HANDLE_LIMIT, REQUEST_HEADER, Request
from runtime_support import snapshot

from samples import NEW_HANDLE

# From runtime/common/protocol.h.
RIDER_LIMIT = 8


def carrying(*riders, carrier=None):
    return replace(carrier or request("collect_signals"), riders=riders)


def seek(offset, whence):
    return request("lseek", NEW_HANDLE, offset, whence)


def test_they_are_made_first_and_in_their_order(machine, tree):
    opening = request("openat", None, "file", 0, folder=tree / "rw")
    steps = [seek(100, os.SEEK_SET), *[seek(1, os.SEEK_CUR)] * (RIDER_LIMIT - 1)]
    requests = [
        opening,
        carrying(*steps, carrier=seek(1000, os.SEEK_CUR)),
        carrying(request("close", NEW_HANDLE), carrier=opening),
        seek(0, os.SEEK_CUR),
        carrying(request("close", NEW_HANDLE), carrier=seek(0, os.SEEK_CUR)),
    ]
    assert results(machine, tree, requests) == [0, 1107, 0, 0, -errno.EBADF]


def test_one_has_only_the_rights_of_its_handle(machine, tree):
    def change_mode(name):
        opening = request("openat", None, name, 0, folder=tree / "rw")
        before = snapshot(tree)
        change = carrying(request("fchmod", NEW_HANDLE, 0o741))
        assert results(machine, tree, [opening, change]) == [0, 0]
        return snapshot(tree) != before

    assert not change_mode("inner/ro/file")
    assert change_mode("file")


@dataclass(frozen=True)
class CutShort(Request):
    def __bytes__(self):
        return super().__bytes__()[: -REQUEST_HEADER.size]


def test_a_malformed_one_stops_the_sandbox(machine, tree):
    idle = request("collect_signals")
    closing = request("close", STANDARD_OUTPUT)
    cases = {
        "too many": carrying(*[idle] * (RIDER_LIMIT + 1)),
        "missing": CutShort(**vars(carrying(idle))),
        "nested": carrying(carrying(idle)),
        "needs a payload": carrying(request("unlinkat", None, "file", 0, folder=tree / "rw")),
        "has an output": carrying(request("fstat", STANDARD_OUTPUT)),
        "no such handle": carrying(replace(closing, values=(HANDLE_LIMIT, 0, 0, 0, 0, 0))),
    }
    assert_stops(machine, tree, {name: Runtime([one]) for name, one in cases.items()})

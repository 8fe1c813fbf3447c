"""Runs the real launcher with a runtime that sends whatever requests a test lists."""

import struct
from dataclasses import replace
from pathlib import Path

from compiled import marshal
from launching import command, run_each
from messages import PROGRAMS, REPLY_HEADER, forms
from runtime_support import LAUNCHER, OWN_FAILURE, snapshot

from samples import Sample
from support import BUSYBOX

# From requester.S.
ENTRY = struct.Struct("<IIIi")

STANDARD_OUTPUT = 1


def request(label, *given, folder=Path("/")):
    return marshal(Sample(forms()[label], folder, dict(enumerate(given))).call)


def entry(message, capacity, slot=0, distance=None):
    room = message.ljust(capacity, b"\0")
    distance = ENTRY.size + len(room) if distance is None else distance
    return ENTRY.pack(len(message), capacity, slot, distance) + room


class Runtime:
    """requester.S with requests, after which it writes out the memory that has their replies."""

    def __init__(self, requests, slots=None):
        self.offsets, self.entries = [], b""
        for index, one in enumerate(requests):
            slot = (slots or {}).get(index, 0)
            self.offsets.append(len(self.entries) + ENTRY.size)
            self.entries += entry(bytes(one), REPLY_HEADER.size + one.capacity, slot)

    def __bytes__(self):
        """The entries lie within the payload of the write, to which the last one leads back."""
        idle = (bytes(request("collect_signals")), REPLY_HEADER.size)
        size = len(self.entries) + len(entry(*idle))
        header = bytes(
            replace(
                request("write", STANDARD_OUTPUT),
                values=(STANDARD_OUTPUT, size, size, 0, 0, 0),
                payload=b"",
            )
        )
        write = ENTRY.pack(len(header) + size, REPLY_HEADER.size, 0, 0) + header
        first = entry(*idle, distance=len(entry(*idle)) + len(write))
        last = entry(*idle, distance=-len(self.entries) - len(write))
        return (PROGRAMS / "requester.bin").read_bytes() + first + write + self.entries + last

    def results(self, output):
        return [struct.unpack_from("<8xq", output, offset)[0] for offset in self.offsets]

    def payload(self, output, index, size):
        return output[self.offsets[index] + REPLY_HEADER.size :][:size]


def launch(machine, tree, runtimes, options=(), launcher=(LAUNCHER,), before=""):
    commands = []
    for index, runtime in enumerate(runtimes):
        path = tree.parent / f"{index}.bin"
        path.write_bytes(bytes(runtime))
        grants = ("--rw", tree / "rw", "--ro", tree / "rw/inner/ro", *options)
        commands.append(before + command(*launcher, "--runtime", path, *grants, "--", BUSYBOX))
    return run_each(machine, tree.parent, commands)


def results(machine, tree, requests, **options):
    runtime = Runtime(requests)
    [(status, output, errors)] = launch(machine, tree, [runtime], **options)
    assert (status, errors) == (0, b"")
    return runtime.results(output)


def assert_stops(machine, tree, cases, **options):
    before = snapshot(tree, with_times=True)
    outcomes = launch(machine, tree, cases.values(), **options)
    for name, (status, output, errors) in zip(cases, outcomes, strict=True):
        assert (status, output) == (OWN_FAILURE, b""), name
        assert b"malformed request" in errors, name
    assert snapshot(tree, with_times=True) == before

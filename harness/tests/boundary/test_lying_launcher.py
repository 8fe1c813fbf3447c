"""For every form, the runtime treats each lie as the specification's `reply_allowed` says."""

import struct
from dataclasses import dataclass, replace
from pathlib import Path

import lies
import pytest
from compiled import marshal
from launching import command, run_each, some_of
from messages import PROGRAMS, REPLY_HEADER, Delivery, Reply, Request, forms
from runtime_support import OWN_FAILURE

from samples import Call, Sample, outcomes

MODES = ("probe", "probe-in-slot")
QUICK_COUNT = 12


@dataclass
class Lie:
    name: str
    call: Call
    request: Request
    reply: Reply
    delivery: Delivery | None
    cut_to: int | None = None

    def __bytes__(self) -> bytes:
        request, reply = bytes(self.request), bytes(self.reply)[: self.cut_to]
        return struct.pack("<II", len(request), len(reply)) + request + reply


@pytest.fixture(scope="module")
def all_lies(model):
    found = []
    for form in forms().values():
        call = Sample(form, Path("/samples")).call
        request = marshal(call)
        assert model.allows(request)
        for name, reply in lies.replies(request, model.largest_result(request)):
            delivery = model.delivery(request, reply)
            found.append(Lie(f"{form.label}: {name}", call, request, reply, delivery))
    return found


def tell(machine, scratch, runs):
    """Each run is a mode of steps.c, and the lies that it gets."""
    commands = []
    for index, (mode, told) in enumerate(runs):
        (scratch / f"{index}.lies").write_bytes(b"".join(map(bytes, told)))
        (scratch / f"{index}.steps").write_bytes(b"".join(lie.call.step() for lie in told))
        launcher = (PROGRAMS / "lying_launcher", "--runtime", PROGRAMS / "probe.bin")
        program = (PROGRAMS / "steps", mode, f"{index}.steps")
        commands.append(
            command("env", f"LIES={index}.lies", *launcher, "--ro=.", "--ro=/", "--", *program)
        )
    return run_each(machine, scratch, commands)


def assert_stops(machine, scratch, impossible):
    runs = [(MODES[index % len(MODES)], [lie]) for index, lie in enumerate(impossible)]
    for lie, outcome in zip(impossible, tell(machine, scratch, runs), strict=True):
        call = lie.call.form.call
        message = f"amphibox: the sandbox stopped: Linux gave an impossible reply to {call}\n"
        assert outcome == (OWN_FAILURE, b"", message.encode()), lie.name


def test_control_a_possible_reply_reaches_the_program_once(machine, scratch, all_lies):
    possible = [lie for lie in all_lies if lie.delivery is not None]
    assert {lie.call.form.label for lie in possible} == forms().keys()
    for status, output, errors in tell(machine, scratch, [(mode, possible) for mode in MODES]):
        assert (status, errors) == (0, b"")
        calls = [lie.call for lie in possible]
        for lie, outcome in zip(possible, outcomes(calls, output), strict=True):
            assert outcome == (lie.reply.result, lie.call.memory_after(lie.delivery)), lie.name


@pytest.mark.parametrize("count", [QUICK_COUNT, pytest.param(None, marks=pytest.mark.slow)])
def test_an_impossible_reply_stops_the_sandbox(machine, scratch, all_lies, count):
    impossible = [lie for lie in all_lies if lie.delivery is None]
    assert {lie.call.form.label for lie in impossible} == forms().keys()

    # The quick sample has as many lies about outputs as about headers, which are more common.
    about_outputs = [lie for lie in impossible if "argument" in lie.name]
    about_headers = [lie for lie in impossible if "argument" not in lie.name]
    half = count and count // 2
    assert_stops(machine, scratch, [*some_of(about_outputs, half), *some_of(about_headers, half)])


def test_a_reply_must_hold_the_bytes_that_it_claims(machine, scratch, all_lies):
    honest = next(lie for lie in all_lies if lie.name == "read: plausible")
    body = honest.reply.body
    wrong_sizes = [
        replace(honest, name="none at all", cut_to=0),
        replace(honest, name="short", reply=replace(honest.reply, body=body[:-1])),
        replace(
            honest,
            name="long",
            reply=replace(honest.reply, body=body + b"x"),
            cut_to=REPLY_HEADER.size + len(body),
        ),
    ]
    assert_stops(machine, scratch, wrong_sizes)

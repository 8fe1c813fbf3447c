"""The compiled marshaler against the specification, on the host, for every form."""

import random
from dataclasses import replace
from pathlib import Path

import lies
import pytest
from compiled import MARSHAL_INVALID, MARSHAL_OK, accept, marshal, try_marshal, unmarshal
from messages import ARGUMENT_COUNT, WORD_LIMIT, forms, patched

from samples import Sample

FOLDER = Path("/samples")
EFFORTS = [(1, 25), pytest.param(2, 1000, marks=pytest.mark.slow)]
EDGES = (0, 1, 2, 8, 24, 47, 255, 256, 4095, 4096, 2**31, 2**32, 2**63, -134, -133, -1)


def other_word(draw, word):
    choices = (
        draw.choice(EDGES),
        word + draw.choice((-8, -1, 1, 8)),
        word ^ 1 << draw.randrange(64),
    )
    return draw.choice(choices) % WORD_LIMIT


def other_words(draw, words):
    position = draw.randrange(ARGUMENT_COUNT)
    return lies.with_item(tuple(words), position, other_word(draw, words[position]))


def other_bytes(draw, data):
    if not data:
        return data
    offset = draw.randrange(min(len(data), draw.choice((48, len(data)))))
    return patched(data, offset, bytes([other_word(draw, data[offset]) % 256]))


def spoil(draw, message, spoilers):
    for name in draw.choices(list(spoilers), k=draw.randint(1, 2)):
        message = replace(message, **{name: spoilers[name](draw, getattr(message, name))})
    return message


@pytest.mark.parametrize(("seed", "count"), EFFORTS)
def test_replies_are_accepted_and_delivered_as_specified(model, seed, count):
    draw = random.Random(seed)
    words = dict.fromkeys(("result", "answers", "signals"), other_word)
    for form in forms().values():
        call = Sample(form, FOLDER).call
        request = marshal(call)
        replies = [reply for _, reply in lies.replies(request, model.largest_result(request))]
        spoilers = words | {"lengths": other_words, "body": other_bytes}
        replies += [spoil(draw, replies[0], spoilers) for _ in range(count)]
        replies += [spoil(draw, replies[0], {"body": other_bytes}) for _ in range(count)]
        statuses = set()
        for reply in replies:
            delivery = model.delivery(request, reply)
            status = MARSHAL_INVALID if delivery is None else MARSHAL_OK
            expected = (status, call.memory_after(delivery or []))
            assert accept(call, reply) == expected, (form.label, reply)
            statuses.add(status)
        assert statuses == {MARSHAL_OK, MARSHAL_INVALID}, form.label


@pytest.mark.parametrize(("seed", "count"), EFFORTS)
def test_requests_are_accepted_as_specified(model, seed, count):
    draw = random.Random(seed)
    spoilers = {"values": other_words, "payload": other_bytes}
    for form in forms().values():
        honest = marshal(Sample(form, FOLDER).call)
        requests = [honest, *(request for _, request in lies.requests(honest))]
        requests += [spoil(draw, honest, spoilers) for _ in range(count)]
        statuses = [MARSHAL_OK if model.allows(one) else MARSHAL_INVALID for one in requests]
        assert set(statuses) == {MARSHAL_OK, MARSHAL_INVALID}, form.label
        for request, status in zip(requests, statuses, strict=True):
            assert unmarshal(request) == status, request


@pytest.mark.parametrize(("seed", "count"), EFFORTS)
def test_whatever_the_caller_passes_only_allowed_requests_leave(model, seed, count):
    draw = random.Random(seed)
    spoilers = {"words": other_words, "memory": other_bytes}
    requests = [
        try_marshal(spoil(draw, Sample(form, FOLDER).call, spoilers))
        for form in forms().values()
        for _ in range(count)
    ]
    assert len(requests) / 2 < sum(map(bool, requests)) < len(requests)
    for request in filter(None, requests):
        assert model.allows(request), request

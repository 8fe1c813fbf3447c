"""The micro-TPM's channel on a measured machine, as a hostile runtime finds it."""

import hashlib
import struct
from collections.abc import Iterator
from pathlib import Path

import pytest

from amphibox import platform_key, tpm_quote
from amphibox.errors import AmphiboxError
from attacks import MONITOR, WORD
from messenger import DIGEST, FILLER, LABEL, ROOM, TPM, Messenger, message, messenger_in
from support import Machine, execute

REPORT_SIZE = TPM.REPORT_WORDS * WORD
DATA = bytes(range(64))
TAG = b"sixteen of bytes"


@pytest.fixture(scope="module")
def runtime(tpm_machine: Machine) -> Iterator[Messenger]:
    with messenger_in(tpm_machine) as messenger:
        yield messenger


def test_without_a_tpm_the_channel_is_off(machine: Machine) -> None:
    with messenger_in(machine) as messenger:
        assert messenger.exchange(message(TPM.IDENTIFY)).status == MONITOR.ERROR_UNAVAILABLE
    result = machine.os("--tpm", "true")
    assert result.returncode == 125
    assert b"was started without --tpm" in result.stderr


@pytest.mark.parametrize(
    "sent",
    [
        b"",
        message(0),
        message(TPM.COUNTER_FORGET + 1),
        message(TPM.IDENTIFY + (1 << 32)),
        message(TPM.READ, TPM.REGISTER_COUNT),
        message(TPM.EXTEND, 1 << 62),
        message(TPM.KEY, TPM.REGISTER_COUNT + 1),
        message(TPM.COUNTER_CLAIM, TPM.SHARED + 1),
        message(TPM.IDENTIFY, 0, bytes(65)),
        message(TPM.IDENTIFY, 0, bytes(900)),
    ],
    ids=lambda sent: f"{sent[:16].hex()}-{len(sent)}",
)
def test_a_bad_message_gets_only_a_status(runtime: Messenger, sent: bytes) -> None:
    status, room, _ = runtime.exchange(sent)
    assert status == MONITOR.OK
    assert room == struct.pack("<Q", TPM.BAD_MESSAGE) + sent.ljust(ROOM, FILLER)[WORD:]


def test_an_answer_stays_within_its_capacity(runtime: Messenger) -> None:
    sent = message(TPM.IDENTIFY)
    whole = runtime.exchange(sent).room
    assert whole[6 * WORD :] == FILLER * (ROOM - 6 * WORD)
    for capacity in (0, 3, 21):
        expected = whole[:capacity] + sent.ljust(ROOM, FILLER)[capacity:]
        assert runtime.exchange(sent, capacity).room == expected
    assert runtime.exchange(sent, 1 << 63).status == MONITOR.ERROR_BAD_ARGUMENT
    assert runtime.exchange(sent, channel=1).status == MONITOR.ERROR_UNAVAILABLE


def test_a_short_message_gets_nothing_of_the_last(runtime: Messenger) -> None:
    assert runtime.key(LABEL) != runtime.key(b"") == runtime.key(bytes(DIGEST))


def test_random_words_differ(runtime: Messenger) -> None:
    assert len({runtime.ask(TPM.RANDOM)[:DIGEST] for _ in range(4)}) == 4


def test_keys_and_registers_are_each_sandboxs_own(tpm_machine: Machine, runtime: Messenger) -> None:
    with messenger_in(tpm_machine) as twin:
        twin.ask(TPM.EXTEND, 3, LABEL)
        assert twin.ask(TPM.READ, 3)[:DIGEST] == hashlib.sha256(bytes(DIGEST) + LABEL).digest()
        assert runtime.ask(TPM.READ, 3)[:DIGEST] == bytes(DIGEST)
        assert twin.key() == runtime.key()
        assert twin.ask(TPM.KEY, 3, LABEL) != runtime.ask(TPM.KEY, 3, LABEL)
    with messenger_in(tpm_machine, variant=1) as successor:
        assert successor.ask(TPM.READ, 3)[:DIGEST] == bytes(DIGEST)
        assert successor.key() != runtime.key()
    with messenger_in(tpm_machine, debug=True) as debugged:
        assert debugged.ask(TPM.IDENTIFY)[:WORD] == struct.pack("<Q", TPM.FLAG_DEBUG)
        assert debugged.key() != runtime.key()


def test_a_counter_has_one_holder_until_that_ends(tpm_machine: Machine, runtime: Messenger) -> None:
    with messenger_in(tpm_machine, variant=1) as holder:
        start, _ = holder.counter(LABEL, TPM.COUNTER_CLAIM)
        assert runtime.attempt(TPM.COUNTER_CLAIM, TPM.SHARED, LABEL)[0] == TPM.BUSY
        assert runtime.attempt(TPM.COUNTER_ADVANCE, TPM.SHARED, LABEL)[0] == TPM.NOT_HELD
        holder.advance(LABEL, TAG)
        shown = holder.exchange(message(TPM.COUNTER_READ, TPM.SHARED, LABEL)).room
        assert shown[:WORD] == struct.pack("<Q", TPM.PENDING), "the TPM has not got it yet"
    assert runtime.counter(LABEL, TPM.COUNTER_CLAIM) == (start + 1, TAG)
    runtime.ask(TPM.COUNTER_FORGET, TPM.SHARED, LABEL)
    assert runtime.counter(LABEL) == (start + 2, bytes(len(TAG)))


def test_quotes_in_flight_reach_their_own_callers(tpm_machine: Machine, runtime: Messenger) -> None:
    with messenger_in(tpm_machine, variant=1) as other:
        other.exchange(message(TPM.QUOTE, 0, DATA))
        runtime.exchange(message(TPM.QUOTE, 0, b"abandoned"))
        for caller in (runtime, other):
            answer = caller.ask(TPM.QUOTE, 0, DATA)
            assert answer[2 * WORD :][:DIGEST] == caller.measurement()
            tpm_quote.check(**arguments_of(tpm_machine, answer))


def arguments_of(machine: Machine, answer: bytes) -> dict:
    return {
        "quote": answer[REPORT_SIZE:][: tpm_quote.QUOTE_SIZE],
        "boot_description": (machine.home / "tpm/grub.cfg").read_bytes(),
        "qualifying_data": hashlib.sha256(answer[:REPORT_SIZE]).digest(),
        "key": platform_key.load(str(machine.home / "tpm" / platform_key.LOCAL_NAME)),
        "hypervisor_digest": hashlib.sha256((machine.build / "amphibox.elf").read_bytes()).digest(),
    }


@pytest.fixture(scope="module")
def honest(tpm_machine: Machine, runtime: Messenger) -> dict:
    return arguments_of(tpm_machine, runtime.ask(TPM.QUOTE, 0, DATA))


def flipped(content: bytes, position: int = 0) -> bytes:
    return content[:position] + bytes([content[position] ^ 1]) + content[position + 1 :]


def with_other_pcr(number: int):
    return lambda key: key._replace(references=key.references | {number: bytes(DIGEST)})


@pytest.mark.parametrize(
    ("name", "change", "reason"),
    [
        ("quote", lambda quote: flipped(quote, 200), "not signed by the platform key"),
        ("quote", lambda quote: flipped(quote, 159), "not those that it signed"),
        ("quote", lambda quote: flipped(quote, 383), "malformed"),
        ("quote", lambda quote: quote[:-1], "malformed"),
        ("qualifying_data", flipped, "not of this report"),
        ("hypervisor_digest", flipped, "the hypervisor is not the one"),
        ("key", lambda key: key._replace(point=flipped(key.point, 9)), "not signed"),
        ("key", with_other_pcr(0), "the firmware is not"),
        ("key", with_other_pcr(2), "set of drivers is not"),
        ("key", with_other_pcr(4), "the boot loader is not"),
        ("boot_description", lambda text: text.replace(b"quiet", b"loud"), "other commands"),
        (
            "boot_description",
            lambda text: text.replace(b"-1 tpm", b"-1 tpm allow-no-iommu"),
            "booted with allow-no-iommu",
        ),
        ("boot_description", lambda text: text.replace(b"-1 tpm", b"-1"), "is not `tpm`"),
        ("boot_description", lambda text: text.replace(b"    reboot\n", b""), "no known kind"),
    ],
)
def test_each_fault_of_a_quote_has_its_reason(honest: dict, name: str, change, reason: str) -> None:
    tpm_quote.check(**honest)
    with pytest.raises(AmphiboxError, match=reason):
        tpm_quote.check(**honest | {name: change(honest[name])})


def test_tpm2_tools_accept_a_quote_and_the_exported_key(
    tpm_machine: Machine, honest: dict, tmp_path: Path
) -> None:
    console = tpm_machine.home / "machine/console.log"
    for name, options in (("key", ()), ("captured", ("--console", console))):
        result = tpm_machine.amphibox("platform-key", "--output", tmp_path / name, *options)
        assert result.returncode == 0, result.stderr
        assert platform_key.load(str(tmp_path / name)) == honest["key"]
    parts = tpm_quote.split(honest["quote"])
    (tmp_path / "message").write_bytes(parts.message)
    (tmp_path / "signature").write_bytes(parts.signature)
    words = ("tpm2_checkquote", "-u", "key", "-m", "message", "-s", "signature", "-q")
    assert execute(*words, honest["qualifying_data"].hex(), cwd=tmp_path).returncode == 0
    assert execute(*words, flipped(honest["qualifying_data"]).hex(), cwd=tmp_path).returncode != 0

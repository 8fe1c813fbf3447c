"""Which state a copy of a secure folder holds, and whether the owner may take it for the latest."""

from typing import NamedTuple

from amphibox import owner_tool
from amphibox.errors import quoted, tell
from amphibox.ledger import Page, State
from amphibox.owner_tool import RefusedError

NO_TAG = bytes(16)


class Attested(NamedTuple):
    """What verified evidence says of a sandbox, and of one folder's counter."""

    public_key: bytes
    counter_value: int
    counter_tag: bytes
    measurement: bytes
    machine: bytes

    @property
    def shows_counter(self) -> bool:
        return self.counter_tag != NO_TAG

    def proves(self, state: State) -> bool:
        return (self.counter_value, self.counter_tag.hex()) == (state.value, state.tag)


class Copy(NamedTuple):
    """The heads, latest first, and the serial of the release file: 0 if there is none."""

    folder: str
    heads: list[State]
    is_interrupted: bool
    release_serial: int
    release_problem: str | None


def inspect(folder: str, secret: bytes) -> Copy:
    *slots, release = owner_tool.call(["inspect", folder], secret, folder).decode().splitlines()
    rows = [slot.split() for slot in slots]
    kinds = [row[0] for row in rows]
    if "other-version" in kinds:
        raise RefusedError(folder, "the folder has a version of the format that is not known here")
    heads = [
        State(int(row[1]), int(row[2]), int(row[3]), row[4]) for row in rows if row[0] == "head"
    ]
    if not heads:
        raise RefusedError(folder, "the folder's head is damaged, or belongs to another folder")
    heads.sort(key=lambda head: head.sequence, reverse=True)
    serial, problem = (int(release), None) if release.isdigit() else (0, release)
    return Copy(folder, heads, "erased" not in kinds, serial, problem)


def _is_intact(copy: Copy, head: State, secret: bytes) -> bool:
    try:
        owner_tool.call(["check", copy.folder, head.tag], secret, copy.folder)
    except RefusedError:
        return False
    return True


def choose(copy: Copy, secret: bytes, sandbox: Attested | None) -> State:
    """The state that the evidence names, or else the latest that is whole."""
    for head in copy.heads:
        if sandbox and sandbox.proves(head):
            return head
    latest, earliest = copy.heads[0], copy.heads[-1]
    head = latest if latest == earliest or _is_intact(copy, latest, secret) else earliest
    if copy.is_interrupted:
        tell(
            f"{quoted(copy.folder)} shows an interrupted commit; taking state {head.sequence}, "
            "though only evidence can tell which state the machine kept"
        )
    return head


def _disproves(sandbox: Attested, seen: State, page: Page) -> bool:
    """Whether the counter shows that a later release's head, seen without evidence, may be void.

    A release writes its first head before the counter moves, and Linux can stop it in between.
    """
    machines = {made.machine for made in page.releases if made.serial == seen.serial}
    is_same_counter = sandbox.machine.hex() in machines
    return not page.is_proved and is_same_counter and sandbox.counter_value >= seen.value - 1


def staleness(state: State, page: Page, sandbox: Attested | None) -> str | None:
    """Why the state is not the latest, if the evidence or the ledger shows that."""
    is_proved = sandbox is not None and sandbox.proves(state)
    if sandbox and sandbox.shows_counter and not is_proved:
        return f"state {state.sequence} is not the one that the evidence's counter names"
    seen = page.seen
    if seen is None or seen == state:
        return None
    if state.serial < seen.serial:
        if sandbox and is_proved and _disproves(sandbox, seen, page):
            return None
        return f"state {state.sequence} is of release {state.serial}, which {seen.serial} retired"
    is_overtaken = any(
        made.serial == state.serial and made.seen != seen.tag for made in page.releases
    )
    if state.serial > seen.serial and is_overtaken and not is_proved:
        return (
            f"you have seen state {seen.sequence} of release {seen.serial} since you made release "
            f"{state.serial}, so only evidence can show that it took over"
        )

    # What was seen without evidence may have been a commit that never reached the counter.
    least = seen.sequence - 1 if is_proved and not page.is_proved else seen.sequence + 1
    if state.serial == seen.serial and state.sequence < least:
        return f"state {state.sequence} does not follow state {seen.sequence}, which you have seen"
    return None


def first_counter(
    copy: Copy, state: State, page: Page, sandbox: Attested, *, is_accepted: bool
) -> tuple[int, bytes]:
    """What the counter must hold for a release to start.

    If that is the state's own counter, the machine refuses a stale state. An absent counter vouches
    for nothing, so it needs the owner's word unless the state cannot have been built upon.
    """
    shown = (sandbox.counter_value, sandbox.counter_tag)
    machine = sandbox.machine.hex()
    last = page.releases[-1] if page.releases else None
    if is_accepted or sandbox.shows_counter:
        return shown
    if last is None and state.serial == 0 and copy.release_serial == 0:
        return shown
    if last and (last.base, last.machine, last.floor) == (state.tag, machine, shown[0]):
        return shown
    if state.serial == 0:
        doubt = "it was released before, and may have been used since this copy was made"
    elif last and last.base is None:
        doubt = "its counter was forgotten"
    elif any(made.serial == state.serial and made.machine != machine for made in page.releases):
        doubt = "its counter is on another TPM, or under another hypervisor or boot"
    else:
        return state.value, bytes.fromhex(state.tag)
    proof = "was the latest when you last had evidence" if page.is_proved else "has no evidence"
    raise RefusedError(
        copy.folder,
        f"this machine cannot tell whether state {state.sequence} is the latest, as {doubt}. That "
        f"state {proof}; --accept-state releases it, and gives up any later one",
    )

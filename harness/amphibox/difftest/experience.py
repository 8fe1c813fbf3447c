"""Learns from the model's statuses which calls and arguments are worth trying.

Calls drawn blindly are mostly out of turn, and end a domain before much has happened in it.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from amphibox.difftest.model import Hypercall
from amphibox.difftest.target import Target

# Factors on the weight of a call that, for a domain of the same phase and kind,
OUT_OF_TURN = 0.003  # was refused for that reason,
CUTS_SHORT = 0.015  # skipped a phase or ended the running one,
ADVANCES = 0.06  # led to the next phase,
EASY = 0.3  # or mostly succeeds.

# For a call that needs a page or a slot in use, when the domain has none.
LACKS_RESOURCE = 0.03

# The factor for each refusal since any call last succeeded for the domain, and their least product.
FRUITLESS = 0.4
LEAST_PATIENCE = 0.04

# A call that succeeds with a value of these sorts puts it to use, or frees it if it was in use.
RESOURCES = ("PageNumber", "SlotNumber")
ADDRESSES_IN_PAGES = ("DomainAddress", "EntryPoint")

Situation = tuple[int, tuple[int, ...]]  # a call's number, and the domain's phase and kind if any
Resource = tuple[str, int]


@dataclass
class Lessons:
    """What holds in every trace, and is kept from one to the next."""

    factors: dict[Situation, float] = field(default_factory=dict)
    balance: Counter[Situation] = field(default_factory=Counter)  # successes less refusals

    # By a call's number and a sort: whether it has succeeded with values in use, and with others.
    needs: defaultdict[tuple[int, str], set[bool]] = field(default_factory=lambda: defaultdict(set))


class Experience:
    """Follows one trace."""

    def __init__(self, target: Target, lessons: Lessons) -> None:
        self._target = target
        self._interface = target.interface
        self._lessons = lessons
        self._conditions: dict[int, tuple[int, ...]] = {}
        self._patience: defaultdict[int, dict[int, float]] = defaultdict(dict)
        self._in_use: defaultdict[int, set[Resource]] = defaultdict(set)

    def promise(self, hypercall: Hypercall, domain: int) -> float:
        factor = self._lessons.factors.get((hypercall.number, self._conditions.get(domain, ())), 1)
        for _, sort in hypercall.parameters:
            if self._lessons.needs.get((hypercall.number, sort)) == {True} and not any(
                used == sort for used, _ in self._in_use[domain]
            ):
                factor *= LACKS_RESOURCE
        return factor * self._patience[domain].get(hypercall.number, 1)

    def in_use(self, domain: int, sort: str, values: list[int], wanted: bool = True) -> list[int]:
        """The values that are in use, or are not. All of them if there is no such value."""
        used = self._in_use[domain]
        return [
            value for value in values if (self._resource(sort, value) in used) == wanted
        ] or values

    def suitable(
        self, hypercall: Hypercall, domain: int, sort: str, values: list[int]
    ) -> list[int]:
        if sort in RESOURCES:
            wanted = self._lessons.needs[hypercall.number, sort] != {False}
            return self.in_use(domain, sort, values, wanted)
        if sort in ("FrameNumber", "OsAddress"):
            unit = 1 if sort == "FrameNumber" else self._interface["frame_size"]
            return [value for value in values if value // unit not in self._target.given] or values
        return self.in_use(domain, sort, values) if sort in ADDRESSES_IN_PAGES else values

    def learn(self, hypercall: Hypercall, domain: int, arguments: list[int], status: int) -> None:
        situation = (hypercall.number, self._conditions.get(domain, ()))
        if status == self._interface["ok"]:
            self._lessons.balance[situation] += 1
            self._conditions = self._target.model.conditions()
            self._lessons.factors[situation] = self._factor(situation, domain)
            self._patience[domain].clear()
            self._note_resources(hypercall, domain, arguments)
            return
        self._lessons.balance[situation] -= 1
        if status in (self._interface["error_wrong_state"], self._interface["error_wrong_kind"]):
            self._lessons.factors.setdefault(situation, OUT_OF_TURN)
        patience = self._patience[domain]
        patience[situation[0]] = max(LEAST_PATIENCE, patience.get(situation[0], 1) * FRUITLESS)

    def _factor(self, situation: Situation, domain: int) -> float:
        before, after = situation[1], self._conditions.get(domain, ())
        if not before or not after:
            return ADVANCES if before else 1
        if before == after:
            return EASY if self._lessons.balance[situation] > 0 else 1
        is_next = after[0] == before[0] + 1 and before[0] != self._interface["phase_running"]
        return ADVANCES if is_next else CUTS_SHORT

    def _resource(self, sort: str, value: int) -> Resource:
        if sort in ADDRESSES_IN_PAGES:
            return "PageNumber", value // self._interface["frame_size"]
        return sort, value

    def _note_resources(self, hypercall: Hypercall, domain: int, arguments: list[int]) -> None:
        in_use = self._in_use[domain]
        for (_, sort), value in zip(hypercall.parameters, arguments, strict=True):
            if sort in RESOURCES:
                self._lessons.needs[hypercall.number, sort].add((sort, value) in in_use)
                in_use ^= {(sort, value)}
        if domain not in self._conditions:
            in_use.clear()

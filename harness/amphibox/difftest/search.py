"""Looks for a disagreement, and makes the one that it finds small."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from random import Random

from hypothesis import HealthCheck, Phase, find, settings
from hypothesis.errors import NoSuchExample
from hypothesis.strategies import SearchStrategy

from amphibox.difftest.calls import Abilities, carry_out
from amphibox.difftest.experience import Lessons
from amphibox.difftest.model import TraceError
from amphibox.difftest.plans import Plan
from amphibox.difftest.target import DisagreementError, Tally, Target

# After ten, Hypothesis mostly varies earlier plans, whose bursts would repeat the same calls.
PLANS_IN_A_ROUND = 10


def replay(target: Target, trace: Sequence[str]) -> None:
    target.start()
    for number, line in enumerate(trace, start=1):
        try:
            target.replay(line)
        except TraceError as error:
            raise TraceError(f"{number}: {error}") from None
    target.finish()


class Search:
    def __init__(
        self, new_target: Callable[[], Target], abilities: Abilities, shrink_seconds: float
    ) -> None:
        self.tally: Tally = Counter()
        self._new_target = new_target
        self._abilities = abilities
        self._stage_seconds = shrink_seconds / 2
        self._lessons = Lessons()
        self._tried: set[Plan] = set()
        self._failures: dict[Plan, DisagreementError] = {}
        self._deadline = float("inf")

    def run(
        self, plans: SearchStrategy[Plan], seed: int, is_enough: Callable[[], bool]
    ) -> DisagreementError | None:
        """Hypothesis shrinks the plan of a failure, and then lines are dropped from its trace."""

        def fails(plan: Plan) -> bool:
            is_over = time.monotonic() >= self._deadline if self._failures else is_enough()
            if plan not in self._tried and not is_over:
                self._tried.add(plan)
                self._attempt(plan)
            return plan in self._failures

        random = Random(seed)
        options = settings(
            max_examples=PLANS_IN_A_ROUND,
            database=None,
            deadline=None,
            phases=[Phase.generate, Phase.shrink] if self._stage_seconds else [Phase.generate],
            suppress_health_check=list(HealthCheck),
        )
        while not is_enough():
            with suppress(NoSuchExample):
                find(plans, fails, settings=options, random=random)
                shortest = min(self._failures.values(), key=lambda failure: len(failure.trace))
                return self._reduce(shortest)
        return None

    def _attempt(self, plan: Plan) -> None:
        with self._new_target() as target:
            try:
                carry_out(plan, target, self._abilities, self._lessons)
            except DisagreementError as failure:
                self._failures[plan] = failure
                self._deadline = min(self._deadline, time.monotonic() + self._stage_seconds)
            self.tally += target.tally
            self.tally["traces"] += 1

    def _reduce(self, failure: DisagreementError) -> DisagreementError:
        """Drops ever smaller runs of lines, as long as what is left still fails."""
        deadline = time.monotonic() + self._stage_seconds
        size = len(failure.trace)
        progressed = True
        while (size > 1 or progressed) and time.monotonic() < deadline:
            size = (size + 1) // 2
            progressed = False
            end = len(failure.trace) - 1
            while end > 0 and time.monotonic() < deadline:
                start = max(0, end - size)
                shorter = self._replay(failure.trace[:start] + failure.trace[end:])
                if shorter is not None and len(shorter.trace) < len(failure.trace):
                    failure, progressed = shorter, True
                end = min(start, len(failure.trace) - 1)
        return failure

    def _replay(self, trace: list[str]) -> DisagreementError | None:
        with self._new_target() as target, suppress(TraceError):
            try:
                replay(target, trace)
            except DisagreementError as failure:
                return failure
        return None

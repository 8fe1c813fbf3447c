"""Looks for a disagreement, and makes the one that it finds small."""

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


class _EnoughError(BaseException):
    """Ends Hypothesis's search, which would take an Exception for a failure."""


class Search:
    def __init__(
        self, new_target: Callable[[], Target], abilities: Abilities, shrink_runs: int
    ) -> None:
        self.tally: Tally = Counter()
        self._new_target = new_target
        self._abilities = abilities
        self._lessons = Lessons()
        self._tried: set[Plan] = set()
        self._failures: dict[Plan, DisagreementError] = {}
        self._plan_runs = shrink_runs // 4
        self._trace_runs = shrink_runs - self._plan_runs

    def run(
        self, plans: SearchStrategy[Plan], seed: int, is_enough: Callable[[], bool]
    ) -> DisagreementError | None:
        """Hypothesis shrinks the plan of a failure, and then lines are dropped from its trace."""

        def fails(plan: Plan) -> bool:
            if plan not in self._tried:
                self._plan_runs -= bool(self._failures)
                if self._plan_runs < 0 or (not self._failures and is_enough()):
                    raise _EnoughError
                self._attempt(plan)
            return plan in self._failures

        random = Random(seed)
        options = settings(
            max_examples=PLANS_IN_A_ROUND,
            database=None,
            deadline=None,
            phases=[Phase.generate, Phase.shrink],
            suppress_health_check=list(HealthCheck),
        )
        while not self._failures and not is_enough():
            with suppress(NoSuchExample, _EnoughError):
                find(plans, fails, settings=options, random=random)
        if not self._failures:
            return None
        return self._reduce(min(self._failures.values(), key=lambda failure: len(failure.trace)))

    def _attempt(self, plan: Plan) -> None:
        self._tried.add(plan)
        with self._new_target() as target:
            try:
                carry_out(plan, target, self._abilities, self._lessons)
            except DisagreementError as failure:
                self._failures[plan] = failure
            self.tally += target.tally
            self.tally["traces"] += 1

    def _reduce(self, failure: DisagreementError) -> DisagreementError:
        """Drops ever shorter stretches of lines, as long as what is left still fails."""
        size = len(failure.trace)
        progressed = True
        while size > 1 or progressed:
            size = (size + 1) // 2
            progressed = False
            end = len(failure.trace) - 1
            while end > 0 and self._trace_runs > 0:
                start = max(0, end - size)
                shorter = self._replay(failure.trace[:start] + failure.trace[end:])
                if shorter is not None and len(shorter.trace) < len(failure.trace):
                    failure, progressed = shorter, True
                end = min(start, len(failure.trace) - 1)
        return failure

    def _replay(self, trace: list[str]) -> DisagreementError | None:
        self._trace_runs -= 1
        with self._new_target() as target, suppress(TraceError):
            try:
                replay(target, trace)
            except DisagreementError as failure:
                return failure
        return None

"""The generated C as a program on this machine, under ASan and UBSan."""

import io
import os
import subprocess
from pathlib import Path

from amphibox.difftest.coverage import Coverage
from amphibox.difftest.model import Answer
from amphibox.difftest.target import DisagreementError, Target, contrast_arrays

PROGRAM = "difftest/sanitized"
TIME_LIMIT = 120
ARRAYS = ("tables", "owners")
QUESTIONS = ("call", "region", "boot", *ARRAYS)

# The monitor allocates nothing, and the leak checker fails where ptrace is forbidden.
SANITIZER_OPTIONS = {"ASAN_OPTIONS": "detect_leaks=0", "UBSAN_OPTIONS": "halt_on_error=1"}


class Host(Target):
    """Collects the model's answers, and then has the program answer all questions at once."""

    def __init__(self, build: Path, coverage: Coverage | None = None) -> None:
        super().__init__(build)
        self._coverage = coverage
        self._answers: list[tuple[int, Answer]] = []  # each with the trace's length so far

    def perform(self, line: str) -> Answer:
        answer = self.ask(line)
        if answer.verb in QUESTIONS:
            self._answers.append((len(self.trace), answer))
        return answer

    def finish(self) -> None:
        questions = b"".join(answer.question + b"\n" for _, answer in self._answers)
        try:
            result = subprocess.run(
                [self.build / PROGRAM],
                input=questions,
                capture_output=True,
                env=os.environ | SANITIZER_OPTIONS,
                timeout=TIME_LIMIT,
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise DisagreementError(f"the C code ran for {TIME_LIMIT} s", self.trace) from None
        crash = f"the C code ended with status {result.returncode}\n"
        crash += result.stderr.decode(errors="replace")
        output = io.BytesIO(result.stdout)
        for length, answer in self._answers:
            cause = self._compare(answer, output, crash)
            if cause is not None:
                raise DisagreementError(cause, self.trace[:length])
        if result.returncode != 0:
            raise DisagreementError(crash, self.trace)
        if self._coverage is not None:
            self._coverage.record(questions)

    def _compare(self, answer: Answer, output: io.BytesIO, crash: str) -> str | None:
        if answer.verb in ARRAYS:
            expected = answer.expanded()
            found = output.read(len(expected))
            self.tally[f"arrays of {answer.verb}"] += 1
            return None if found == expected else contrast_arrays(answer.verb, expected, found)
        found = output.readline()
        if found == answer.reply:
            return None
        if not found.endswith(b"\n"):
            return crash
        outcome = self.interface.outcome
        return self.contrast(outcome(answer.words()), outcome(list(map(int, found.split()))))

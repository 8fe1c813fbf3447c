"""All that a benchmark has measured, and how that is stored."""

import json
import math
from dataclasses import dataclass, field

from amphibox.bench.catalogue import Boot, Place, Trial
from amphibox.bench.samples import Sample
from amphibox.errors import AmphiboxError, quoted

VERSION = 1


@dataclass
class Results:
    machine: str  # host, amd or intel
    is_counting: bool
    has_x2apic: bool | None = None  # under the hypervisor
    samples: dict[Trial, list[Sample]] = field(default_factory=dict)
    absent: dict[Trial, str] = field(default_factory=dict)  # with the reason

    @property
    def unit(self) -> str:
        return "instructions" if self.is_counting else "cycles"

    def encode(self) -> dict[str, object]:
        return {
            "version": VERSION,
            "machine": self.machine,
            "unit": self.unit,
            "x2apic": self.has_x2apic,
            "samples": {
                str(trial): [sample._asdict() for sample in samples]
                for trial, samples in self.samples.items()
            },
            "absent": {str(trial): reason for trial, reason in self.absent.items()},
        }

    def adopt_bare(self, path: str) -> None:
        """Takes what an earlier run measured without the hypervisor."""
        with open(path, "rb") as file:
            content = file.read()
        try:
            earlier = json.loads(content)
            origin = (earlier["version"], earlier["machine"], earlier["unit"])
            samples = {
                _trial(name): [_sample(**fields) for fields in listed]
                for name, listed in earlier["samples"].items()
            }
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            raise AmphiboxError(f"{quoted(path)} is not a file of `bench --json`") from None
        if origin != (VERSION, self.machine, self.unit):
            raise AmphiboxError(f"{quoted(path)} does not have {self.unit} on {self.machine}")
        for trial, listed in samples.items():
            if trial.boot == Boot.BARE and listed:
                self.samples[trial] = listed


def _trial(name: str) -> Trial:
    boot, place, workload = name.split("/")
    return Trial(Boot(boot), Place(place), workload)


def _sample(ticks: float, nanoseconds: float, idle: float, **_exits: object) -> Sample:
    """Bare Linux has no exits."""
    if not (0 < ticks < math.inf and 0 <= nanoseconds < math.inf and 0 <= idle < math.inf):
        raise ValueError
    return Sample(ticks, nanoseconds, idle)

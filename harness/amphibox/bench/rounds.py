"""Runs the trials of one machine, in turn and round after round."""

from collections.abc import Sequence
from contextlib import ExitStack

from amphibox import progress
from amphibox.bench import samples, vault
from amphibox.bench.catalogue import COUNTS, GVISOR_COUNTS, Place, Trial
from amphibox.bench.places import Places
from amphibox.bench.results import Results
from amphibox.bench.samples import Job, Sample, Switches
from amphibox.bench.sites import Site
from amphibox.errors import AmphiboxError, MachineError


class Rounds:
    def __init__(self, site: Site, trials: Sequence[Trial], results: Results, scale: float) -> None:
        self._site = site
        self._places = Places(site, trials[0].boot)
        self._trials = trials
        self._results = results
        self._scale = scale
        self._empty_runs: dict[Trial, Switches] = {}

    def run(self, count: int) -> None:
        alone = [trial for trial in self._trials if trial.place not in (Place.VM, Place.GVISOR)]
        with ExitStack() as stack:
            for trial in self._in(Place.SECURE):
                with progress.step("releasing a secure folder"):
                    stack.enter_context(vault.released(self._places, trial.workload))
            for number in range(1, count + 1):
                for trial in alone:
                    with progress.step(f"round {number}: {trial}"):
                        self._keep([trial], [self._measure(trial)])
        if jailed := self._in(Place.VM) * count:
            with progress.step("running a virtual machine"):
                jobs = [self._job(trial) for trial in jailed]
                self._keep(
                    jailed, self._require(jailed[0], self._places.virtual_machine(jobs), jobs)
                )
        for number in range(1, count + 1):
            with progress.step(f"round {number}: gVisor"):
                self._try_gvisor()

    def _in(self, place: Place) -> list[Trial]:
        return [trial for trial in self._trials if trial.place == place]

    def _job(self, trial: Trial) -> Job:
        counts = GVISOR_COUNTS if trial.place == Place.GVISOR else COUNTS
        return Job(trial.workload, max(1, round(counts[trial.workload] * self._scale)))

    def _keep(self, trials: Sequence[Trial], measured: Sequence[Sample]) -> None:
        for trial, sample in zip(trials, measured, strict=False):
            self._results.samples.setdefault(trial, []).append(sample)

    def _attempt(self, command: Sequence[str], jobs: Sequence[Job]) -> tuple[list[Sample], str]:
        """Also gives the complaint, if it failed."""
        outcome = self._site.run(self._places.observed(command, jobs))
        measured = samples.parse(outcome, jobs, is_counting=self._site.is_counting)
        is_whole = outcome.status == 0 and len(measured) == len(jobs)
        return measured, "" if is_whole else outcome.complaint

    def _require(self, trial: Trial, command: Sequence[str], jobs: Sequence[Job]) -> list[Sample]:
        try:
            measured, complaint = self._attempt(command, jobs)
        except AmphiboxError as error:
            raise type(error)(f"{trial}: {error}") from None
        if complaint:
            raise AmphiboxError(f"{trial} failed with {complaint}")
        return measured

    def _once(self, trial: Trial, job: Job) -> Sample:
        places = self._places
        if trial.place == Place.NATIVE:
            command = places.native([job])
        elif trial.place == Place.COMPONENT:
            command = places.component(job)
        else:
            command = places.secure(job) if trial.place == Place.SECURE else places.sandbox(job)
        return self._require(trial, command, [job])[0]

    def _switches(self) -> Switches:
        return Switches.parse(self._site.check("cat", self._places.statistics))

    def _measure(self, trial: Trial) -> Sample:
        job = self._job(trial)
        if trial.place not in (Place.SANDBOX, Place.SECURE):
            return self._once(trial, job)
        if trial not in self._empty_runs:
            self._once(trial, job._replace(operations=0))
            self._empty_runs[trial] = self._switches()
        sample = self._once(trial, job)
        return samples.with_exits(sample, self._switches(), self._empty_runs[trial], job.operations)

    def _try_gvisor(self) -> None:
        """One container runs them all, as it is slow to start. What fails there is absent.

        The server comes first, so that its client is gone before the others begin.
        """
        absent = self._results.absent
        waiting = [trial for trial in self._in(Place.GVISOR) if trial not in absent]
        waiting.sort(key=lambda trial: trial.workload != "tls")
        while waiting:
            jobs = [self._job(trial) for trial in waiting]
            try:
                measured, complaint = self._attempt(self._places.gvisor(jobs), jobs)
            except MachineError:
                raise
            except AmphiboxError as error:
                absent.update(dict.fromkeys(waiting, str(error)))
                return
            if not complaint:
                self._keep(waiting, measured)
                return
            # With no figure at all, it is gVisor that cannot run. With all, the client failed.
            is_total = len(measured) in (0, len(jobs))
            failed = waiting if is_total else [waiting[len(measured)]]
            self._keep(waiting, [] if is_total else measured)
            absent.update(dict.fromkeys(failed, f"runsc gave {complaint}"))
            waiting = [] if is_total else waiting[len(measured) + 1 :]

"""Which machine runs which trials. Only one works at a time."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager

from amphibox import emulator, host, settings
from amphibox.bench import sites, vault
from amphibox.bench.catalogue import Boot, Trial
from amphibox.bench.results import Results
from amphibox.bench.rounds import Rounds
from amphibox.bench.sites import Site
from amphibox.errors import AmphiboxError, tell
from amphibox.machine import DEFAULT_MEMORY, Configuration
from amphibox.options import Options

NEEDS_BARE = (
    "it needs this computer without the hypervisor: there run `amphibox bench --bare --json FILE`, "
    "and here add `--reference FILE`"
)


class Campaign:
    def __init__(self, options: Options) -> None:
        self._options = options
        self._is_here = host.is_chosen(options.machine, "kvm" if options.bare else None)
        self._running = None if self._is_here else sites.running_configuration()
        kind = options.machine
        if self._is_here:
            host.refuse_icount(options.icount)
            kind = "host"
        elif kind == "auto":
            kind = "amd" if options.icount or self._running is None else self._running.kind
        self.results = Results(kind, options.icount)
        if not self._is_here:
            emulator.review(self._configuration(Boot.BARE if options.bare else Boot.HYPERVISOR))
        if options.reference is not None:
            self.results.adopt_bare(options.reference)

    def run(self, trials: Sequence[Trial]) -> None:
        results = self.results
        wanted = [trial for trial in trials if trial not in results.samples]
        for boot in Boot:
            own = [trial for trial in wanted if trial.boot == boot]
            if not own:
                continue
            if (reason := self._obstacle(boot)) is not None:
                results.absent.update(dict.fromkeys(own, reason))
                continue
            with self._site(boot) as site:
                if boot == Boot.HYPERVISOR:
                    flags = site.check("grep", "-m", "1", "^flags", "/proc/cpuinfo")
                    results.has_x2apic = b"x2apic" in flags.split()
                Rounds(site, own, results, self._options.scale).run(self._options.rounds)

    def _obstacle(self, boot: Boot) -> str | None:
        if self._options.bare:
            return None if boot == Boot.BARE else "--bare leaves out the hypervisor"
        if boot == Boot.HYPERVISOR or self.results.machine == "amd":
            return None
        if not self._is_here:
            return f"the intel machine has no {'KVM' if boot == Boot.BARE else 'TPM'}"
        if boot == Boot.BARE:
            return NEEDS_BARE
        try:
            host.require_tpm()
        except AmphiboxError as error:
            return str(error)
        return None

    def _configuration(self, boot: Boot) -> Configuration:
        return Configuration(
            kind=self.results.machine,
            memory=DEFAULT_MEMORY,
            shares=[],
            build=settings.build_identity(),
            cpus=1,
            firmware="uefi" if boot == Boot.MEASURED else "bios",
            tpm=boot == Boot.MEASURED,
            backend="kvm" if boot == Boot.BARE else "hypervisor",
            icount=self._options.icount,
        )

    def _site(self, boot: Boot) -> AbstractContextManager[Site]:
        if self._is_here:
            return sites.Here(tempfile.gettempdir()).occupied()
        wanted = self._configuration(boot)
        present = self._running
        if present is not None and present.backend == wanted.backend and present.tpm >= wanted.tpm:
            if (lack := _explain_lack(present, wanted)) is None:
                return sites.running(present)
            tell(f"the running machine {lack}, so another boots")
        return _boot(wanted)


def _explain_lack(present: Configuration, wanted: Configuration) -> str | None:
    if present.build != wanted.build:
        return "was started from another build"
    if present.kind != wanted.kind:
        return f"was started with --machine {present.kind}"
    if present.icount != wanted.icount:
        return f"was started with{'' if present.icount else 'out'} --icount"
    if any(share.path == sites.GUEST_TEMPORARY for share in present.shares):
        return f"has this computer's {sites.GUEST_TEMPORARY} in place of its own"
    if present.cpus != wanted.cpus:
        return "has several CPUs"
    return None


@contextmanager
def _boot(configuration: Configuration) -> Iterator[Site]:
    with ExitStack() as stack:
        if configuration.tpm:
            stack.enter_context(vault.private_home())
            emulator.review(configuration)
        yield stack.enter_context(sites.booted(configuration))

"""Gets evidence from the sandbox that a run would make."""

from amphibox import evidence_format, host, measuring, programs, tpm_quote
from amphibox.errors import AmphiboxError
from amphibox.evidence_format import Section, section
from amphibox.options import Options


def obtain(options: Options, nonce: bytes) -> bytes:
    """The program does not run, and standard input is left unread."""
    options.tpm = options.tpm or not host.is_chosen(options.machine)
    options.cpus = programs.vcpu_count(options)
    surveyed = programs.survey(options)
    answer = programs.answer(options, surveyed, nonce)
    answer += section(Section.BOOT, tpm_quote.local_boot_description())
    answer += section(Section.INPUTS, measuring.inputs_of(options, surveyed).encode())
    try:
        evidence_format.parse(answer)
    except ValueError as fault:
        raise AmphiboxError(f"the machine's answer is of no use: {fault}") from None
    return answer

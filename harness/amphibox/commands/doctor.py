"""`amphibox doctor`."""

from amphibox import doctor
from amphibox.grammar import Subcommand

COMMAND = Subcommand(
    summary="check that Amphibox can run here",
    details="Names whatever is missing and how to get it. The status is 0 or 125.",
    example="",
    perform=lambda _options: doctor.examine(),
)

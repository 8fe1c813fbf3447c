"""`amphibox down`."""

from amphibox.errors import tell
from amphibox.grammar import Subcommand
from amphibox.options import Options
from amphibox.state import StateFolder


def _perform(_options: Options) -> int:
    if not StateFolder().stop():
        tell("no machine was running")
    return 0


COMMAND = Subcommand(
    summary="stop the machine that `up` started",
    details="Commands still running in it end.",
    example="",
    perform=_perform,
)

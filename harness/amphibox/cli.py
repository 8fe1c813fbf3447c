"""The entry point."""

import os
import sys

from amphibox import commands
from amphibox.errors import (
    STATUS_FAILURE,
    STDERR,
    AmphiboxError,
    Interrupted,
    LauncherError,
    describe,
    raise_on_signals,
    tell,
)


def _fill_standard_descriptors() -> None:
    """A socket that took the place of a closed stream would be sent that stream's data."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= STDERR:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)


def main() -> int:
    try:
        raise_on_signals()
        _fill_standard_descriptors()
        command, options = commands.parse(sys.argv[1:])
        return command.perform(options)
    except (Interrupted, LauncherError) as ending:
        return ending.status
    except (AmphiboxError, OSError) as error:
        tell(describe(error))
        return error.status if isinstance(error, AmphiboxError) else STATUS_FAILURE

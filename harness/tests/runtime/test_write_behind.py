"""Small writes to a granted file, which the runtime holds back and sends together."""

import json

import pytest
from runtime_support import LAUNCHER, OWN_FAILURE, PROGRAMS, RUNTIME

from support import outcome

RUN_SIZE = 3200
LAUNCH = f"{LAUNCHER} --runtime {RUNTIME} --rw ."


def in_new_folder(machine, script, scenario):
    """The script's "$@" is the program with its scenario."""
    return machine.shell(
        f'cd "$(mktemp -d)" || exit; {script}', PROGRAMS / "small_writes", scenario
    )


def on_one_page(machine, script, scenario):
    full = f"mkdir d; mount -t tmpfs -o size=4k none d; (cd d; {script}); s=$?; umount d; exit $s"
    return in_new_folder(machine, full, scenario)


@pytest.mark.parametrize("scenario", ["seen_at_once", "followed"])
def test_every_other_way_to_the_file_sees_them(machine, scenario):
    result = in_new_folder(machine, f'"$@" && {LAUNCH} -- "$@"; rm file', scenario)
    assert outcome(result) == (0, b"passed\n" * 2, b"")


def test_they_cross_together(machine):
    result = in_new_folder(machine, f'{LAUNCH} --stats /dev/stderr -- "$@"; wc -c < file', "many")
    assert result.stdout.split() == [b"passed", b"%d" % (100 * RUN_SIZE)]
    assert json.loads(result.stderr)["exits"]["request"] < 1000


@pytest.mark.parametrize(("scenario", "status"), [("exits", 0), ("crashes", 132)])
def test_they_reach_the_file_however_the_program_ends(machine, scenario, status):
    result = in_new_folder(machine, f'{LAUNCH} -- "$@"; echo $?; wc -c < file', scenario)
    assert result.stdout.split() == [b"%d" % status, b"%d" % RUN_SIZE]


def test_they_reach_the_file_while_the_program_only_computes(machine):
    wait = f"until [ $(wc -c < file) = {RUN_SIZE} ]; do sleep 0.1; done"
    result = in_new_folder(machine, f': > file; {LAUNCH} -- "$@" & {wait}; kill $!', "computes")
    assert result.returncode == 0, result.stderr


def test_a_late_error_comes_with_a_write_a_sync_or_the_close(machine):
    result = on_one_page(machine, f'"$@" && {LAUNCH} -- "$@"', "told_of_no_space")
    assert outcome(result) == (0, b"passed\n" * 2, b"")


def test_an_error_that_the_program_never_asked_for_is_reported(machine):
    result = on_one_page(machine, f'{LAUNCH} -- "$@"', "never_asks")
    message = b"amphibox: the program's last writes to a granted file were lost: No space left"
    assert (result.returncode, result.stderr[: len(message)]) == (OWN_FAILURE, message)

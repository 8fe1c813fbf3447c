"""What the runtime holds back and sends together: small writes, and closes after reading."""

import json
import signal

import pytest
from runtime_support import LAUNCHER, OWN_FAILURE, PROGRAMS, RUNTIME

from support import outcome

RECORD_SIZE = 32
RUN_SIZE = 100 * RECORD_SIZE
LAUNCH = f"{LAUNCHER} --runtime {RUNTIME} --rw ."


def in_new_folder(machine, script, scenario, program="small_writes"):
    """The script's "$@" is the program with its scenario."""
    return machine.shell(f'cd "$(mktemp -d)" || exit; {script}', PROGRAMS / program, scenario)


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


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_they_reach_the_file_when_a_signal_from_linux_ends_the_program(machine, number):
    """The file has a record for each write that the program made."""
    wait = f"until [ $(wc -c < file) -gt {RUN_SIZE} ]; do sleep 0.1; done"
    start = f': > file; {LAUNCH} --count-calls --stats /dev/fd/3 -- "$@" 3>&1 & {wait}'
    script = f"{start}; kill -{number} $!; wait $! 2> /dev/null; echo $? $(wc -c < file) >&2"
    result = in_new_folder(machine, f"{script}; rm file", "never_ends")
    made = json.loads(result.stdout)["calls"]["made"]["write"] - 1  # the first is empty
    assert result.stderr.split() == [b"%d" % (128 + number), b"%d" % (made * RECORD_SIZE)]


def test_a_late_error_comes_with_a_write_a_sync_or_the_close(machine):
    result = on_one_page(machine, f'"$@" && {LAUNCH} -- "$@"', "told_of_no_space")
    assert outcome(result) == (0, b"passed\n" * 2, b"")


def test_an_error_that_the_program_never_asked_for_is_reported(machine):
    result = on_one_page(machine, f'{LAUNCH} -- "$@"', "never_asks")
    message = b"amphibox: the program's last writes to a granted file were lost: No space left"
    assert (result.returncode, result.stderr[: len(message)]) == (OWN_FAILURE, message)


def test_a_close_shares_the_switch_of_the_next_call(machine):
    script = f'{LAUNCH} --stats /dev/stderr -- "$@"'
    stats = json.loads(in_new_folder(machine, script, "one_by_one", "late_closes").stderr)
    calls = stats["calls"]
    assert calls["forwarded"]["close"] > 200
    assert sum(calls["forwarded"].values()) + calls["services"] - stats["exits"]["request"] > 150


def test_a_handle_is_closed_before_it_is_used_again(machine):
    result = in_new_folder(machine, f'"$@" && {LAUNCH} -- "$@"', "many_at_once", "late_closes")
    assert outcome(result) == (0, b"passed\n" * 2, b"")


def test_a_close_reaches_linux_while_the_program_only_computes(machine):
    wait = "until [ -e opened ] && ! ls -l /proc/$!/fd | grep -q /file$; do sleep 0.1; done"
    script = f': > file; {LAUNCH} -- "$@" & {wait}; kill $!'
    result = in_new_folder(machine, script, "computes", "late_closes")
    assert result.returncode == 0, result.stderr

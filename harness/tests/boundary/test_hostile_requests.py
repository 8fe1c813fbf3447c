"""The launcher against a runtime that sends whatever it likes, for every form."""

import errno
import os
from dataclasses import replace
from pathlib import Path

import lies
import pytest
from compiled import marshal
from hostile import STANDARD_OUTPUT, Runtime, assert_stops, launch, request, results
from launching import command, permits, run_each, some_of
from messages import (
    HANDLE_LIMIT,
    PROGRAMS,
    RIGHT_CHANGE,
    RIGHT_READ,
    RIGHT_WRITE,
    forms,
)
from runtime_support import snapshot

from samples import FIRST_HANDLE, NEW_HANDLE, Sample
from support import BUSYBOX

QUICK_COUNT = 8
COUNTS = [QUICK_COUNT, pytest.param(None, marks=pytest.mark.slow)]

REMOVALS = ("unlinkat", "renameat2")


def guarded(tree):
    return [snapshot(tree / name, with_times=True) for name in ("closed", "rwx", "rw/inner/ro")]


def samples_in(folder):
    return [Sample(form, folder) for form in forms().values()]


@pytest.mark.parametrize("count", COUNTS)
def test_what_the_model_refuses_stops_the_sandbox(machine, tree, model, count):
    cases = [
        (sample, name, wrong)
        for sample in samples_in(tree / "rw")
        for name, wrong in lies.requests(marshal(sample.call))
        if not model.allows(wrong)
    ]
    assert {sample.call.form.label for sample, _, _ in cases} == forms().keys()
    chosen = some_of(cases, count)
    runtimes = {
        f"{wrong.form.label}: {name}": Runtime([*map(marshal, sample.before), wrong])
        for sample, name, wrong in chosen
    }
    assert_stops(machine, tree, runtimes, options=permits(sample for sample, _, _ in chosen))


def test_control_each_form_is_served_as_it_stands(machine, tree):
    samples = [sample for sample in samples_in(tree / "rw") if not sample.call.form.is_service]
    before = snapshot(tree)
    requests = [marshal(call) for sample in samples for call in sample.calls]
    assert max(results(machine, tree, requests, options=permits(samples))) > 0
    assert snapshot(tree) != before


def test_a_request_that_no_form_explains_stops_the_sandbox(machine, tree):
    opening = request("openat", None, "file", 0, folder=tree / "rw")
    unknown = replace(opening.form, number=len(forms()))
    cases = {
        "unknown form": replace(opening, form=unknown),
        "handle in use": replace(opening, new_handle=STANDARD_OUTPUT),
        "handle past the limit": replace(opening, new_handle=HANDLE_LIMIT),
        "no room for a reply": replace(opening, capacity=-1),
    }
    assert_stops(machine, tree, {name: Runtime([one]) for name, one in cases.items()})


def aimed(tree, path, only_changes=False):
    """Each form's sample, with each of its paths in turn replaced."""
    return [
        marshal(Sample(form, tree / "rw", {position: path}).call)
        for form in forms().values()
        for position in form.positions("PathName")
        if form.arguments[position].needs == RIGHT_CHANGE or not only_changes
    ]


def one_by_one(requests):
    """Each request, and then one that frees the handle which it may have made."""
    return [step for one in requests for step in (one, request("close", NEW_HANDLE))]


@pytest.mark.parametrize("count", [3, pytest.param(None, marks=pytest.mark.slow)])
def test_a_path_that_is_not_canonical_stops_the_sandbox(machine, tree, count):
    spellings = ("../closed/file", "inner//ro/file", "inner/./ro/file", "inner/ro/")
    requests = [one for path in spellings for one in aimed(tree, path)]
    requests += [replace(one, payload=b"x" + one.payload[1:]) for one in aimed(tree, "file")[:1]]
    chosen = some_of(requests, count)
    assert_stops(machine, tree, {repr(one): Runtime([one]) for one in chosen})


def test_no_path_leaves_its_grant(machine, tree):
    refused = [
        (errno.ENOENT, aimed(tree, f"{tree}/closed/file")),
        (errno.ENOENT, aimed(tree, f"{tree}/rwx/file")),
        (errno.ELOOP, aimed(tree, "up/closed/file")),
        (errno.ELOOP, aimed(tree, "to-ro/file")),
    ]
    for name in ("file", "new"):
        changes = aimed(tree, f"inner/ro/{name}", only_changes=True)
        refused.append((errno.EROFS, [one for one in changes if one.form.label != "faccessat2"]))
    for name in ("inner", str(tree / "rw")):
        moves = [request("renameat2", None, name, None, "moved", folder=tree / "rw")]
        moves += [request("renameat2", None, "folder", None, name, 0, folder=tree / "rw")]
        refused.append((errno.EBUSY, moves))
    expected = [(one, -error) for error, requests in refused for one in requests]
    before = snapshot(tree, with_times=True)
    found = results(machine, tree, [one for one, _ in expected])
    assert list(zip((one for one, _ in expected), found, strict=True)) == expected
    assert snapshot(tree, with_times=True) == before


def test_a_link_that_the_sandbox_makes_and_renames_is_never_followed(machine, tree):
    """Landlock would allow all of these, as the target is within a grant for writing."""
    folder = tree / "rw"
    requests = []
    for index, one in enumerate(aimed(tree, "made")):
        requests += [
            request("symlinkat", "inner/ro/file", None, f"draft{index}", folder=folder),
            request("renameat2", None, f"draft{index}", None, "made", 0, folder=folder),
            one,
            request("close", NEW_HANDLE),
        ]
    requests.append(request("openat", None, "to-file", os.O_RDWR | os.O_TRUNC, folder=folder))
    before = guarded(tree)
    found = results(machine, tree, requests)
    assert set(found[0:-1:4]) == set(found[1:-1:4]) == {0}
    assert (found[-1], guarded(tree)) == (-errno.ELOOP, before)


def test_a_handle_has_only_its_own_rights(machine, tree):
    launchers_descriptor = 4
    held = {
        launchers_descriptor: 0,
        NEW_HANDLE: RIGHT_READ,
        STANDARD_OUTPUT: RIGHT_READ | RIGHT_WRITE,
    }
    requests = [request("openat", None, "inner/ro/file", 0, folder=tree / "rw")]
    for form in forms().values():
        for position, argument in enumerate(form.arguments):
            if argument.kind != "Descriptor":
                continue
            for handle in (handle for handle in held if not argument.needs & held[handle]):
                call = Sample(form, tree / "rw", {position: handle}).call
                requests.append(marshal(call))
    before = snapshot(tree, with_times=True)
    found = results(machine, tree, requests)
    assert set(found[1:]) <= {-errno.EBADF, -errno.EROFS, -errno.ENOTSOCK}
    assert (found[0], snapshot(tree, with_times=True)) == (0, before)


def test_a_handle_cannot_be_closed_under_a_worker(machine, tree):
    """Two handles lock one file, so that the second lock waits in its worker."""
    holder, waiter = FIRST_HANDLE, FIRST_HANDLE + 1
    opening = request("openat", None, "file", 0, folder=Path("/dev/shm/locks"))
    start = [replace(opening, new_handle=holder), replace(opening, new_handle=waiter)]
    start += [request("flock", holder), request("flock", waiter)]
    options = {
        "options": ("--rw", "/dev/shm/locks"),
        "before": "mkdir -p /dev/shm/locks && touch /dev/shm/locks/file && ",
    }
    slots = {len(start) - 1: 1}
    assert_stops(
        machine, tree, {"close": Runtime([*start, request("close", waiter)], slots)}, **options
    )

    control = Runtime([*start, request("close", holder)], slots)
    [(status, output, _)] = launch(machine, tree, [control], **options)
    assert (status, control.results(output)[-1]) == (0, 0)


# Only Linux's own file systems can exchange two names. The tree is copied there, and back.
RACE = """
rm -rf /dev/shm/race && cp -a tree /dev/shm/race && cd /dev/shm/race &&
describe() { find rw/inner/ro -exec stat -c '%n %f %h %s %Y' {} +; } && before=$(describe) &&
"$@" > /dev/null && if [ "$(describe)" = "$before" ]; then echo kept; else echo changed; fi
"""


@pytest.mark.parametrize(
    ("swapped", "link"),
    [("swapped", "to-ro"), pytest.param("swapped/file", "swapped/to-file", marks=pytest.mark.slow)],
)
def test_a_link_that_comes_after_the_check_is_not_followed(machine, tree, swapped, link):
    inside = Path("/dev/shm/race")
    (tree / "rw/swapped/to-file").symlink_to("../inner/ro/file")
    keeps_name = [one for one in aimed(inside, "swapped/file") if one.form.label not in REMOVALS]
    (tree.parent / "race.bin").write_bytes(bytes(Runtime(one_by_one(keeps_name))))
    settings = (f"SWAPPED=rw/{swapped}", f"TARGET=rw/{link}")
    grants = ("--rw", "rw", "--ro", "rw/inner/ro")
    launcher = (PROGRAMS / "faulty_launcher", "--runtime", tree.parent / "race.bin", *grants)
    commands = [
        command("sh", "-c", RACE, "sh", "env", *settings, *control, *launcher, "--", BUSYBOX)
        for control in ((), ("BY_NAME=1",))
    ]
    assert run_each(machine, tree.parent, commands) == [(0, b"kept\n", b""), (0, b"changed\n", b"")]

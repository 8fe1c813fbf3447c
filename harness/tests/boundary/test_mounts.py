"""A grant does not give away Linux's own file systems. All mounts are in the emulated machine."""

import os
from errno import EACCES, ENOENT, EROFS

from hostile import request, results

from samples import NEW_HANDLE

FOLDER = "/dev/shm/mounts"
SETTING = "sys/kernel/domainname"
ATTRIBUTE = "bus/pci/drivers_autoprobe"

# The launcher becomes the first process of a namespace, so its folder in a new procfs is `1`.
# `2` is another process, which ends with it.
MOUNT = f"""
    sleep 1000 &
    mkdir -p {FOLDER} && mount -t tmpfs none {FOLDER} && cd {FOLDER} &&
    mkdir proc sys plain && touch single &&
    mount -t proc none proc && mount -t sysfs none sys && mount -t tmpfs none plain &&
    mount --bind proc/{SETTING} single && touch plain/file && exec "$@"
"""
LAUNCHER = ("unshare", "-m", "-p", "-f", "sh", "-c", MOUNT, "sh", "amphibox-launcher")


def check(machine, tree, options, cases):
    """Each case is a path, the flags to open it with, and the error. Nothing is written."""
    requests = []
    for path, flags, _ in cases:
        requests += [
            request("openat", None, f"{FOLDER}/{path}", flags),
            request("close", NEW_HANDLE),
        ]
    found = results(machine, tree, requests, options=options, launcher=LAUNCHER)[::2]
    assert [(*case[:2], -result) for case, result in zip(cases, found, strict=True)] == cases


def test_mounts_beneath_a_grant_give_no_control(machine, tree):
    cases = [
        ("proc/1/mem", os.O_RDWR, EACCES),
        ("proc/1/environ", os.O_RDONLY, EACCES),
        (f"proc/{SETTING}", os.O_WRONLY, EACCES),
        ("single", os.O_WRONLY, EACCES),
        (f"sys/{ATTRIBUTE}", os.O_WRONLY, EROFS),
        # The controls.
        (f"sys/{ATTRIBUTE}", os.O_RDONLY, 0),
        ("plain/file", os.O_RDWR, 0),
    ]
    check(machine, tree, ("--rw", FOLDER), cases)


def test_a_grant_of_proc_leaves_out_the_launcher(machine, tree):
    cases = [
        ("proc/1/mem", os.O_RDONLY, ENOENT),
        ("proc/1/task/1/environ", os.O_RDONLY, ENOENT),
        ("proc/2/mem", os.O_RDONLY, EACCES),
        ("proc/2/environ", os.O_RDONLY, EACCES),
        # The controls.
        ("proc/2/stat", os.O_RDONLY, 0),
        (f"proc/{SETTING}", os.O_RDONLY, 0),
    ]
    check(machine, tree, ("--ro", f"{FOLDER}/proc"), cases)


def test_control_a_grant_gives_what_it_names(machine, tree):
    cases = [("proc/1/environ", os.O_RDONLY, 0), (f"sys/{ATTRIBUTE}", os.O_WRONLY, 0)]
    check(machine, tree, ("--ro", f"{FOLDER}/proc/1", "--rw", f"{FOLDER}/sys"), cases)

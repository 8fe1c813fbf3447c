"""Libraries that the user wrote serve paths, sockets and standard streams, inside the sandbox."""

import json
import shutil

import pytest
from runtime_support import OWN_FAILURE, PROGRAMS

import secret_scan
from support import BUILD, BUSYBOX, REPOSITORY, execute, outcome

EXAMPLE = REPOSITORY / "examples/handler"
COUNTER, SHOUTER = (BUILD / f"tests/handlers/{name}.so" for name in ("counter", "shouter"))
NAMES = ("shared", "facts", "refuse", "slow", "stuck", "crash", "exit", "lie")
SHOUTED = [("path", f"/shout/{name}", SHOUTER) for name in NAMES]


def policy(folder, *routes):
    """Each route is a kind of resource, its name and a library."""
    path = folder / "policy.toml"
    path.write_text(
        "".join(
            f'[[route]]\n{kind} = "{name}"\nto = "handler"\nlibrary = {json.dumps(str(library))}\n'
            for kind, name, library in routes
        )
    )
    return "--policy", path


def compiled(folder, source):
    library = folder / "a handler: $1.so"
    result = execute("cc", "-shared", "-fPIC", "-xc", "-", "-o", library, input=source.encode())
    assert result.returncode == 0, result.stderr
    return library


def test_the_example(machine, scratch):
    shutil.copy(EXAMPLE / "policy.toml", scratch)
    shutil.copy(COUNTER, scratch)
    script = "cat /run/counter /run/counter; echo 41 > /run/counter; (head -n 1 < /run/counter)"
    result = machine.run("--policy", "policy.toml", "--", BUSYBOX, "sh", "-c", script, cwd=scratch)
    assert outcome(result) == (0, b"1\n2\n41\n", b"")


def test_files_and_sockets_of_a_static_program_and_its_children(machine, scratch):
    sockets = [("unix", "/shout/socket"), ("tcp", "127.0.0.1:7"), ("tcp", "127.0.0.1:9")]
    routes = [("path", "/run/counter", COUNTER), *SHOUTED, *((*one, SHOUTER) for one in sockets)]
    options = (*policy(scratch, *routes), "--env", "SETTING=chosen")
    result = machine.run(*options, "--", PROGRAMS / "handled", "everything")
    assert outcome(result) == (0, b"passed\n", b"")


def test_streams_are_served_and_closed_before_the_sandbox_ends(machine, scratch):
    options = policy(scratch, ("stream", "stdin", SHOUTER), ("stream", "stdout", SHOUTER))
    result = machine.run(*options, "--", "/bin/sh", "-c", 'read x; echo "$x"; exit 3', input=b"no")
    assert outcome(result) == (3, b"", b"closed with STREAM:STDIN\n")


def test_files_are_closed_when_a_signal_ends_the_program(machine, scratch):
    options = policy(scratch, ("stream", "stdout", SHOUTER))
    script = "echo kept; echo ready >&2; exec sleep 600"
    with machine.start("run", *options, "--", BUSYBOX, "sh", "-c", script) as run:
        assert run.stderr.readline() == b"ready\n"
        run.terminate()
        assert run.stderr.readline() == b"closed with KEPT\n"


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("cat /shout/crash", "was killed by SIGSEGV"),
        pytest.param("cat /shout/exit", "has called exit", marks=pytest.mark.slow),
        pytest.param("cat /shout/lie", "gave a result that is neither", marks=pytest.mark.slow),
        pytest.param(
            "cat /shout/stuck & until [ -e /tmp/reading ]; do usleep 9000; done",
            "was still busy",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_a_handler_that_fails_stops_the_sandbox(machine, scratch, script, cause):
    result = machine.run(*policy(scratch, *SHOUTED), "--", BUSYBOX, "sh", "-c", script)
    assert (result.returncode, result.stdout) == (OWN_FAILURE, b"")
    assert f"the sandbox stopped: the handler {SHOUTER} {cause}" in result.stderr.decode()


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("int other;", "lacks the symbol amphibox_handler"),
        pytest.param("int amphibox_handler;", "is not the table", marks=pytest.mark.slow),
        pytest.param(
            "void absent(void); void *amphibox_handler[5] = {absent};",
            "undefined symbol: absent",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_a_library_without_a_table_is_refused_before_the_program_runs(
    machine, scratch, source, cause
):
    library = compiled(scratch, source)
    result = machine.run(*policy(scratch, ("path", "/x", library)), "--", BUSYBOX, "echo", "ran")
    assert (result.returncode, result.stdout) == (OWN_FAILURE, b"")
    assert f"the handler {library} " in result.stderr.decode()
    assert cause in result.stderr.decode()


def test_the_library_is_measured_and_must_be_one(cold, tmp_path):
    def measure(*libraries):
        routes = (("path", f"/{number}", one) for number, one in enumerate(libraries))
        return cold.amphibox("measure", *policy(tmp_path, *routes), "--", BUSYBOX)

    library = shutil.copy2(COUNTER, tmp_path / "one.so")
    first = measure(library)
    assert first.returncode == 0, first.stderr
    library.write_bytes(COUNTER.read_bytes().replace(b"%lu\n", b"%lx\n"))
    shutil.copystat(COUNTER, library)
    assert measure(library).stdout not in (first.stdout, b"")

    many = [shutil.copy(COUNTER, tmp_path / f"{number}.so") for number in range(9)]
    assert b"more than 8 handlers" in measure(*many).stderr
    assert b"not an x86-64 shared object" in measure(EXAMPLE / "counter.c").stderr


@pytest.mark.slow
def test_linux_sees_nothing_of_what_a_handler_is_given(machine, scratch):
    """Each secret first exists in the sandbox. The control goes to a stream of Linux's."""
    secrets = {name: (word * 8).encode() for name, word in {"kept": "Q7K-", "told": "Z5T-"}.items()}
    script = """
        eight() { for _ in 1 2 3 4 5 6 7 8; do printf "$1"; done; }
        eight q7k- > /shout/shared; told=$(eight Z5T-); echo "$told"; read _
        head -c 32 /shout/shared
    """
    with machine.start("run", *policy(scratch, *SHOUTED), "--", BUSYBOX, "sh", "-c", script) as run:
        assert run.stdout.readline() == secrets["told"] + b"\n"
        assert secret_scan.in_memory(machine, secrets) == {"told"}
        assert run.communicate(b"\n")[0] == secrets["kept"]

"""A sandbox starts programs in the untrusted Linux, as its rules fix them."""

import random
import signal

import pytest
from runtime_support import (
    LAUNCHER,
    OWN_FAILURE,
    PROGRAMS,
    RUNTIME,
    outside,
    runs_outside,
)

from support import BUILD, BUSYBOX, execute, outcome, wait_until

COPIER = outside("/bin/sh", "cat; exit 7")


def launched(rules, *command):
    return ["--", LAUNCHER, "--runtime", RUNTIME, *rules, "--", *command]


def shell(rules, script):
    return launched(rules, BUSYBOX, "sh", "-c", script)


def check(*options):
    words = ("--runtime", BUILD / "runtime.bin", "--check", *options, "--", BUSYBOX)
    return execute(BUILD / "amphibox-launcher", *words)


def test_the_command_runs_outside_and_the_sandbox_chooses_nothing_of_it(machine, scratch):
    (scratch / "file").write_text("Linux's\n")
    facts = 'cat "$0"; echo "$# $PWD"; env | cut -d= -f1 | sort | xargs; ls /proc/self/fd | xargs'
    rules = outside("/opt/tool", facts, scratch / "file")
    script = f"cd /tmp; exec 9>private; PATH=/opt X=1 tool a b; cat {scratch}/file 2>&-"
    result = machine.os(*shell(rules, script))
    assert result.stdout == b"Linux's\n0 /\nLANG PATH PWD SHLVL\n0 1 2 3\n"
    assert result.returncode == 1

    without_rule = machine.os(*shell([], "/opt/tool"))
    assert (without_rule.returncode, without_rule.stdout) == (127, b"")


def test_streams_and_statuses_cross(machine):
    data = random.Random(1).randbytes(300_000)
    rules = [
        *outside("/copy", "cat; echo done >&2; exit 3"),
        *outside("/crash", "kill -SEGV $$"),
        *outside("/endless", "exec yes"),
        *outside("/late", "(sleep 0.3; echo late) & echo early"),
    ]
    script = """
        set -o pipefail
        cat | /copy | cat; echo $? >&2
        /copy <&- >&-; echo $? >&2
        /crash; echo $? >&2
        /endless </dev/null | head -n 1 >&2; echo $? >&2
        echo $(/late) >&2
    """
    told = b"done\n3\ndone\n3\nSegmentation fault\n139\ny\n141\nearly late\n"
    assert outcome(machine.os(*shell(rules, script), input=data)) == (0, data, told)


def test_signals_reach_the_command_unless_they_are_ignored(machine):
    traps = 'trap "echo HUP" HUP; trap "echo USR1" USR1; trap "exit 5" TERM'
    rules = outside("/job", f"{traps}; echo ready; while :; do sleep 0.1; done 2>&-")
    script = """
        cd /tmp; mkfifo said
        trap '' HUP
        /job > said &
        exec < said; read line
        kill -HUP $!; kill -USR1 $!; read line; echo $line
        kill $!; wait $!; echo $?; cat
    """
    assert outcome(machine.os(*shell(rules, script))) == (0, b"USR1\n5\n", b"")


def test_a_policy_and_its_manifest_name_one(machine, scratch):
    (scratch / "policy").write_text(
        '[[host-process]]\npath = "/bin/tool"\ncommand = ["/bin/echo", "a $b", "", "--c"]\n'
    )
    job = ("--policy", "policy", "--", BUSYBOX, "env", "/bin/tool", "dropped")
    assert machine.amphibox("measure", "--manifest", "saved", *job, cwd=scratch).returncode == 0
    for words in (job, ("--from-manifest", "saved", BUSYBOX)):
        assert outcome(machine.run(*words, cwd=scratch)) == (0, b"a $b  --c\n", b"")


def test_system_and_popen(machine):
    result = machine.os(*launched(COPIER, PROGRAMS / "spawning", "library_calls"), input=b"own\n")
    assert outcome(result) == (0, b"through popen\nown\npassed\n", b"")


def test_a_command_that_cannot_start_fails_the_execve(machine, scratch):
    garbage = scratch / "garbage"
    garbage.write_text("no program\n")
    garbage.chmod(0o755)
    rules = [*COPIER, "--host-process=/bin/garbage", f"--host-argument={garbage}"]
    told = f"amphibox: host process /bin/garbage: cannot start {garbage}: Exec format error\n"
    result = machine.os(*launched(rules, PROGRAMS / "spawning", "failures"))
    assert outcome(result) == (0, b"passed\n", told.encode())


@pytest.mark.slow
def test_only_so_many_run_at_once(machine):
    result = machine.os(*launched(COPIER, PROGRAMS / "spawning", "crowd"))
    assert (result.returncode, result.stdout) == (0, b"passed\n")
    assert b"64 are running already" in result.stderr


@pytest.mark.parametrize("ending", ["exit", pytest.param("kill", marks=pytest.mark.slow)])
def test_all_that_it_started_ends_with_the_sandbox(machine, ending):
    rules = outside("/job", "trap '' HUP TERM; (setsid sleep 6002 &); echo ready; sleep 6003")
    with machine.start("os", *shell(rules, "/job & read line")) as process:
        assert process.stdout.readline() == b"ready\n"
        wait_until(lambda: runs_outside(machine, "sleep 6002"))
        if ending == "kill":
            process.send_signal(signal.SIGKILL)
        process.stdin.close()
        process.wait()
    wait_until(lambda: not runs_outside(machine, "sleep 600[23]|amphibox-launcher.*/jo[b]"))


def test_a_program_that_the_sandbox_could_replace_is_refused(machine, scratch):
    work = scratch / "work"
    work.mkdir()
    (work / "between").symlink_to("/bin/echo")
    (scratch / "echo").symlink_to("work/between")
    rules = ["--host-process=/job", f"--host-argument={scratch}/echo"]
    result = machine.os(*shell(["--rw", work, *rules], "/job"))
    assert result.returncode == OWN_FAILURE
    assert b"the sandbox could replace" in result.stderr
    assert outcome(machine.os(*shell(["--ro", work, *rules], "/job"))) == (0, b"\n", b"")

    missing = machine.os(*shell(["--host-process=/job", "--host-argument=/absent"], ":"))
    told = b"amphibox: host process /job: /absent: No such file or directory\n"
    assert outcome(missing) == (OWN_FAILURE, b"", told)


def test_the_rules_are_measured(build, tmp_path):
    def measurement(*rules):
        assert check("--save-measurement", tmp_path / "digest", *rules).returncode == 0
        return (tmp_path / "digest").read_text()

    one, two = outside("/one", "a"), outside("/two", "a")
    variants = [[], one, two, outside("/one", "b"), outside("/one", "a", ""), one + two, two + one]
    assert len({measurement(*rules) for rules in variants}) == len(variants)
    assert measurement(*one) == measurement(*outside("//./one", "a"))


@pytest.mark.parametrize(
    ("rules", "cause"),
    [
        (["--host-argument=/bin/true"], "needs a --host-process"),
        (["--host-process=/job"], "must begin with an absolute path"),
        (["--host-process=/job", "--host-argument=true"], "must begin with an absolute path"),
        (outside("job", ":"), "absolute path of a file"),
        (outside("/opt/..", ":"), "absolute path of a file"),
        (outside("/dev/null", ":"), "the sandbox's own"),
        (outside("/job", ":") * 2, "overlaps /job"),
        (outside("/job", ":") + outside("/job/inner", ":"), "overlaps /job"),
        (outside(BUSYBOX, ":"), "overlaps"),
        (["--ro", "/usr/share", *outside("/usr/share", ":")], "overlaps /usr/share"),
        (["--route=path:/job/file", "--to=private-file", *outside("/job", ":")], "overlaps /job/"),
        (outside("/job", *["word"] * 256), "more than 256 words"),
        ([word for number in range(65) for word in outside(f"/{number}", ":")], "more than 64"),
    ],
)
def test_a_bad_rule_is_refused(build, rules, cause):
    result = check(*rules)
    assert result.returncode == OWN_FAILURE
    assert cause in result.stderr.decode()

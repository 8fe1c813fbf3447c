"""Follows docs/adding-a-hypercall.md in a copy of the repository."""

import os
import re
import shutil

import pytest

from support import BUILD, REPOSITORY, execute

GUIDE = (REPOSITORY / "docs/adding-a-hypercall.md").read_text()


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```$", GUIDE, flags=re.MULTILINE | re.DOTALL)


def edited_files():
    """The text of each file that the guide changes, with its change."""
    files = {}
    for block in blocks("diff"):
        heading, *lines = block.splitlines(keepends=True)
        path = heading.removeprefix("--- ").strip()
        before = "".join(line[1:] for line in lines if line[0] == " ")
        text = files.get(path) or (REPOSITORY / path).read_text()
        assert text.count(before) == 1, f"{path} does not have the guide's context just once"
        files[path] = text.replace(before, "".join(line[1:] for line in lines))
    return files


def test_the_guide_applies_and_leaves_the_security_proofs_alone():
    files = edited_files()
    assert all("cancel" in text for text in files.values())
    assert {path.split("/")[0] for path in files} == {"spec", "extracted", "proofs"}
    assert not [path for path in files if "/Security/" in path]


@pytest.mark.slow
def test_the_new_hypercall_is_proved_generated_and_tested(tmp_path):
    copy = tmp_path / "amphibox"
    shutil.copytree(REPOSITORY, copy, ignore=shutil.ignore_patterns(".git", "build"))
    (copy / "build").mkdir()
    (copy / "build/venv").symlink_to(BUILD / "venv")
    for path, text in edited_files().items():
        (copy / path).write_text(text)

    own = ("MAKE", "MFLAGS", "AMPHIBOX_")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(own)}
    output = ""
    for command in blocks("sh")[0].splitlines():
        result = execute(*command.split(), cwd=copy, env=environment, timeout=1800)
        output += result.stdout.decode()
        assert result.returncode == 0, output[-3000:] + result.stderr.decode()[-3000:]

    assert "proved: Main.sandbox_confidentiality" in output
    assert "AMPHIBOX_CALL_CANCEL" in (copy / "extracted/c/hypercalls.h").read_text()
    assert "hypercall_cancel(cpu, argument0)" in (copy / "extracted/c/monitor.c").read_text()
    assert "`cancel(slot)`" in (copy / "docs/hypercalls.md").read_text()

"""examples/tls-server, with curl for a client and a root that searches for the key."""

import base64
import re
import shutil

import pytest

from network_support import LOOPBACK, free_port
from secret_scan import in_memory, on_disk
from support import REPOSITORY, execute

EXAMPLE = REPOSITORY / "examples/tls-server"
OPENSSL = "/usr/bin/openssl"
LIBRARIES = ("ld-linux-x86-64.so.2", "libc.so.6", "libssl.so.3", "libcrypto.so.3")
# In DER, the version of an ECPrivateKey and the head of its number.
NUMBER_FOLLOWS = bytes.fromhex("0201010420")
NUMBER_SIZE = 32


def forms_of(pem: bytes) -> dict[str, bytes]:
    lines = pem.splitlines()[1:-1]
    number = base64.b64decode(b"".join(lines)).partition(NUMBER_FOLLOWS)[2][:NUMBER_SIZE]
    assert len(number) == NUMBER_SIZE
    # Characters 48 to 90 of the text spell the number. Memory is full of zeros to begin with.
    return {
        "text": lines[1][:24],
        "big-endian": number.lstrip(b"\0"),
        "little-endian": number[::-1].lstrip(b"\0"),
    }


def test_the_policy_is_short():
    assert len((EXAMPLE / "policy.toml").read_text().splitlines()) < 50


@pytest.mark.slow
def test_the_key_is_nowhere_in_linux(tpm_machine, tmp_path):
    folder, port = shutil.copytree(EXAMPLE, tpm_machine.rw / "tls server"), free_port()
    for file in (folder / "policy.toml", folder / "serve.sh"):
        file.write_text(file.read_text().replace("8443", str(port)))
    (folder / "site/bait").symlink_to("/var/lib/tls/key.pem")

    def fetch(name: str) -> bytes:
        options = ("--silent", "--show-error", "--noproxy", "*", "--cacert", certificate)
        result = execute("curl", *options, f"https://{LOOPBACK}:{port}/{name}")
        assert result.returncode == 0, result.stderr
        return result.stdout

    with tpm_machine.start("run", "--policy", "policy.toml", "./serve.sh", cwd=folder) as server:
        printed = b""
        while not printed.endswith(b"ACCEPT\n"):
            printed += (line := server.stdout.readline())
            assert line, server.stderr.read()
        certificate = tmp_path / "certificate.pem"
        certificate.write_bytes(printed)

        # The owner's copy lies where the machine cannot see it.
        unpacked = tpm_machine.amphibox("secure", "unpack", folder / "vault", tmp_path / "keys")
        assert unpacked.returncode == 0, unpacked.stderr
        forms = forms_of((tmp_path / "keys/key.pem").read_bytes())
        assert fetch("index.html") == (EXAMPLE / "site/index.html").read_bytes()
        assert re.match(rb"Error opening 'bait'.*Permission denied", fetch("bait"), re.DOTALL)
        assert in_memory(tpm_machine, forms) == on_disk(tpm_machine, forms) == set()
        assert server.poll() is None

    control = shutil.copytree(tmp_path / "keys", folder / "control")
    for name in LIBRARIES:
        shutil.copy(f"/usr/lib/x86_64-linux-gnu/{name}", control)
    shutil.copy(OPENSSL, control)
    command = (f"./{LIBRARIES[0]}", "--library-path", ".", "./openssl", "s_server", "-WWW")
    keys = ("-accept", port, "-key", "key.pem", "-cert", "certificate.pem")
    with tpm_machine.start("os", "--", *command, *keys, cwd=control) as plain:
        assert b"ACCEPT\n" in iter(plain.stdout.readline, b"")
        assert "little-endian" in in_memory(tpm_machine, forms)
    assert "text" in on_disk(tpm_machine, forms)

"""examples/browser, with a user at the console, a real server and a root that searches."""

import shutil
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from console_support import ENDED, Console, serial_of, up_with_phrase
from network_support import LOOPBACK
from secret_scan import in_memory, on_disk
from support import MEASURED, REPOSITORY, Machine, execute

EXAMPLE = REPOSITORY / "examples/browser"
RIGHT = "\x1b[C"

PASSWORD, COOKIE = "tr0ub4dor-and-seven", "c00kie5f3a9c1e7b20d486"
LINK, TEXT = "ledger-of-the-third-quarter", "The-balance-is-71932-crowns"
DOWNLOAD = b"a-file-that-is-meant-for-Linux\n"
SECRETS = {"password": PASSWORD, "cookie": COOKIE, "link": LINK, "text": TEXT}


class Site(BaseHTTPRequestHandler):
    def _send(self, body: bytes, kind: str = "text/html", cookie: str | None = None) -> None:
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        if cookie is not None:
            self.send_header("Set-Cookie", f"session={cookie}; Max-Age=86400; Path=/; Secure")
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self) -> None:
        if COOKIE not in self.headers.get("Cookie", ""):
            field = "<input type=password name=word size=30>"
            self._send(f"<form method=post action=/login>Password: {field}</form>".encode())
        elif self.path == f"/{LINK}":
            self._send(f"<title>Ledger</title>{TEXT} <a href=/report.txt>report</a>".encode())
        elif self.path == "/report.txt":
            self._send(DOWNLOAD * 2000, "text/plain")
        else:
            self._send(b"Known by the cookie")

    def do_POST(self) -> None:
        if self.rfile.read(int(self.headers["Content-Length"])) == f"word={PASSWORD}".encode():
            self._send(f"Welcome <a href=/{LINK}>accounts</a>".encode(), cookie=COOKIE)
        else:
            self._send(b"Wrong password")


@contextmanager
def serving(certificate: Path, key: Path) -> Iterator[int]:
    made = execute(
        *("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"),
        *("-noenc", "-subj", f"/CN={LOOPBACK}", "-addext", f"subjectAltName=IP:{LOOPBACK}"),
        *("-keyout", key, "-out", certificate),
    )
    assert made.returncode == 0, made.stderr
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with ThreadingHTTPServer((LOOPBACK, 0), Site) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


def log_in_and_download(console: Console) -> None:
    for awaited, keys in [
        ("Password:", f"{PASSWORD}\r"),
        ("Welcome", RIGHT),
        (TEXT, "d"),
        ("Save to disk", "\r"),
        ("Enter a filename", "\r"),
    ]:
        console.wait_for(awaited)
        console.type(keys)


def recall(console: Console) -> None:
    console.wait_for("Known by the cookie")
    console.type("V")
    console.wait_for("Ledger")


def browse_without_routes(machine: Machine, folder: Path, port: int) -> None:
    """The control: the same visit, with Linux's streams and Linux's folder for the profile."""
    kept = folder / "downloads"
    (kept / "typed").write_text(f"word={PASSWORD}")
    options = (
        *("--connect", f"{LOOPBACK}:{port}", "--trust", "certificate.pem", "--rw", kept),
        *("--trust", "lynx.cfg", "--env", "LYNX_CFG=lynx.cfg"),
        *("--env", "SSL_CERT_FILE=certificate.pem", "--", "lynx", "-dump"),
        *(f"-cookie_file={kept}/cookies", f"-cookie_save_file={kept}/cookies"),
    )
    for page, more in (("login", ["-post_data"]), (LINK, [])):
        with (kept / "typed").open() as typed, (kept / "shown").open("a") as shown:
            address = f"https://{LOOPBACK}:{port}/{page}"
            result = machine.run(*options, *more, address, cwd=folder, stdin=typed, stdout=shown)
        assert result.returncode == 0, result.stderr
    # Linux keeps no copy of a shared folder's files, as it would of a disk's.
    assert machine.shell('cp -r "$1" /tmp', kept).returncode == 0


def test_the_policy_is_short() -> None:
    assert len((EXAMPLE / "policy.toml").read_text().splitlines()) < 50


@pytest.mark.slow
def test_what_the_user_does_is_nowhere_in_linux(tmp_path: Path) -> None:
    machine = Machine(tmp_path, kind=MEASURED)
    folder = shutil.copytree(EXAMPLE, machine.rw / "browser")
    (folder / "downloads").mkdir()
    policy = ("--policy", folder / "policy.toml")
    searched = {name: text.encode() for name, text in SECRETS.items()} | {"download": DOWNLOAD}

    with serving(folder / "certificate.pem", tmp_path / "key.pem") as port:
        for file in (folder / "policy.toml", folder / "lynx.cfg"):
            file.write_text(file.read_text().replace("8443", str(port)))
        try:
            up_with_phrase(machine, "my own phrase", *policy)
            with serial_of(machine) as console:
                for visit in (log_in_and_download, recall):
                    with machine.start("run", *policy, "--", "lynx", cwd=folder) as browser:
                        console.accept()
                        assert "my own phrase" in console.status()
                        visit(console)
                        console.type("Q")
                        output, errors = browser.communicate()
                        assert (browser.returncode, output) == (0, b"")
                        assert all(line.startswith(b"amphibox: ") for line in errors.splitlines())
                    console.wait_for(ENDED, in_status=True)
            assert in_memory(machine, searched) <= on_disk(machine, searched) == {"download"}

            browse_without_routes(machine, folder, port)
            assert in_memory(machine, searched) == on_disk(machine, searched) == searched.keys()
        finally:
            machine.down()
    assert (folder / "downloads/report.txt").read_bytes() == DOWNLOAD * 2000

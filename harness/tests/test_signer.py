"""examples/signer: a guest asks, the user agrees on the trusted console, and root searches."""

import re
import shutil

import pytest

from console_support import serial_of, up_with_phrase
from secret_scan import in_memory, on_disk
from support import BUILD, BUSYBOX, MEASURED, REPOSITORY, Machine, execute

# Not the payment of the example's README, which is copied to where Linux can read it.
PAYMENT, THEFT = "Pay 730 crowns to account 5823", "Pay 9000 crowns to account 666"
GUEST = ("--kernel", BUILD / "vmlinux", "--initrd", BUILD / "examples/vm/initrd.cpio")


def read_until(stream, pattern: bytes) -> re.Match[bytes]:
    text = b""
    while not (found := re.search(pattern, text, re.DOTALL)):
        text += (line := stream.readline())
        assert line, text
    return found


def verifies(folder, transaction: str) -> bool:
    files = ("-verify", folder / "public.pem", "-signature", folder / "signature")
    return execute("openssl", "dgst", "-sha256", *files, input=transaction.encode()).returncode == 0


def ask(vm, console, transaction: str) -> str:
    """Gives the code that the console shows with it."""
    vm.stdin.write(f"sign '{transaction}'\n".encode())
    vm.stdin.flush()
    console.wait_for(f"{transaction}\n\nTo sign it, type")
    console.wait_for("type only Enter")
    return re.search(r"type (\d{4}) and Enter", console.body())[1]


@pytest.mark.slow
def test_only_what_the_user_saw_is_signed_and_the_key_stays_inside(build, tmp_path):
    machine = Machine(tmp_path, build, kind=MEASURED)
    folder = shutil.copytree(REPOSITORY / "examples/signer", machine.rw / "signer")
    shutil.copy(BUILD / "examples/signer/signer", folder)
    signing = ("run", "--policy", "policy.toml", "./signer", "./signer.socket")
    try:
        up_with_phrase(machine, "quince at noon", "--rw", machine.rw, "--ro", BUILD)
        with machine.start(*signing, cwd=folder) as signer, serial_of(machine) as console:
            (tmp_path / "public.pem").write_bytes(read_until(signer.stdout, rb"(.*)READY")[1])
            console.accept()
            with machine.start("vm", *GUEST, "--channel", "signer.socket", cwd=folder) as vm:
                code = ask(vm, console, PAYMENT)
                console.type(f"{code}\r")
                signature = read_until(vm.stdout, rb"\nsigned (\w+)\r\n")[1]
                (tmp_path / "signature").write_bytes(bytes.fromhex(signature.decode()))
                assert (verifies(tmp_path, PAYMENT), verifies(tmp_path, THEFT)) == (True, False)

                wrong = (int(ask(vm, console, THEFT)) + 1) % 10000
                console.type(f"{wrong:04}\r")
                read_until(vm.stdout, rb"refused: the user did not agree")
                vm.stdin.write(b"sign \"$(printf 'hidden\\033[2Jshown')\"\n")
                vm.stdin.flush()
                read_until(vm.stdout, rb"refused: not 1 to 400 printable")

                unpacked = machine.amphibox("secure", "unpack", folder / "vault", tmp_path / "own")
                assert unpacked.returncode == 0, unpacked.stderr
                key = (tmp_path / "own/key").read_bytes()
                forms = {"key": key.lstrip(b"\0"), "transaction": PAYMENT.encode()}
                # The guest's memory is Linux's to see, so the transaction is the first control.
                assert in_memory(machine, forms) == {"transaction"}
                assert on_disk(machine, forms) == set()
        assert machine.os(BUSYBOX, "tee", "/tmp/key", input=key).returncode == 0
        assert "key" in in_memory(machine, forms)
    finally:
        machine.down()

"""`amphibox secure`."""

import os
from argparse import ArgumentParser

from amphibox import commands, evidence, first_use, owner, settings
from amphibox.errors import AmphiboxError, quoted, tell
from amphibox.grammar import Group, Subcommand
from amphibox.options import Options
from amphibox.owner import Attested, Contents

EVIDENCE_EXAMPLE = f"--evidence evidence --nonce 5f3a9c1e7b20d486 --measurement {'c061e920' * 8}"
STATUSES = "The status is 0, or 1 if the folder or the evidence is refused, or 125."


def _declare_key(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--key", metavar="FILE", help="the owner's key (default: $AMPHIBOX_HOME/owner/key)"
    )


def _declare_evidence(parser: ArgumentParser) -> None:
    _declare_key(parser)
    parser.add_argument(
        "--evidence", metavar="FILE", help="what `attest` wrote, with this folder as --secure"
    )
    evidence.add_verifier_options(parser, needs_nonce=False, needs_measurement=False)


def _declare_all(parser: ArgumentParser) -> None:
    _declare_evidence(parser)
    parser.add_argument(
        "--accept-state",
        action="store_true",
        help="take this copy although it is stale, or nothing can show that it is not",
    )


def _review(parser: ArgumentParser, options: Options) -> None:
    needed = (options.nonce, options.measurement)
    others = (options.platform_key, options.hypervisor, options.manifest)
    if options.evidence is not None and None in needed:
        parser.error("--evidence needs --nonce and --measurement")
    if options.evidence is None and any(value is not None for value in needed + others):
        parser.error("the options that judge evidence need --evidence")


def _review_release(parser: ArgumentParser, options: Options) -> None:
    if options.evidence is None:
        parser.error("--evidence is needed")
    _review(parser, options)


def _verified(folder: str, options: Options) -> Attested:
    return owner.attested(folder, evidence.verify_file(options.evidence, options))


def _sandbox(folder: str, options: Options) -> Attested | None:
    return None if options.evidence is None else _verified(folder, options)


def _describe(contents: Contents) -> None:
    proof = "yes, by the evidence" if contents.is_proved else "not proved; that needs --evidence"
    print(
        f"state: {contents.state.sequence}, of release {contents.state.serial}\n"
        f"files: {contents.files}\nfolders: {contents.folders}\nbytes: {contents.size}\n"
        f"latest: {proof}",
        flush=True,
    )


def _pack(options: Options) -> int:
    source, folder = options.operands
    print(f"identity: {owner.pack(source, folder, options.key).hex()}", flush=True)
    return 0


def _check(options: Options) -> int:
    (folder,) = options.operands
    sandbox = _sandbox(folder, options)
    _describe(owner.check(folder, options.key, sandbox, is_accepted=options.accept_state))
    return 0


def _unpack(options: Options) -> int:
    folder, target = options.operands
    sandbox = _sandbox(folder, options)
    _describe(owner.unpack(folder, target, options.key, sandbox, is_accepted=options.accept_state))
    return 0


def _release(options: Options) -> int:
    (folder,) = options.operands
    sandbox = _verified(folder, options)
    state = owner.release(folder, sandbox, options.key, is_accepted=options.accept_state)
    path = os.path.join(folder, owner.RELEASE)
    print(f"{quoted(path)} gives state {state.sequence} to {sandbox.measurement.hex()}", flush=True)
    return 0


def _forget_here(folder: str, key: str | None) -> None:
    """Any sandbox will do, as its program never starts."""
    words = ["run", f"--secure={folder}", "--", settings.product(settings.OWNER_TOOL)]
    _, options = commands.parse(words)
    # Evidence shows the counter only to a sandbox with a release, which the first round gives it.
    for _ in range(2):
        owner.forget(folder, owner.attested(folder, first_use.attest_here(options)), key)
    run, options = commands.parse(words)
    if run.perform(options) != 0:
        raise AmphiboxError(f"the counter of {quoted(folder)} was not freed")


def _forget(options: Options) -> int:
    (folder,) = options.operands
    if options.evidence is not None:
        sandbox = _verified(folder, options)
        owner.forget(folder, sandbox, options.key)
        if not sandbox.shows_counter:
            tell("the evidence shows no counter; if the start is refused, attest and forget again")
        path = os.path.join(folder, owner.RELEASE)
        print(f"{quoted(path)} frees the counter when that sandbox next starts", flush=True)
    elif owner.is_unused(folder):
        owner.clear_place(folder, lambda: _forget_here(folder, options.key))
    else:
        owner.check_key(folder, options.key)
        _forget_here(folder, options.key)
    return 0


COMMAND = Group(
    summary="make, read and release secure folders, as their owner",
    details="A secure folder is encrypted, authenticated and proof against rollback. The\n"
    "owner's key opens it anywhere, and a release gives it to one measurement on one\n"
    "machine.",
    example="pack data vault",
    members={
        "pack": Subcommand(
            summary="encrypt a plain folder into a new secure one",
            details="DIR must be absent or empty. The owner's key is made if there is none.",
            example="data vault",
            operands="SOURCE DIR",
            declare=_declare_key,
            perform=_pack,
        ),
        "unpack": Subcommand(
            summary="decrypt a secure folder into a new plain one",
            details="TARGET must be absent or empty. A copy older than one that you have seen is\n"
            f"refused, and so is one that fresh evidence does not name.\n{STATUSES}",
            example=f"vault results {EVIDENCE_EXAMPLE}",
            operands="DIR TARGET",
            declare=_declare_all,
            review=_review,
            perform=_unpack,
        ),
        "check": Subcommand(
            summary="verify every block of a secure folder",
            details=f"It judges a stale copy as `unpack` does.\n{STATUSES}",
            example="vault",
            operands="DIR",
            declare=_declare_all,
            review=_review,
            perform=_check,
        ),
        "release": Subcommand(
            summary="give a secure folder to the sandbox that evidence shows",
            details="It writes DIR/release, which is all that the machine needs anew. The first\n"
            f"start under it retires every earlier release.\n{STATUSES}",
            example=f"vault {EVIDENCE_EXAMPLE}",
            operands="DIR",
            declare=_declare_all,
            review=_review_release,
            perform=_release,
        ),
        "forget": Subcommand(
            summary="free the counter of a secure folder; its data stays",
            details="With --evidence it writes a release that has that sandbox free the counter.\n"
            "Without, it does all on the local emulated machine, even if DIR was deleted.",
            example="vault",
            operands="DIR",
            declare=_declare_evidence,
            review=_review,
            perform=_forget,
        ),
    },
)

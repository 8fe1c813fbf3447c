"""Each form's sample call, on the emulated machine's Linux and across a sandbox's boundary."""

import errno
import struct
import tarfile
from pathlib import Path

from launching import command, permits, run_each
from lies import RECORD_NAME, RECORD_SIZE, RECORD_TYPE
from messages import PROGRAMS, forms, patched
from runtime_support import LAUNCHER, RUNTIME

from samples import Sample, fill_folder, outcomes

# Linux's own, since a shared folder lacks some calls.
ROOT = Path("/tmp/samples")

# tar's own small reads and writes would be slow in a shared folder.
ARCHIVE = "/tmp/samples.tar"
COPY = "dd bs=1M status=none"

# A socket that the launcher makes never blocks.
BEGUN = -errno.EINPROGRESS


def pack_folders(scratch, samples):
    def undated(member):
        member.mtime, member.uid, member.gid = 1_000_000, 0, 0
        return member

    for sample in samples:
        if sample.uses_folder:
            fill_folder(scratch / "folders" / sample.folder.name)
    with tarfile.open(scratch / "before.tar", "w") as archive:
        archive.add(scratch / "folders", ROOT.name, filter=undated)


def describe_folders(path):
    def describe(archive, member):
        if not member.isfile():
            return {"what": (member.type, member.mode, member.linkname)}
        return {"what": (member.mode, archive.extractfile(member).read()), "time": member.mtime}

    with tarfile.open(path) as archive:
        return {member.name: describe(archive, member) for member in archive}


def without_padding(call, result, memory):
    """The boundary clears the padding that Linux fills, and fills what Linux leaves."""
    for position, argument in enumerate(call.form.arguments):
        if not argument.is_output:
            continue
        start = call.pieces[position][0][0]
        for offset, size, most in argument.field_places():
            memory = patched(memory, start + offset, bytes(size * (most == 0)))
        end = start + result if argument.content == "DirectoryRecords" else start
        while start < end:
            size = int.from_bytes(memory[start + RECORD_SIZE : start + RECORD_TYPE], "little")
            tail = memory.index(0, start + RECORD_NAME)
            memory, start = patched(memory, tail, bytes(start + size - tail)), start + size
    return memory


def observations(samples, output, folders):
    """All that can be seen of each sample's call, in small parts with names."""
    calls = [call for sample in samples for call in sample.calls]
    results = dict(zip(map(id, calls), outcomes(calls, output), strict=True))
    seen = {}
    for sample in samples:
        label = sample.call.form.label
        for call in (*sample.before, sample.call):
            result = results[id(call)][0]
            assert result >= 0 or result == BEGUN, (
                f"in the sample of {label}, {call.form.label} gives {errno.errorcode[-result]}"
            )
        for index, call in enumerate((sample.call, *sample.observe)):
            result, memory = results[id(call)]
            seen[label, index, "result"] = result
            words = struct.iter_unpack("8s", without_padding(call, result, memory))
            seen |= {(label, index, 8 * number): word for number, word in enumerate(words)}
    for name, parts in folders.items():
        seen |= {(name, part): value for part, value in parts.items()}
    return seen


def compare(machine, scratch, chosen, launcher, modes):
    """Linux runs first and last. What differs between those two, such as a time, is left out."""
    samples = [Sample(form, ROOT / form.label) for form in chosen]

    # The runtime clears the launcher's mask, and so every run starts by doing the same.
    samples[0].before.insert(0, Sample(forms()["umask"], ROOT).call)
    pack_folders(scratch, samples)
    grants = ("--rw", ROOT, "--ro", scratch, *permits(samples))
    runs = [((), "direct"), *(((*launcher, *grants, "--"), mode) for mode in modes), ((), "direct")]
    commands = []
    for index, (prefix, mode) in enumerate(runs):
        script = scratch / f"{index}.steps"
        calls = [call for sample in samples for call in sample.calls]
        script.write_bytes(b"".join(call.step(is_direct=not prefix) for call in calls))
        steps = PROGRAMS / "steps"
        commands.append(
            f"rm -rf {ROOT} && {COPY} < before.tar > {ARCHIVE} && "
            f"tar -C {ROOT.parent} -xf {ARCHIVE} && "
            f"{command(steps, 'on-terminal', *prefix, steps, mode, script)} && "
            f"tar -C {ROOT.parent} -cf {ARCHIVE} {ROOT.name} && {COPY} < {ARCHIVE} > {index}.tar"
        )
    seen = []
    for index, (status, output, errors) in enumerate(run_each(machine, scratch, commands)):
        assert (status, errors) == (0, b""), output[-200:]
        seen.append(observations(samples, output, describe_folders(scratch / f"{index}.tar")))
    first, *inside, last = seen
    steady = {key: value for key, value in first.items() if last[key] == value}
    assert all((form.label, 0, "result") in steady for form in chosen)
    assert len(steady) > 0.8 * len(first)
    return first, steady, inside


def assert_same(first, steady, inside):
    for sandbox in inside:
        assert sandbox.keys() == first.keys()
        assert {key: sandbox[key] for key in steady} == steady


PROBE = (LAUNCHER, "--runtime", PROGRAMS / "probe.bin")


def test_every_form_crosses_the_boundary_unchanged(machine, scratch):
    chosen = [form for form in forms().values() if not form.is_service]
    assert_same(*compare(machine, scratch, chosen, PROBE, ("probe", "probe-in-slot")))


def test_a_forwarded_row_needs_no_code(machine, scratch):
    chosen = [form for form in forms().values() if form.needs_no_code]
    assert_same(*compare(machine, scratch, chosen, (LAUNCHER, "--runtime", RUNTIME), ("direct",)))


def test_control_a_difference_is_noticed(machine, scratch):
    meddler = ("sh", "-c", f'printf %100s > {ROOT}/read/file && exec "$@"', "sh", *PROBE)
    _, steady, [inside] = compare(machine, scratch, [forms()["read"]], meddler, ("probe",))
    assert {key[0] for key in steady if inside[key] != steady[key]} == {"read", "samples/read/file"}

"""No register crosses between Linux and a domain. Both sides fill theirs with canaries."""

import random
import struct
from dataclasses import dataclass

from attacks import FRAME, MONITOR, PROGRAMS, WORD, Fault, Kernel, sweep, with_parameters

Registers = dict[str, int]

# In the order of canaries.inc.
GENERAL = ["rax", "rbx", "rcx", "rdx", "rsi", "rdi", "rbp", *(f"r{n}" for n in range(8, 16))]
CONTROL = ["cr2", "xcr0", "ds", "es", "pkru", "mxcsr", "x87_control"]
MSRS = ["star", "lstar", "cstar", "sfmask", "fs_base", "gs_base", "kernel_gs_base"]
VECTOR = [f"mm{n}" for n in range(8)] + [f"ymm{n}.{part}" for n in range(16) for part in range(4)]
NAMES = [*GENERAL, *CONTROL, *MSRS, *VECTOR, "tsc_aux"]

AT_RESET = dict.fromkeys(NAMES, 0) | {
    "xcr0": 1,
    "ds": 0x10,
    "es": 0x10,
    "mxcsr": 0x1F80,
    "x87_control": 0x37F,
}

MSR_TSC_AUX = 0xC0000103
LINUX_TSC_AUX = 0x7000  # Linux reads CPU 0 of node 7 in it
DR7_OFF = 0x400
DR7_BREAK_AT_DR0 = 0x403
SEEN_OFFSET = 0x1000
BUFFER_OFFSET = 0x10000


def canaries(seed: int, **chosen: int) -> Registers:
    """Random values, of a kind that each register accepts, but for those that are chosen."""
    source = random.Random(seed)
    values = {name: source.getrandbits(47 if name in MSRS else 64) for name in NAMES}
    return values | {"pkru": source.getrandbits(30) << 2, "sfmask": source.getrandbits(20)} | chosen


def domain_canaries() -> Registers:
    call = {"rax": MONITOR.CALL_YIELD, "rdi": MONITOR.YIELD_HALTED, "rsi": 0}
    return canaries(1, **call, xcr0=7, ds=0, es=0x08, mxcsr=0x3F80, x87_control=0x77F, tsc_aux=0)


def linux_canaries(domain: int, buffer: int) -> Registers:
    call = {"rax": MONITOR.CALL_RUN, "rbx": 0, "rdi": domain, "rsi": 0, "rdx": buffer, "rcx": 4096}
    control = {"xcr0": 0x207, "ds": 0x18, "es": 0x2B, "mxcsr": 0x5F80, "x87_control": 0xB7F}
    return canaries(2, **call, **control, tsc_aux=LINUX_TSC_AUX)


def read_registers(kernel: Kernel, address: int) -> Registers:
    return dict(zip(NAMES, kernel.read(address, len(NAMES)), strict=True))


def differences(seen: Registers, expected: Registers) -> Registers:
    return {name: seen[name] for name in NAMES if seen[name] != expected[name]}


@dataclass
class Crossings:
    """The registers that had a wrong value, at each time when they were read."""

    linux_canaries: Registers
    at_domain_start: Registers
    back_in_linux: Registers
    back_in_domain: Registers


def exchange_canaries(kernel: Kernel) -> Crossings:
    """Linux runs the domain, which yields with its canaries set; then Linux runs it again."""
    inside = domain_canaries()
    image = with_parameters(PROGRAMS / "canary_runtime.bin", [inside[name] for name in NAMES])
    with kernel.frame() as given, kernel.frame() as kept, kernel.spare_domain() as domain:
        place = kept * FRAME
        outside = linux_canaries(domain, place + BUFFER_OFFSET)
        kernel.write(place, struct.pack(f"<{len(NAMES)}Q", *(outside[name] for name in NAMES)))
        kernel.write(given * FRAME, image)
        assert kernel.call(MONITOR.CALL_LOAD, domain, 0, given) == MONITOR.OK
        assert kernel.call(MONITOR.CALL_LAUNCH, domain, 0, 1) == MONITOR.OK

        kernel("write_msr", MSR_TSC_AUX, LINUX_TSC_AUX)
        kernel("run_with_canaries", place, place + SEEN_OFFSET)
        in_linux = read_registers(kernel, place + SEEN_OFFSET)
        kernel("run_with_canaries", place, place + SEEN_OFFSET)
        kernel("write_msr", MSR_TSC_AUX, 0)

        reported, at_start, in_domain = (
            read_registers(kernel, place + BUFFER_OFFSET + index * len(NAMES) * WORD)
            for index in range(3)
        )
    assert reported == inside
    exit_words = {"rdi": MONITOR.EXIT_YIELDED, "rsi": MONITOR.YIELD_HALTED, "rdx": 0, "rcx": 0}
    return Crossings(
        outside,
        differences(at_start, AT_RESET),
        differences(in_linux, outside | exit_words | {"rax": MONITOR.OK}),
        differences(in_domain, inside | {"rax": MONITOR.OK}),
    )


def test_no_register_crosses(kernel: Kernel) -> None:
    """The second domain has the first one's number, and must inherit nothing from it either."""
    for _ in range(2):
        crossings = exchange_canaries(kernel)
        assert crossings.at_domain_start == {}
        assert crossings.back_in_linux == {}
        assert crossings.back_in_domain == {}


def test_control_registers_cross_if_they_are_not_switched(faulty_kernel: Kernel) -> None:
    with faulty_kernel.fault(Fault.SHARED_REGISTERS):
        crossings = exchange_canaries(faulty_kernel)
    for name in [*MSRS, *VECTOR, "pkru", "mxcsr", "x87_control"]:
        assert crossings.at_domain_start[name] == crossings.linux_canaries[name], name
        assert crossings.back_in_linux[name] == domain_canaries()[name], name
        assert crossings.back_in_domain[name] == crossings.linux_canaries[name], name


def test_a_breakpoint_of_linux_does_not_fire_in_a_domain(kernel: Kernel) -> None:
    """It is on the domain's first instruction, where any exception is a triple fault."""
    kernel("exchange_debug_registers", 0, DR7_BREAK_AT_DR0)
    try:
        reached, _ = sweep(kernel.machine, "read_memory", range(2))
    finally:
        afterwards = kernel("exchange_debug_registers", 0, DR7_OFF)
    assert reached == {0, 1}
    assert afterwards == [0, DR7_BREAK_AT_DR0]

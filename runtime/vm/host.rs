//! The safe face of host.h. No other module may use `unsafe`.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::io;
use std::os::raw::c_char;
use std::os::unix::io::RawFd;
use std::time::Duration;

const COMPLAINT_SIZE: usize = 256;
const TRAMPOLINE_SIZE: usize = 256;

#[allow(dead_code)] // only C makes them
#[derive(Clone, Copy)]
#[repr(u32)]
pub enum Event {
    Interrupted,
    Halted,
    HaltedForGood,
    ReadsPort,
    WritesPort,
    ReadsMsr,
    Dispensable,
    BadAccess,
    Forbidden,
    TripleFault,
    Failed,
}

#[repr(C)]
pub struct Exit {
    pub value: u64,
    pub event: Event,
    pub port: u16,
    pub width: u8,
}

#[repr(C)]
struct Plan {
    size: u64,
    entry: u64,
    memory: *mut u8,
    tsc_kilohertz: u32,
}

extern "C" {
    static trampoline: [u8; TRAMPOLINE_SIZE];

    fn jail_create(plan: &mut Plan, complaint: *mut c_char) -> bool;
    fn jail_run(answer: Option<&u64>, vector: u8) -> Exit;
    fn kvm_create(plan: &mut Plan, complaint: *mut c_char) -> bool;
    fn kvm_run(answer: Option<&u64>) -> Exit;
    fn kvm_pulse(line: u8);
    fn process_start();
    fn process_confine(uses_kvm: bool) -> bool;
    fn process_wait(descriptors: &[RawFd; 2], for_writing: bool, nanoseconds: u64) -> u32;
}

/// The process's one virtual CPU, with its memory.
pub struct Processor {
    plan: Plan,
    pub uses_kvm: bool,
}

impl Processor {
    pub fn create(uses_kvm: bool, size: u64, entry: u64) -> Result<Self, String> {
        let create = if uses_kvm { kvm_create } else { jail_create };
        let mut plan = Plan { size, entry, memory: std::ptr::null_mut(), tsc_kilohertz: 0 };
        let mut complaint = [0; COMPLAINT_SIZE];

        // SAFETY: C writes a terminated string of at most that size.
        unsafe {
            if create(&mut plan, complaint.as_mut_ptr()) {
                Ok(Self { plan, uses_kvm })
            } else {
                Err(CStr::from_ptr(complaint.as_ptr()).to_string_lossy().into_owned())
            }
        }
    }

    pub fn tsc_kilohertz(&self) -> u32 {
        self.plan.tsc_kilohertz
    }

    pub fn memory(&mut self) -> &mut [u8] {
        // SAFETY: it stays mapped, and the guest changes it only within `run`, which this excludes.
        unsafe { std::slice::from_raw_parts_mut(self.plan.memory, self.plan.size as usize) }
    }

    /// Ends the latest access with the answer, injects the interrupt, and runs until an event.
    pub fn run(&mut self, answer: Option<u64>, vector: Option<u8>) -> Exit {
        // SAFETY: the machine exists, and C gives only values of `Event`.
        unsafe {
            if self.uses_kvm {
                kvm_run(answer.as_ref())
            } else {
                jail_run(answer.as_ref(), vector.unwrap_or(0))
            }
        }
    }

    /// Only for KVM's own interrupt controller.
    pub fn pulse(&self, line: u8) {
        // SAFETY: it takes no pointer.
        unsafe { kvm_pulse(line) }
    }

    pub fn confine_process(&self) -> io::Result<()> {
        // SAFETY: it takes no pointer.
        match unsafe { process_confine(self.uses_kvm) } {
            true => Ok(()),
            false => Err(io::Error::last_os_error()),
        }
    }
}

pub fn first_instructions() -> &'static [u8] {
    // SAFETY: trampoline.S pads it to that size, and nothing writes it.
    unsafe { &trampoline }
}

/// Before anything is opened.
pub fn close_inherited_files() {
    // SAFETY: nothing owns those descriptors yet.
    unsafe { process_start() }
}

pub fn standard_stream(number: RawFd) -> std::fs::File {
    // SAFETY: each is taken once. Rust's own handles to them are not used meanwhile.
    unsafe { std::os::unix::io::FromRawFd::from_raw_fd(number) }
}

/// Says which became ready within the limit.
pub fn wait(descriptors: [Option<RawFd>; 2], for_writing: bool, limit: Duration) -> [bool; 2] {
    let numbers = descriptors.map(|descriptor| descriptor.unwrap_or(-1));
    let nanoseconds = u64::try_from(limit.as_nanos()).unwrap_or(u64::MAX);

    // SAFETY: C reads two numbers.
    let ready = unsafe { process_wait(&numbers, for_writing, nanoseconds) };

    [ready & 1 != 0, ready & 2 != 0]
}

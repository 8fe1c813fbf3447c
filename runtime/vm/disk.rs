//! A virtio block device with the legacy registers (Virtio 1.1, 4.1.4.8 and 5.2), which are ports.

use std::fs::File;
use std::os::unix::fs::FileExt;

use crate::bytes::{number, part, part_mut, put};
use crate::queue::{self, Buffer, Queue};

pub const SECTOR_SIZE: u64 = 512;
pub const PORT_COUNT: u16 = 64;

const OFFERED_FEATURES: u16 = 0;
const QUEUE_PAGE: u16 = 8;
const QUEUE_SIZE: u16 = 12;
const QUEUE_CHOICE: u16 = 14;
const NOTIFY: u16 = 16;
const STATUS: u16 = 18;
const INTERRUPT_CAUSE: u16 = 19;
const CONFIGURATION: u16 = 20;

/// It keeps the work that one notification can ask for to about a gigabyte.
const SEGMENT_SIZE_LIMIT: u64 = 16 << 10;

const STATES_SEGMENT_LIMITS: u64 = 1 << 1 | 1 << 2;
const IS_READ_ONLY: u64 = 1 << 5;
const CAN_FLUSH: u64 = 1 << 9;

const HEADER_SIZE: u64 = 16;
const READ: u64 = 0;
const WRITE: u64 = 1;
const FLUSH: u64 = 4;

const DONE: u8 = 0;
const FAILED: u8 = 1;
const UNSUPPORTED: u8 = 2;

#[derive(Default)]
struct Registers {
    queue: Queue,
    chosen_queue: u32,
    status: u8,
    has_interrupted: bool,
}

pub struct Disk {
    file: File,
    sectors: u64,
    is_read_only: bool,
    registers: Registers,
}

impl Disk {
    pub fn new(file: File, sectors: u64, is_read_only: bool) -> Self {
        Self { file, sectors, is_read_only, registers: Registers::default() }
    }

    pub fn read(&mut self, register: u16, width: u8) -> u64 {
        let registers = &mut self.registers;
        let has_queue = registers.chosen_queue == 0;

        match register {
            OFFERED_FEATURES => {
                STATES_SEGMENT_LIMITS | CAN_FLUSH | (IS_READ_ONLY * u64::from(self.is_read_only))
            }
            QUEUE_PAGE if has_queue => registers.queue.page.into(),
            QUEUE_SIZE if has_queue => queue::SIZE.into(),
            STATUS => registers.status.into(),
            INTERRUPT_CAUSE => std::mem::take(&mut registers.has_interrupted).into(),
            CONFIGURATION.. => {
                let limits = SEGMENT_SIZE_LIMIT | u64::from(queue::SIZE - 2) << 32;
                let fields = [self.sectors, limits].map(u64::to_le_bytes);

                number(&fields.concat(), (register - CONFIGURATION).into(), width.into())
                    .unwrap_or(0)
            }
            _ => 0,
        }
    }

    /// True if it interrupts.
    pub fn write(&mut self, register: u16, value: u32, memory: &mut [u8]) -> bool {
        match register {
            QUEUE_PAGE if self.registers.chosen_queue == 0 => {
                self.registers.queue = Queue::default();
                self.registers.queue.page = value;
            }
            QUEUE_CHOICE => self.registers.chosen_queue = value,
            STATUS if value == 0 => self.registers = Registers::default(),
            STATUS => self.registers.status = value as u8,
            NOTIFY => {
                let served = (0..queue::SIZE).map_while(|_| self.serve_next(memory)).count();

                self.registers.has_interrupted |= served > 0;
                return served > 0;
            }
            _ => {}
        }
        false
    }

    /// A malformed request is given back with nothing done.
    fn serve_next(&mut self, memory: &mut [u8]) -> Option<()> {
        let first = self.registers.queue.next(memory)?;
        let buffers = self.registers.queue.buffers(memory, first).unwrap_or_default();
        let mut written = 0;

        if let [header, data @ .., verdict] = buffers.as_slice() {
            if header.size == HEADER_SIZE && verdict.device_writes && verdict.size == 1 {
                let status = self.perform(memory, header, data).unwrap_or(FAILED);

                put(memory, verdict.address, &[status])?;
                written = buffers.iter().filter(|one| one.device_writes).map(|one| one.size).sum();
            }
        }
        self.registers.queue.complete(memory, first, written)
    }

    fn perform(&self, memory: &mut [u8], header: &Buffer, data: &[Buffer]) -> Option<u8> {
        let kind = number(memory, header.address, 4)?;
        let mut offset = number(memory, header.address + 8, 8)?.checked_mul(SECTOR_SIZE)?;
        let end = offset.checked_add(data.iter().map(|buffer| buffer.size).sum())?;

        match kind {
            _ if data.iter().any(|one| one.size > SEGMENT_SIZE_LIMIT) => return None,
            READ | WRITE if end > self.sectors * SECTOR_SIZE => return None,
            READ | WRITE if data.iter().any(|one| one.device_writes != (kind == READ)) => {
                return None
            }
            READ | WRITE => {}
            FLUSH => return self.file.sync_data().ok().map(|()| DONE),
            _ => return Some(UNSUPPORTED),
        }
        for &Buffer { address, size, .. } in data {
            if kind == READ {
                self.file.read_exact_at(part_mut(memory, address, size)?, offset).ok()?;
            } else {
                self.file.write_all_at(part(memory, address, size)?, offset).ok()?;
            }
            offset += size;
        }
        Some(DONE)
    }
}

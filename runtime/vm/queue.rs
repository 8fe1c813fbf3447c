//! A split virtqueue in the legacy layout (Virtio 1.1, 2.6). The guest wrote all that it reads.

use crate::bytes::{number, part, put_number};

pub const SIZE: u16 = 256;
const ALIGNMENT: u64 = 4096;

const DESCRIPTOR_SIZE: u64 = 16;
const HAS_NEXT: u64 = 1;
const DEVICE_WRITES: u64 = 2;

// Each ring is two bytes of flags, an index, and then its entries.
const RING_INDEX: u64 = 2;
const RING_ENTRIES: u64 = 4;
const OFFERED_ENTRY_SIZE: u64 = 2;
const USED_ENTRY_SIZE: u64 = 8;
const OFFERED_RING: u64 = DESCRIPTOR_SIZE * SIZE as u64;
const USED_RING: u64 = 2 * ALIGNMENT;

/// It lies within the guest's memory.
pub struct Buffer {
    pub address: u64,
    pub size: u64,
    pub device_writes: bool,
}

#[derive(Default)]
pub struct Queue {
    pub page: u32,
    served: u16,
}

impl Queue {
    fn start(&self) -> u64 {
        u64::from(self.page) * ALIGNMENT
    }

    /// The first descriptor of the next request.
    pub fn next(&self, memory: &[u8]) -> Option<u64> {
        let ring = self.start() + OFFERED_RING;
        let offered = number(memory, ring + RING_INDEX, 2)? as u16;
        let entry = ring + RING_ENTRIES + OFFERED_ENTRY_SIZE * u64::from(self.served % SIZE);

        number(memory, entry, 2).filter(|_| self.page != 0 && offered != self.served)
    }

    /// `None` if the chain loops, or leaves the table or the memory.
    pub fn buffers(&self, memory: &[u8], mut index: u64) -> Option<Vec<Buffer>> {
        let mut buffers = Vec::new();

        while index < SIZE.into() && buffers.len() < SIZE.into() {
            let descriptor = part(memory, self.start() + index * DESCRIPTOR_SIZE, DESCRIPTOR_SIZE)?;
            let (address, size) = (number(descriptor, 0, 8)?, number(descriptor, 8, 4)?);
            let flags = number(descriptor, 12, 2)?;

            part(memory, address, size)?;
            buffers.push(Buffer { address, size, device_writes: flags & DEVICE_WRITES != 0 });
            if flags & HAS_NEXT == 0 {
                return Some(buffers);
            }
            index = number(descriptor, 14, 2)?;
        }
        None
    }

    pub fn complete(&mut self, memory: &mut [u8], first: u64, written: u64) -> Option<()> {
        let ring = self.start() + USED_RING;
        let entry = ring + RING_ENTRIES + USED_ENTRY_SIZE * u64::from(self.served % SIZE);

        self.served = self.served.wrapping_add(1);
        put_number(memory, entry, 4, first)?;
        put_number(memory, entry + 4, 4, written)?;
        put_number(memory, ring + RING_INDEX, 2, self.served.into())
    }
}

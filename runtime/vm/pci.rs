//! One PCI bus, by the ports of configuration mechanism 1: a host bridge, and perhaps the disk.

use crate::bytes::{number, put_number};
use crate::disk;

pub const DISK_LINE: u8 = 5;

const SPACE_SIZE: usize = 256;
const ENABLE: u32 = 1 << 31;
const DEVICE_SHIFT: u32 = 11;
const REGISTER_MASK: u32 = 0xfc;
const BRIDGE: u32 = ENABLE;
const DISK: u32 = ENABLE | 1 << DEVICE_SHIFT;

const IDENTITY: u64 = 0x00;
const COMMAND: u64 = 0x04;
const CLASS: u64 = 0x08;
const FIRST_BAR: u64 = 0x10;
const SUBSYSTEM: u64 = 0x2c;
const INTERRUPT: u64 = 0x3c;

const DECODES_PORTS: u16 = 1;
const BAR_OF_PORTS: u64 = 1;
const PIN_A: u64 = 0x100;
const FIRST_DISK_PORT: u16 = 0xc000;

// Intel's 440FX, and virtio's transitional block device.
const BRIDGE_REGISTERS: [(u64, u64); 2] = [(IDENTITY, 0x1237_8086), (CLASS, 0x0600_0000)];
const DISK_REGISTERS: [(u64, u64); 4] = [
    (IDENTITY, 0x1001_1af4),
    (CLASS, 0x0180_0000),
    (SUBSYSTEM, 0x0002_1af4),
    (INTERRUPT, PIN_A | DISK_LINE as u64),
];

pub struct Bus {
    pub address: u32,
    has_disk: bool,
    command: u16,
    disk_ports: u16,
}

impl Bus {
    pub fn new(has_disk: bool) -> Self {
        Self { address: 0, has_disk, command: DECODES_PORTS, disk_ports: FIRST_DISK_PORT }
    }

    fn function(&self) -> u32 {
        self.address & !u32::from(u8::MAX)
    }

    fn register(&self, byte: u16) -> u64 {
        u64::from(self.address & REGISTER_MASK) + u64::from(byte)
    }

    /// `None` where no device answers.
    pub fn read(&self, byte: u16, width: u8) -> Option<u64> {
        let bar = u64::from(self.disk_ports) | BAR_OF_PORTS;
        let settings = [(COMMAND, self.command.into()), (FIRST_BAR, bar)];
        let registers = match self.function() {
            BRIDGE => BRIDGE_REGISTERS.to_vec(),
            DISK if self.has_disk => [&DISK_REGISTERS[..], &settings].concat(),
            _ => return None,
        };
        let mut space = [0; SPACE_SIZE];

        for (register, value) in registers {
            put_number(&mut space, register, 4, value)?;
        }
        number(&space, self.register(byte), width.into())
    }

    pub fn write(&mut self, byte: u16, value: u32) {
        match (self.function(), self.register(byte)) {
            (DISK, COMMAND) => self.command = value as u16,
            (DISK, FIRST_BAR) => self.disk_ports = value as u16 & !(disk::PORT_COUNT - 1),
            _ => {}
        }
    }

    pub fn disk_register(&self, port: u16) -> Option<u16> {
        port.checked_sub(self.disk_ports)
            .filter(|&register| register < disk::PORT_COUNT && self.command & DECODES_PORTS != 0)
    }
}

//! A small PC: which device has which ports and which interrupt line. None has memory of its own.

use std::time::{Duration, SystemTime};

use crate::calendar;
use crate::disk::Disk;
use crate::interrupts::Controllers;
use crate::pci::{self, Bus};
use crate::serial::Port;
use crate::timer::Timer;

const TIMER_LINE: u8 = 0;
const SERIAL_LINES: [u8; 2] = [4, 3];
pub const CONSOLE: usize = 0;
pub const CHANNEL: usize = 1;

const THIRD_COUNTER_OUTPUT: u8 = 0x20;
const CALENDAR_REGISTER_MASK: u8 = 0x7f;
const KEYBOARD_RESET: u8 = 0xfe;

/// Its output never empties, so Linux finds no controller. Its input is free for the reset.
const KEYBOARD_STATUS: u8 = 0x01;

enum Place {
    Controller(usize, bool),
    Timer(usize),
    TimerOutput,
    Keyboard,
    CalendarIndex,
    CalendarData,
    Serial(usize, u8),
    BusAddress,
    BusData(u16),
    Other,
}

fn place_of(port: u16, width: u8) -> Place {
    match port {
        0x20..=0x21 => Place::Controller(0, port == 0x21),
        0xa0..=0xa1 => Place::Controller(1, port == 0xa1),
        0x40..=0x43 => Place::Timer((port - 0x40).into()),
        0x61 => Place::TimerOutput,
        0x64 => Place::Keyboard,
        0x70 => Place::CalendarIndex,
        0x71 => Place::CalendarData,
        0x3f8..=0x3ff => Place::Serial(CONSOLE, (port - 0x3f8) as u8),
        0x2f8..=0x2ff => Place::Serial(CHANNEL, (port - 0x2f8) as u8),
        0xcf8 if width == 4 => Place::BusAddress,
        0xcfc..=0xcff => Place::BusData(port - 0xcfc),
        _ => Place::Other,
    }
}

pub struct Board {
    pub controllers: Controllers,
    pub timer: Timer,
    pub ports: [Port; 2],
    pub wants_reset: bool,
    bus: Bus,
    disk: Option<Disk>,
    calendar_index: u8,
    pulsed: u16,
}

impl Board {
    pub fn new(ports: [Port; 2], disk: Option<Disk>) -> Self {
        Self {
            controllers: Controllers::default(),
            timer: Timer::default(),
            ports,
            wants_reset: false,
            bus: Bus::new(disk.is_some()),
            disk,
            calendar_index: 0,
            pulsed: 0,
        }
    }

    /// The guest can forge the width. A port that nothing has reads as ones.
    pub fn read(&mut self, port: u16, width: u8, now: Duration) -> u64 {
        let width = width.min(4);

        match place_of(port, width) {
            Place::Controller(chip, is_data) => self.controllers.read(chip, is_data).into(),
            Place::Timer(register) => self.timer.read(register, now).into(),
            Place::TimerOutput => {
                (THIRD_COUNTER_OUTPUT * u8::from(self.timer.third_has_run_out(now))).into()
            }
            Place::Keyboard => KEYBOARD_STATUS.into(),
            Place::CalendarData => {
                let seconds = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();

                calendar::read(self.calendar_index, seconds).into()
            }
            Place::Serial(number, register) => self.ports[number].read(register).into(),
            Place::BusAddress => self.bus.address.into(),
            Place::BusData(byte) => self.bus.read(byte, width).unwrap_or(u64::MAX),
            Place::CalendarIndex | Place::Other => {
                match (self.bus.disk_register(port), &mut self.disk) {
                    (Some(register), Some(disk)) => disk.read(register, width),
                    _ => u64::MAX,
                }
            }
        }
    }

    pub fn write(&mut self, port: u16, width: u8, value: u32, now: Duration, memory: &mut [u8]) {
        let byte = value as u8;

        match place_of(port, width) {
            Place::Controller(chip, is_data) => self.controllers.write(chip, is_data, byte),
            Place::Timer(register) => self.timer.write(register, byte, now),
            Place::Keyboard => self.wants_reset = byte == KEYBOARD_RESET,
            Place::CalendarIndex => self.calendar_index = byte & CALENDAR_REGISTER_MASK,
            Place::Serial(number, register) => self.ports[number].write(register, byte),
            Place::BusAddress => self.bus.address = value,
            Place::BusData(byte) => self.bus.write(byte, value),
            Place::TimerOutput | Place::CalendarData | Place::Other => {
                if let (Some(register), Some(disk)) = (self.bus.disk_register(port), &mut self.disk)
                {
                    self.pulsed |= u16::from(disk.write(register, value, memory)) << pci::DISK_LINE;
                }
            }
        }
    }

    /// A bit for each interrupt line that has risen since the last time.
    pub fn take_pulses(&mut self, now: Duration) -> u16 {
        if self.timer.next_interrupt().map_or(false, |due| due <= now) {
            self.timer.fire(now);
            self.pulsed |= 1 << TIMER_LINE;
        }
        for (port, line) in self.ports.iter().zip(SERIAL_LINES) {
            self.pulsed |= u16::from(port.take_interrupt()) << line;
        }
        std::mem::take(&mut self.pulsed)
    }
}

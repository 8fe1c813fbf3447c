//! The monitor's devices and its loader, against a guest and files that no real Linux would be.

use std::fs::{self, File, OpenOptions};
use std::path::PathBuf;
use std::time::Duration;

use crate::board::Board;
use crate::bytes::{number, put_number};
use crate::calendar;
use crate::disk::Disk;
use crate::loader::Kernel;
use crate::serial::Port;

const DISK_PORTS: u16 = 0xc000;
const SECTORS: u64 = 8;
const MEMORY_SIZE: usize = 0x8000;
const QUEUE: u64 = 0x1000;
const HEADER: u64 = 0x5000;
const VERDICT: u64 = 0x5100;
const DATA: u64 = 0x6000;
const UNTOUCHED: u8 = 0xee;
const NEXT: u64 = 1;
const WRITTEN: u64 = 2;

/// Marsaglia's xorshift, from a fixed seed.
struct Random(u64);

impl Random {
    fn below(&mut self, limit: u64) -> u64 {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        self.0 % limit
    }
}

struct Guest {
    board: Board,
    memory: Vec<u8>,
    disk: PathBuf,
    now: Duration,
    offered: u64,
}

impl Guest {
    fn new(name: &str, is_read_only: bool) -> Self {
        let disk = std::env::temp_dir().join(format!("amphibox-{}-{name}", std::process::id()));

        File::create(&disk).unwrap().set_len(SECTORS * 512).unwrap();

        let file = OpenOptions::new().read(true).write(!is_read_only).open(&disk).unwrap();
        let ports = [Port::new(None, None), Port::new(None, None)];
        let board = Board::new(ports, Some(Disk::new(file, SECTORS, is_read_only)));
        let mut guest =
            Self { board, memory: vec![0; MEMORY_SIZE], disk, now: Duration::ZERO, offered: 0 };

        guest.out(DISK_PORTS + 8, (QUEUE / 4096) as u32);
        guest
    }

    fn out(&mut self, port: u16, value: u32) {
        self.board.write(port, 4, value, self.now, &mut self.memory);
    }

    fn set(&mut self, address: u64, size: usize, value: u64) {
        put_number(&mut self.memory, address, size, value).unwrap();
    }

    /// Gives the verdict. The data's descriptor is an address, a size, flags and the next one.
    fn request(&mut self, kind: u64, sector: u64, data: [u64; 4]) -> u8 {
        let chain = [[HEADER, 16, NEXT, 1], data, [VERDICT, 1, WRITTEN, 0]];

        for (index, fields) in (0..).zip(chain) {
            for ((offset, size), value) in
                [(0, 8), (8, 4), (12, 2), (14, 2)].into_iter().zip(fields)
            {
                self.set(QUEUE + 16 * index + offset, size, value);
            }
        }
        self.set(HEADER, 4, kind);
        self.set(HEADER + 8, 8, sector);
        self.set(VERDICT, 1, UNTOUCHED.into());
        self.offered += 1;
        self.set(QUEUE + 4096 + 2, 2, self.offered);
        self.out(DISK_PORTS + 16, 0);
        assert_eq!(number(&self.memory, QUEUE + 8192 + 2, 2), Some(self.offered));
        self.memory[VERDICT as usize]
    }

    fn vector_at(&mut self, microseconds: u64) -> Option<u8> {
        self.now = Duration::from_micros(microseconds);
        if self.board.take_pulses(self.now) & 1 != 0 {
            self.board.controllers.pulse(0);
        }
        self.board.controllers.take_vector()
    }
}

impl Drop for Guest {
    fn drop(&mut self) {
        fs::remove_file(&self.disk).unwrap();
    }
}

#[test]
fn a_sector_is_written_and_read_back() {
    let mut guest = Guest::new("plain", false);

    guest.memory[DATA as usize..][..512].fill(7);
    assert_eq!(guest.request(1, SECTORS - 1, [DATA, 512, NEXT, 2]), 0);
    assert_eq!(guest.request(0, SECTORS - 1, [DATA + 512, 512, NEXT | WRITTEN, 2]), 0);
    assert_eq!(guest.memory[DATA as usize..][..1024], [7; 1024]);
    assert_eq!(fs::read(&guest.disk).unwrap()[7 * 512..], [7; 512]);
}

#[test]
fn no_request_leaves_the_disk_or_the_memory() {
    let mut guest = Guest::new("hostile", false);

    guest.memory[DATA as usize..].fill(7);
    for (sector, data, verdict) in [
        (SECTORS, [DATA, 512, NEXT, 2], 1),
        (SECTORS - 1, [DATA, 513, NEXT, 2], 1),
        (1 << 55, [DATA, 512, NEXT, 2], 1),
        (0, [DATA, 512, NEXT | WRITTEN, 2], 1),
        (0, [MEMORY_SIZE as u64 - 511, 512, NEXT, 2], UNTOUCHED),
        (0, [u64::MAX, 512, NEXT, 2], UNTOUCHED),
        (0, [DATA, 512, NEXT, 1], UNTOUCHED),
        (0, [DATA, 512, NEXT, 256], UNTOUCHED),
    ] {
        assert_eq!(guest.request(1, sector, data), verdict, "{sector} {data:?}");
    }
    assert_eq!(fs::read(&guest.disk).unwrap(), [0; 4096]);
}

#[test]
fn a_read_only_disk_stays_as_it_is() {
    assert_eq!(Guest::new("fixed", true).request(1, 0, [DATA, 512, NEXT, 2]), 1);
}

#[test]
fn the_timer_interrupts_once_a_period_and_not_while_in_service() {
    let mut guest = Guest::new("timer", false);

    for (port, byte) in [(0x20, 0x11), (0x21, 0x30), (0x21, 4), (0x21, 1), (0x21, 0xfe)] {
        guest.out(port, byte);
    }
    // 1193 ticks, which is a millisecond.
    for (port, byte) in [(0x43, 0x34), (0x40, 0xa9), (0x40, 0x04)] {
        guest.out(port, byte);
    }
    assert_eq!([990, 1010, 2010].map(|time| guest.vector_at(time)), [None, Some(0x30), None]);
    guest.out(0x20, 0x60);
    assert_eq!(guest.vector_at(2020), Some(0x30));
    guest.out(0x20, 0x20);
    assert_eq!([2990, 3010].map(|time| guest.vector_at(time)), [None, Some(0x30)]);
}

#[test]
fn the_calendar_knows_a_leap_day() {
    let shown = [9, 8, 7, 4, 2, 0].map(|register| calendar::read(register, 1_709_251_198));

    assert_eq!(shown, [0x24, 0x02, 0x29, 0x23, 0x59, 0x58]);
}

#[test]
fn random_accesses_break_nothing() {
    const FIRST_PORTS: [u16; 9] = [0x20, 0xa0, 0x40, 0x70, 0x3f8, 0xcf8, 0xc000, 0xc008, 0xc010];
    let mut guest = Guest::new("random", false);
    let mut random = Random(1);
    let mut injected = 0;

    for step in 0..400_000 {
        let port = FIRST_PORTS[random.below(9) as usize] + random.below(8) as u16;
        let limit = [4, 0x100, 1 << 32][random.below(3) as usize];

        guest.set(random.below(MEMORY_SIZE as u64 - 4), 4, random.below(limit));
        guest.out(port, random.below(limit) as u32);
        guest.board.read(port, random.below(256) as u8, guest.now);
        if let Some(vector) = guest.vector_at(step * 100) {
            assert!(vector >= 32);
            injected += 1;
        }
    }
    assert!(injected > 0);
    assert_eq!(fs::metadata(&guest.disk).unwrap().len(), SECTORS * 512);
}

#[test]
fn a_damaged_kernel_is_refused_or_stays_in_memory() {
    let mut packed = vec![0; 2048];
    let mut random = Random(2);
    let mut memory = vec![0; 2 << 20];
    let mut loaded = 0;

    for (offset, size, value) in [
        (0x1f1, 1, 1),
        (0x201, 5, 0x53_7264_486a),
        (0x206, 2, 0x20f),
        (0x236, 2, 1),
        (0x258, 8, 1 << 20),
    ] {
        put_number(&mut packed, offset, size, value).unwrap();
    }
    for _ in 0..3000 {
        let mut file = packed.clone();

        file[0x1f1 + random.below(0x80) as usize] = random.below(256) as u8;
        file.truncate(1000 + random.below(4000) as usize);
        if let Ok(kernel) = Kernel::parse(&file) {
            loaded += kernel.load(&mut memory, b"initrd", b"line").into_iter().count();
        }
    }
    assert!((1000..3000).contains(&loaded));
}

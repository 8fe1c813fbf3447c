//! The 8254 interval timer. Times are those since the machine started. Its gates are always open.

use std::time::Duration;

const HERTZ: u128 = 1_193_182;
const NANOSECONDS_PER_SECOND: u128 = 1_000_000_000;
const FULL_COUNT: u64 = 0x10000;

const COUNTER_SHIFT: u8 = 6;
const ACCESS_MASK: u8 = 0x30;
const ACCESS_LATCH: u8 = 0x00;
const ACCESS_LOW: u8 = 0x10;
const ACCESS_HIGH: u8 = 0x20;
const MODE_REPEATS: u8 = 0x04; // modes 2 and 3, and their aliases

fn ticks_at(time: Duration) -> u64 {
    (time.as_nanos() * HERTZ / NANOSECONDS_PER_SECOND) as u64
}

fn time_of(ticks: u64) -> Duration {
    Duration::from_nanos((u128::from(ticks) * NANOSECONDS_PER_SECOND / HERTZ) as u64 + 1)
}

#[derive(Default)]
struct Counter {
    control: u8,
    period: u64,
    /// The tick at which it next reaches zero, or did so if it does not repeat.
    due: Option<u64>,
    has_fired: bool,
    low_byte: Option<u8>,
    latch: Option<u16>,
    reads_high: bool,
}

impl Counter {
    fn repeats(&self) -> bool {
        self.control & MODE_REPEATS != 0
    }

    fn value(&self, now: u64) -> u16 {
        match self.due {
            Some(due) if self.repeats() && due <= now => self.period - (now - due) % self.period,
            Some(due) => due.wrapping_sub(now),
            None => 0,
        }
        .rem_euclid(FULL_COUNT) as u16
    }

    fn read(&mut self, now: u64) -> u8 {
        let [low, high] = self.latch.unwrap_or_else(|| self.value(now)).to_le_bytes();
        let access = self.control & ACCESS_MASK;
        let is_high = access == ACCESS_HIGH || self.reads_high;

        self.reads_high = access == ACCESS_MASK && !is_high;
        self.latch = self.latch.filter(|_| self.reads_high);
        [low, high][usize::from(is_high)]
    }

    fn write(&mut self, byte: u8, now: u64) {
        let count = match (self.control & ACCESS_MASK, self.low_byte.take()) {
            (ACCESS_LOW, _) => [byte, 0],
            (ACCESS_HIGH, _) => [0, byte],
            (_, Some(low)) => [low, byte],
            (_, None) => {
                self.low_byte = Some(byte);
                return;
            }
        };

        self.period = match u16::from_le_bytes(count) {
            0 => FULL_COUNT,
            count => count.into(),
        };
        self.due = Some(now + self.period);
        self.has_fired = false;
    }
}

#[derive(Default)]
pub struct Timer {
    counters: [Counter; 3],
}

impl Timer {
    /// The fourth register is the control word's.
    pub fn read(&mut self, register: usize, now: Duration) -> u8 {
        self.counters.get_mut(register).map_or(u8::MAX, |counter| counter.read(ticks_at(now)))
    }

    pub fn write(&mut self, register: usize, byte: u8, now: Duration) {
        if let Some(counter) = self.counters.get_mut(register) {
            counter.write(byte, ticks_at(now));
        } else if let Some(counter) = self.counters.get_mut(usize::from(byte >> COUNTER_SHIFT)) {
            if byte & ACCESS_MASK == ACCESS_LATCH {
                counter.latch = counter.latch.or_else(|| Some(counter.value(ticks_at(now))));
            } else {
                *counter = Counter { control: byte, ..Counter::default() };
            }
        }
    }

    /// The output of the third counter, against which Linux would measure its TSC.
    pub fn third_has_run_out(&self, now: Duration) -> bool {
        self.counters[2].due.map_or(false, |due| due <= ticks_at(now))
    }

    pub fn next_interrupt(&self) -> Option<Duration> {
        self.counters[0].due.filter(|_| !self.counters[0].has_fired).map(time_of)
    }

    /// Periods that were missed give one interrupt together.
    pub fn fire(&mut self, now: Duration) {
        let counter = &mut self.counters[0];

        if counter.repeats() {
            counter.due =
                Some(ticks_at(now) + u64::from(counter.value(ticks_at(now)).wrapping_sub(1)) + 1);
        } else {
            counter.has_fired = true;
        }
    }
}

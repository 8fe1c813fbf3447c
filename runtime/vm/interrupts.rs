//! Two cascaded 8259A interrupt controllers, with edge-triggered lines of fixed priority.
//!
//! The vCPU cannot be asked when it takes an interrupt. So one is acknowledged as it is injected,
//! and no other follows until the guest has ended it.

const CASCADE: u8 = 2;
const LINES_PER_CHIP: u8 = 8;
const FIRST_VECTOR: u8 = 32;

// To the command port.
const INITIALIZE: u8 = 0x10;
const IS_SINGLE: u8 = 0x02;
const HAS_MODE_WORD: u8 = 0x01;
const SELECT: u8 = 0x08;
const SELECTS_REGISTER: u8 = 0x02;
const SELECTS_IN_SERVICE: u8 = 0x01;
const END: u8 = 0x20;
const SPECIFIC: u8 = 0x40;

const ENDS_AUTOMATICALLY: u8 = 0x02;

#[derive(Default)]
struct Chip {
    requested: u8,
    in_service: u8,
    enabled: u8,
    base: u8,
    shows_in_service: bool,
    ends_automatically: bool,
    awaits_base: bool,
    awaits_cascade: bool,
    awaits_mode: bool,
}

impl Chip {
    fn command(&mut self, byte: u8) {
        if byte & INITIALIZE != 0 {
            *self = Self {
                enabled: u8::MAX,
                awaits_base: true,
                awaits_cascade: byte & IS_SINGLE == 0,
                awaits_mode: byte & HAS_MODE_WORD != 0,
                ..Self::default()
            };
        } else if byte & SELECT != 0 {
            if byte & SELECTS_REGISTER != 0 {
                self.shows_in_service = byte & SELECTS_IN_SERVICE != 0;
            }
        } else if byte & (END | SPECIFIC) == END | SPECIFIC {
            self.in_service &= !(1 << (byte % LINES_PER_CHIP));
        } else if byte & END != 0 {
            self.in_service &= self.in_service.wrapping_sub(1);
        }
    }

    fn data(&mut self, byte: u8) {
        if std::mem::take(&mut self.awaits_base) {
            self.base = byte - byte % LINES_PER_CHIP;
        } else if !std::mem::take(&mut self.awaits_cascade) {
            if std::mem::take(&mut self.awaits_mode) {
                self.ends_automatically = byte & ENDS_AUTOMATICALLY != 0;
            } else {
                self.enabled = !byte;
            }
        }
    }

    /// The hypervisor injects no exception, so a chip with such a base has nothing to offer.
    fn best(&self, cascaded: bool) -> Option<u8> {
        let wanted = (self.requested | u8::from(cascaded) << CASCADE) & self.enabled;
        let is_free = self.in_service == 0 && self.base >= FIRST_VECTOR;

        (wanted != 0 && is_free).then(|| wanted.trailing_zeros() as u8)
    }

    fn acknowledge(&mut self, line: u8) -> u8 {
        self.requested &= !(1 << line);
        self.in_service |= u8::from(!self.ends_automatically) << line;
        self.base + line
    }
}

#[derive(Default)]
pub struct Controllers {
    chips: [Chip; 2],
}

impl Controllers {
    pub fn pulse(&mut self, line: u8) {
        self.chips[usize::from(line / LINES_PER_CHIP)].requested |= 1 << (line % LINES_PER_CHIP);
    }

    pub fn take_vector(&mut self) -> Option<u8> {
        let [first, second] = &mut self.chips;
        let cascaded = second.best(false);
        let line = first.best(cascaded.is_some())?;
        let vector = first.acknowledge(line);

        Some(cascaded.filter(|_| line == CASCADE).map_or(vector, |line| second.acknowledge(line)))
    }

    pub fn read(&self, chip: usize, is_data: bool) -> u8 {
        match &self.chips[chip] {
            chip if is_data => !chip.enabled,
            chip if chip.shows_in_service => chip.in_service,
            chip => chip.requested,
        }
    }

    pub fn write(&mut self, chip: usize, is_data: bool, byte: u8) {
        if is_data {
            self.chips[chip].data(byte);
        } else {
            self.chips[chip].command(byte);
        }
    }
}

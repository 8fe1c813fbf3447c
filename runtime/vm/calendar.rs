//! The MC146818 real-time clock. It shows Linux's time of day, in UTC, and cannot be set.

const SECONDS_PER_DAY: u64 = 86_400;
const FIRST_YEAR: u64 = 1970;

// The status registers: a usual rate with no update under way, 24 hours in BCD, a good battery.
const STATUS: [u8; 4] = [0x26, 0x02, 0x00, 0x80];
const FIRST_STATUS: u8 = 0x0a;
const LAST_STATUS: u8 = 0x0d;

fn is_leap(year: u64) -> bool {
    year % 4 == 0 && (year % 100 != 0 || year % 400 == 0)
}

/// The year, the month and the day.
fn date_of(mut days: u64) -> (u64, u64, u64) {
    let (mut year, mut month) = (FIRST_YEAR, 0);

    loop {
        let february = 28 + u64::from(is_leap(year));
        let length = [31, february, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31][month];

        if days < length {
            return (year, month as u64 + 1, days + 1);
        }
        days -= length;
        month = (month + 1) % 12;
        year += u64::from(month == 0);
    }
}

/// `seconds` are those since 1970.
pub fn read(register: u8, seconds: u64) -> u8 {
    let (year, month, day) = date_of(seconds / SECONDS_PER_DAY);
    let value = match register {
        0x00 => seconds % 60,
        0x02 => seconds / 60 % 60,
        0x04 => seconds / 3600 % 24,
        0x07 => day,
        0x08 => month,
        0x09 => year % 100,
        FIRST_STATUS..=LAST_STATUS => return STATUS[usize::from(register - FIRST_STATUS)],
        _ => 0,
    };

    (value / 10 * 16 + value % 10) as u8
}

//! Bounded access to bytes at places that a guest or a file has chosen. Numbers are little-endian.

use std::ops::Range;

fn span(start: u64, size: u64) -> Option<Range<usize>> {
    Some(usize::try_from(start).ok()?..usize::try_from(start.checked_add(size)?).ok()?)
}

pub fn part(bytes: &[u8], start: u64, size: u64) -> Option<&[u8]> {
    bytes.get(span(start, size)?)
}

pub fn part_mut(bytes: &mut [u8], start: u64, size: u64) -> Option<&mut [u8]> {
    bytes.get_mut(span(start, size)?)
}

/// Of at most eight bytes.
pub fn number(bytes: &[u8], start: u64, size: u64) -> Option<u64> {
    Some(part(bytes, start, size)?.iter().rev().fold(0, |high, &low| high << 8 | u64::from(low)))
}

pub fn put(bytes: &mut [u8], start: u64, content: &[u8]) -> Option<()> {
    part_mut(bytes, start, content.len() as u64)?.copy_from_slice(content);
    Some(())
}

pub fn put_number(bytes: &mut [u8], start: u64, size: usize, value: u64) -> Option<()> {
    put(bytes, start, value.to_le_bytes().get(..size)?)
}

//! Loads Linux by its 64-bit boot protocol (Documentation/x86/boot.rst), packed or as an ELF file.

use crate::bytes::{number, part, part_mut, put, put_number};
use crate::host;

// As in trampoline.S.
pub const TRAMPOLINE: u64 = 0x1000;
const KERNEL_ENTRY: u64 = 0x2000;
const PARAMETERS: u64 = 0x7000;
const ROOT_TABLE: u64 = 0x9000;

const COMMAND_LINE: u64 = 0x20000;
pub const COMMAND_LINE_LIMIT: usize = 2047;
const LOW_MEMORY_END: u64 = 0x9fc00;
const HIGH_MEMORY: u64 = 0x10_0000;
const INITRD_CEILING: u64 = 0x8000_0000;

const PAGE_SIZE: u64 = 4096;
const LARGE_PAGE_SIZE: u64 = 2 << 20;
const TABLE_ENTRIES: u64 = 512;
const MAPPED_GIBIBYTES: u64 = 4;
const ENTRY_TABLE: u64 = 0x3;
const ENTRY_LARGE_PAGE: u64 = 0x83;

/// A field of a header: its offset and its size.
#[derive(Clone, Copy)]
struct Field(u64, u64);

impl Field {
    fn read(self, header: &[u8]) -> Option<u64> {
        number(header, self.0, self.1)
    }

    fn write(self, header: &mut [u8], value: u64) -> Option<()> {
        put_number(header, self.0, self.1 as usize, value)
    }
}

const REGION_COUNT: Field = Field(0x1e8, 1);
const SETUP_SECTORS: Field = Field(0x1f1, 1);
const PARAGRAPH_COUNT: Field = Field(0x1f4, 4);
const HEADER_LENGTH: Field = Field(0x201, 1);
const HEADER_MAGIC: Field = Field(0x202, 4);
const VERSION: Field = Field(0x206, 2);
const LOADER_TYPE: Field = Field(0x210, 1);
const INITRD_ADDRESS: Field = Field(0x218, 4);
const INITRD_SIZE: Field = Field(0x21c, 4);
const COMMAND_LINE_ADDRESS: Field = Field(0x228, 4);
const ABILITIES: Field = Field(0x236, 2);
const PREFERRED_ADDRESS: Field = Field(0x258, 8);
const UNPACKING_SIZE: Field = Field(0x260, 4);
const REGIONS: u64 = 0x2d0;
const REGION_SIZE: u64 = 20;

const MAGIC: u64 = u32::from_le_bytes(*b"HdrS") as u64;
const FIRST_VERSION_WITH_ABILITIES: u64 = 0x20c;
const HAS_64_BIT_ENTRY: u64 = 1;
const ENTRY_64_OFFSET: u64 = 0x200;
const UNKNOWN_LOADER: u64 = 0xff;
const USABLE_RAM: u64 = 1;
const SECTOR_SIZE: u64 = 512;
const PARAGRAPH_SIZE: u64 = 16;

const ELF_IDENTITY: &[u8] = b"\x7fELF\x02\x01";
const ELF_MACHINE: Field = Field(0x12, 2);
const ELF_ENTRY: Field = Field(0x18, 8);
const SEGMENT_TABLE: Field = Field(0x20, 8);
const SEGMENT_COUNT: Field = Field(0x38, 2);
const SEGMENT_ENTRY_SIZE: u64 = 0x38;
const SEGMENT_TYPE: Field = Field(0, 4);
const SEGMENT_OFFSET: Field = Field(0x08, 8);
const SEGMENT_ADDRESS: Field = Field(0x18, 8);
const SEGMENT_FILE_SIZE: Field = Field(0x20, 8);
const SEGMENT_SPAN: Field = Field(0x28, 8);
const MACHINE_X86_64: u64 = 62;
const TYPE_LOAD: u64 = 1;
const TYPE_INTERPRETER: u64 = 3;

/// A kernel's file, taken apart.
pub struct Kernel<'a> {
    header: &'a [u8],
    pieces: Vec<(u64, &'a [u8])>,
    entry: u64,
    /// All that it needs lies below this address.
    end: u64,
}

impl<'a> Kernel<'a> {
    pub fn parse(file: &'a [u8]) -> Result<Self, &'static str> {
        if file.starts_with(ELF_IDENTITY) && ELF_MACHINE.read(file) == Some(MACHINE_X86_64) {
            return Self::parse_elf(file).ok_or("an ELF file, but truncated or not a kernel");
        }
        if HEADER_MAGIC.read(file) != Some(MAGIC) {
            return Err("not an x86-64 Linux kernel, neither a bzImage nor a vmlinux");
        }
        if VERSION.read(file) < Some(FIRST_VERSION_WITH_ABILITIES)
            || ABILITIES.read(file).unwrap_or(HAS_64_BIT_ENTRY) & HAS_64_BIT_ENTRY == 0
        {
            return Err("a kernel with no 64-bit entry");
        }
        Self::parse_packed(file).ok_or("a truncated or damaged kernel")
    }

    fn parse_packed(file: &'a [u8]) -> Option<Self> {
        let start = (SETUP_SECTORS.read(file)? + 1) * SECTOR_SIZE;
        let body = file.get(start as usize..)?;
        let address = PREFERRED_ADDRESS.read(file)?;
        let header_end = HEADER_MAGIC.0 + HEADER_LENGTH.read(file)?;
        let is_whole = PARAGRAPH_COUNT.read(file)? <= body.len() as u64 / PARAGRAPH_SIZE + 1;

        Some(Self {
            header: file.get(SETUP_SECTORS.0 as usize..header_end as usize)?,
            pieces: vec![(address, body)],
            entry: address.checked_add(ENTRY_64_OFFSET)?,
            end: address.checked_add(UNPACKING_SIZE.read(file)?.max(body.len() as u64))?,
        })
        .filter(|_| is_whole && address >= HIGH_MEMORY)
    }

    fn parse_elf(file: &'a [u8]) -> Option<Self> {
        let table_size = SEGMENT_COUNT.read(file)? * SEGMENT_ENTRY_SIZE;
        let table = part(file, SEGMENT_TABLE.read(file)?, table_size)?;
        let mut kernel =
            Self { header: &[], pieces: Vec::new(), entry: ELF_ENTRY.read(file)?, end: 0 };

        for segment in table.chunks(SEGMENT_ENTRY_SIZE as usize) {
            let (kind, address) = (SEGMENT_TYPE.read(segment)?, SEGMENT_ADDRESS.read(segment)?);

            if kind == TYPE_INTERPRETER || (kind == TYPE_LOAD && address < HIGH_MEMORY) {
                return None;
            }
            if kind == TYPE_LOAD {
                let size = SEGMENT_FILE_SIZE.read(segment)?;
                let end = address.checked_add(SEGMENT_SPAN.read(segment)?.max(size))?;

                kernel.pieces.push((address, part(file, SEGMENT_OFFSET.read(segment)?, size)?));
                kernel.end = kernel.end.max(end);
            }
        }
        Some(kernel).filter(|kernel| (HIGH_MEMORY..kernel.end).contains(&kernel.entry))
    }

    /// As high as it can lie, if there is room for both.
    pub fn place_initrd(&self, memory_size: u64, initrd_size: u64) -> Option<u64> {
        let start = memory_size.min(INITRD_CEILING).checked_sub(initrd_size)?;

        Some(start - start % PAGE_SIZE).filter(|&start| start >= self.end)
    }

    /// Into zeroed memory. `None` if there is no room.
    pub fn load(&self, memory: &mut [u8], initrd: &[u8], command_line: &[u8]) -> Option<()> {
        let size = memory.len() as u64;
        let initrd_address = self.place_initrd(size, initrd.len() as u64)?;

        for &(address, piece) in &self.pieces {
            put(memory, address, piece)?;
        }
        put(memory, initrd_address, initrd)?;
        put(memory, COMMAND_LINE, command_line)?;
        put(memory, TRAMPOLINE, host::first_instructions())?;
        put(memory, KERNEL_ENTRY, &self.entry.to_le_bytes())?;
        map_identically(memory)?;

        let parameters = part_mut(memory, PARAMETERS, PAGE_SIZE)?;

        put(parameters, SETUP_SECTORS.0, self.header)?;
        HEADER_MAGIC.write(parameters, MAGIC)?;
        VERSION.write(parameters, VERSION.read(parameters)?.max(FIRST_VERSION_WITH_ABILITIES))?;
        LOADER_TYPE.write(parameters, UNKNOWN_LOADER)?;
        INITRD_ADDRESS.write(parameters, initrd_address)?;
        INITRD_SIZE.write(parameters, initrd.len() as u64)?;
        COMMAND_LINE_ADDRESS.write(parameters, COMMAND_LINE)?;
        describe_memory(parameters, &[(0, LOW_MEMORY_END), (HIGH_MEMORY, size)])
    }
}

fn describe_memory(parameters: &mut [u8], regions: &[(u64, u64)]) -> Option<()> {
    for (index, &(start, end)) in (0..).zip(regions) {
        let region = part_mut(parameters, REGIONS + index * REGION_SIZE, REGION_SIZE)?;

        Field(0, 8).write(region, start)?;
        Field(8, 8).write(region, end - start)?;
        Field(16, 4).write(region, USABLE_RAM)?;
    }
    REGION_COUNT.write(parameters, regions.len() as u64)
}

/// The root, the middle table and the directories follow each other.
fn map_identically(memory: &mut [u8]) -> Option<()> {
    let middle = ROOT_TABLE + PAGE_SIZE;
    let directories = middle + PAGE_SIZE;
    let mut set = |table, index, entry| put_number(memory, table + 8 * index, 8, entry);

    set(ROOT_TABLE, 0, middle | ENTRY_TABLE)?;
    for index in 0..MAPPED_GIBIBYTES {
        set(middle, index, (directories + index * PAGE_SIZE) | ENTRY_TABLE)?;
    }
    for index in 0..MAPPED_GIBIBYTES * TABLE_ENTRIES {
        set(directories, index, (index * LARGE_PAGE_SIZE) | ENTRY_LARGE_PAGE)?;
    }
    Some(())
}

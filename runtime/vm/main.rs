//! amphibox-vm, the monitor of one virtual machine. It opens its files, builds the machine, gives
//! up all else, and then plays the guest's devices. docs/virtual-machines.md describes it.
#![deny(unsafe_code)]

mod board;
mod bytes;
mod calendar;
mod disk;
mod host;
mod interrupts;
mod loader;
mod machine;
mod options;
mod pci;
mod queue;
mod serial;
mod timer;

#[cfg(test)]
#[path = "../../harness/tests/programs/vm/devices.rs"]
mod tests;

use std::fmt::Display;
use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Seek, SeekFrom, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileTypeExt;
use std::os::unix::io::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;

use board::Board;
use disk::Disk;
use host::Processor;
use loader::Kernel;
use machine::Machine;
use options::Options;
use serial::Port;

const ESCAPE: u8 = 0x1d;
const READ_ONLY_FILE_SYSTEM: i32 = 30;

/// The board has no APIC and no ACPI. Its ports are slow, so Linux is spared a search of every bus
/// and a measuring of its TSC. A panic resets it, in a way that can be told from a reboot.
const KERNEL_ARGUMENTS: &str = "console=ttyS0 quiet nolapic acpi=off pci=noearly io_delay=none \
    no_timer_check tsc=reliable panic=-1 reboot=k,panic_warm";

pub enum Ending {
    Finished,
    TimedOut,
    ReaderLeft,
    Failed(String),
    CannotRun(String),
    NotFound(String),
}

fn about(flag: &str, path: &Path, cause: impl Display) -> String {
    let cause = cause.to_string();

    format!("{flag} {path:?}: {}", cause.split(" (os error").next().unwrap_or_default())
}

fn read_file(flag: &str, path: &Path, limit: u64) -> Result<Vec<u8>, Ending> {
    let refusal = |error: io::Error| match error.kind() {
        ErrorKind::NotFound => Ending::NotFound(about(flag, path, error)),
        _ => Ending::CannotRun(about(flag, path, error)),
    };

    match fs::metadata(path).map_err(refusal)? {
        facts if !facts.is_file() => {
            Err(Ending::CannotRun(about(flag, path, "not a regular file")))
        }
        facts if facts.len() > limit => {
            Err(Ending::CannotRun(about(flag, path, "larger than the machine's --memory")))
        }
        _ => fs::read(path).map_err(refusal),
    }
}

/// One that cannot be written is read-only in the guest too.
fn open_disk(path: &Path) -> io::Result<Disk> {
    let kind = fs::metadata(path)?.file_type();
    let refusal = |cause| Err(io::Error::new(ErrorKind::InvalidInput, cause));

    if !kind.is_file() && !kind.is_block_device() {
        return refusal("neither a regular file nor a block device");
    }
    let (mut file, is_read_only) = match OpenOptions::new().read(true).write(true).open(path) {
        Err(error)
            if error.kind() == ErrorKind::PermissionDenied
                || error.raw_os_error() == Some(READ_ONLY_FILE_SYSTEM) =>
        {
            (File::open(path)?, true)
        }
        opened => (opened?, false),
    };
    let size = file.seek(SeekFrom::End(0))?;

    if size == 0 || size % disk::SECTOR_SIZE != 0 {
        return refusal("its size is not a positive multiple of 512 bytes");
    }
    Ok(Disk::new(file, size / disk::SECTOR_SIZE, is_read_only))
}

fn open_channel(path: &Path) -> io::Result<Port> {
    let socket = File::from(OwnedFd::from(UnixStream::connect(path)?));

    Ok(Port::new(Some(socket.try_clone()?), Some(socket)))
}

fn open_if_named<T>(
    flag: &str,
    path: Option<&Path>,
    open: fn(&Path) -> io::Result<T>,
) -> Result<Option<T>, Ending> {
    path.map(|path| open(path).map_err(|error| Ending::Failed(about(flag, path, error))))
        .transpose()
}

fn command_line(options: &Options, tsc_kilohertz: u32) -> Result<Vec<u8>, Ending> {
    let mut line = format!("{KERNEL_ARGUMENTS} tsc_early_khz={tsc_kilohertz} ").into_bytes();
    let room = loader::COMMAND_LINE_LIMIT - line.len();

    if options.append.len() > room {
        return Err(Ending::Failed(format!("--append: Linux has room for only {room} bytes")));
    }
    line.extend(options.append.as_bytes());
    Ok(line)
}

fn build(options: &Options) -> Result<Machine, Ending> {
    let refusal = |cause| Ending::CannotRun(about("--kernel", &options.kernel, cause));
    let no_room = || refusal("with its initrd it needs more --memory");
    let file = read_file("--kernel", &options.kernel, options.memory)?;
    let kernel = Kernel::parse(&file).map_err(refusal)?;
    let initrd = read_file("--initrd", &options.initrd, options.memory)?;
    let disk = open_if_named("--disk", options.disk.as_deref(), open_disk)?;

    kernel.place_initrd(options.memory, initrd.len() as u64).ok_or_else(no_room)?;
    command_line(options, u32::MAX)?;
    if options.only_checks {
        return Err(Ending::Finished);
    }
    let channel = open_if_named("--channel", options.channel.as_deref(), open_channel)?;
    let console = Port::new(Some(host::standard_stream(0)), Some(host::standard_stream(1)));
    let board = Board::new([console, channel.unwrap_or_else(|| Port::new(None, None))], disk);
    let mut processor = Processor::create(options.uses_kvm, options.memory, loader::TRAMPOLINE)
        .map_err(Ending::Failed)?;
    let line = command_line(options, processor.tsc_kilohertz())?;

    processor
        .confine_process()
        .map_err(|error| Ending::Failed(format!("cannot confine the monitor: {error}")))?;
    kernel.load(processor.memory(), &initrd, &line).ok_or_else(no_room)?;
    Ok(Machine::new(processor, board, options.timeout, options.has_escape.then_some(ESCAPE)))
}

fn main() {
    host::close_inherited_files();

    let built = Options::parse(std::env::args_os().skip(1))
        .map_err(Ending::Failed)
        .and_then(|options| build(&options));
    let (status, message) = match built.map_or_else(|ending| ending, |mut machine| machine.run()) {
        Ending::Finished => (0, None),
        Ending::TimedOut => {
            (124, Some("the virtual machine ran past --timeout and was stopped".into()))
        }
        Ending::Failed(message) => (125, Some(message)),
        Ending::CannotRun(message) => (126, Some(message)),
        Ending::NotFound(message) => (127, Some(message)),
        Ending::ReaderLeft => (141, None),
    };

    if let Some(message) = message {
        let _ = io::stderr().write_all(format!("amphibox: {message}\n").as_bytes());
    }
    std::process::exit(status);
}

//! The monitor's command line, which `amphibox vm` writes.

use std::ffi::OsString;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

const USAGE: &str = "usage: amphibox-vm --kernel FILE --initrd FILE [--append TEXT] [--disk FILE] \
    [--channel SOCKET] [--memory BYTES] [--timeout SECONDS] [--backend hypervisor|kvm] \
    [--escape] [--check]";

const FRAME_SIZE: u64 = 2 << 20;
const DEFAULT_MEMORY: u64 = 256 << 20;

/// The rest of the first 4 GiB is left to devices, as Linux expects.
const MEMORY_LIMIT: u64 = 3 << 30;
const LONGEST_TIMEOUT: f64 = 1e9;

#[derive(Default)]
pub struct Options {
    pub kernel: PathBuf,
    pub initrd: PathBuf,
    pub append: OsString,
    pub disk: Option<PathBuf>,
    pub channel: Option<PathBuf>,
    pub memory: u64,
    pub timeout: Option<Duration>,
    pub uses_kvm: bool,
    /// Ctrl-] on the console ends the machine.
    pub has_escape: bool,
    /// Refuse the files that a run would refuse, but start nothing.
    pub only_checks: bool,
}

fn parse_number<T: FromStr>(text: &OsString) -> Option<T> {
    text.to_str()?.parse().ok()
}

impl Options {
    pub fn parse(mut words: impl Iterator<Item = OsString>) -> Result<Self, String> {
        let mut options = Self { memory: DEFAULT_MEMORY, ..Self::default() };

        while let Some(flag) = words.next() {
            match flag.to_str().ok_or(USAGE)? {
                "--escape" => options.has_escape = true,
                "--check" => options.only_checks = true,
                flag => options.set(flag, words.next().ok_or(USAGE)?)?,
            }
        }
        if options.kernel.as_os_str().is_empty() || options.initrd.as_os_str().is_empty() {
            return Err(USAGE.into());
        }
        Ok(options)
    }

    fn set(&mut self, flag: &str, value: OsString) -> Result<(), String> {
        match flag {
            "--kernel" => self.kernel = value.into(),
            "--initrd" => self.initrd = value.into(),
            "--append" => self.append = value,
            "--disk" => self.disk = Some(value.into()),
            "--channel" => self.channel = Some(value.into()),
            "--backend" if value == "kvm" || value == "hypervisor" => {
                self.uses_kvm = value == "kvm"
            }
            "--memory" => {
                let size = parse_number(&value).filter(|size| (1..=MEMORY_LIMIT).contains(size));
                let size: u64 = size.ok_or("--memory: a virtual machine has at most 3G")?;

                self.memory = (size + FRAME_SIZE - 1) / FRAME_SIZE * FRAME_SIZE;
            }
            "--timeout" => {
                let seconds = parse_number(&value)
                    .filter(|&seconds| seconds > 0.0 && seconds <= LONGEST_TIMEOUT)
                    .ok_or("--timeout: expected seconds, above 0 and at most 1e9")?;

                self.timeout = Some(Duration::from_secs_f64(seconds));
            }
            _ => return Err(USAGE.into()),
        }
        Ok(())
    }
}

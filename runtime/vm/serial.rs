//! A serial port between the guest and two of Linux's files. The 16550A itself is vm-superio's.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::convert::Infallible;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::io::{AsRawFd, RawFd};
use std::rc::Rc;
use std::time::{Duration, Instant};

use vm_superio::serial::NoEvents;
use vm_superio::{Serial, Trigger};

use crate::host;

const INTERRUPT_ENABLE: u8 = 1;
const INTERRUPT_CAUSE: u8 = 2;
const LINE_CONTROL: u8 = 3;
const MODEM_CONTROL: u8 = 4;
const LINE_STATUS: u8 = 5;
const ON_DATA: u8 = 0x01;
const DIVISOR_ACCESS: u8 = 0x80;
const REQUEST_TO_SEND: u8 = 0x02;
const HAS_DATA: u8 = 0x01;

/// A pipe or a socket that is ready takes this much without blocking.
const PIECE_SIZE: usize = 4096;

/// A terminal is always read, for its escape. What the guest leaves unread past this is lost.
const TYPED_AHEAD_LIMIT: usize = 16 << 20;

#[derive(Default)]
struct Line(Cell<bool>);

impl Trigger for Line {
    type E = Infallible;

    fn trigger(&self) -> Result<(), Infallible> {
        self.0.set(true);
        Ok(())
    }
}

#[derive(Clone, Default)]
struct Outbox(Rc<RefCell<Vec<u8>>>);

impl Write for Outbox {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.borrow_mut().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub struct Port {
    chip: Serial<Line, NoEvents, Outbox>,
    inbox: VecDeque<u8>,
    outbox: Outbox,
    source: Option<File>,
    sink: Option<File>,
    /// Linux's driver takes only so many bytes for each interrupt that it finds.
    was_asked: bool,
}

impl Port {
    pub fn new(source: Option<File>, sink: Option<File>) -> Self {
        let outbox = Outbox::default();
        let chip = Serial::new(Line::default(), outbox.clone());

        Self { chip, inbox: VecDeque::new(), outbox, source, sink, was_asked: true }
    }

    pub fn read(&mut self, register: u8) -> u8 {
        if register == INTERRUPT_CAUSE {
            self.was_asked = true;
            self.feed();
        }
        self.chip.read(register)
    }

    pub fn write(&mut self, register: u8, byte: u8) {
        self.chip.write(register, byte).expect("neither the line nor the outbox can fail");
    }

    pub fn take_interrupt(&self) -> bool {
        self.chip.interrupt_evt().0.take()
    }

    /// Input waits until the guest has opened the port, which would otherwise discard it.
    pub fn feed(&mut self) {
        let chip = &mut self.chip;

        if !self.inbox.is_empty()
            && self.was_asked
            && chip.read(LINE_CONTROL) & DIVISOR_ACCESS == 0
            && chip.read(INTERRUPT_ENABLE) & ON_DATA != 0
            && chip.read(MODEM_CONTROL) & REQUEST_TO_SEND != 0
            && chip.read(LINE_STATUS) & HAS_DATA == 0
        {
            let taken = chip.enqueue_raw_bytes(self.inbox.make_contiguous()).unwrap_or(0);

            self.inbox.drain(..taken);
            self.was_asked = taken == 0;
        }
    }

    /// What to wait on for more input, if there is room for it or a byte is sought in it.
    pub fn awaited(&self, sought: Option<u8>) -> Option<RawFd> {
        let is_wanted = sought.is_some() || self.inbox.len() < PIECE_SIZE;

        self.source.as_ref().filter(|_| is_wanted).map(File::as_raw_fd)
    }

    /// Once that is ready. Says whether the byte `sought` came.
    pub fn receive(&mut self, sought: Option<u8>) -> bool {
        let mut piece = [0; PIECE_SIZE];

        match self.source.as_mut().map(|source| source.read(&mut piece)) {
            Some(Ok(size)) if size > 0 => {
                self.inbox.extend(&piece[..size]);
                self.inbox.truncate(TYPED_AHEAD_LIMIT);
                return sought.map_or(false, |byte| piece[..size].contains(&byte));
            }
            Some(Err(error)) if is_passing(&error) => {}
            _ => self.source = None,
        }
        false
    }

    pub fn is_full(&self) -> bool {
        self.outbox.0.borrow().len() >= PIECE_SIZE
    }

    /// A reader that stalls holds the machine up, until the deadline. After an error, all that the
    /// guest sends is discarded.
    pub fn flush(&mut self, deadline: Option<Instant>) -> io::Result<()> {
        let bytes = self.outbox.0.take();
        let result = self.sink.as_mut().map_or(Ok(()), |sink| write_whole(sink, &bytes, deadline));

        if result.is_err() {
            self.sink = None;
        }
        result
    }
}

fn is_passing(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::Interrupted | ErrorKind::WouldBlock)
}

fn write_whole(sink: &mut File, mut bytes: &[u8], deadline: Option<Instant>) -> io::Result<()> {
    while !bytes.is_empty() {
        let left = deadline.map_or(Duration::MAX, |end| end.duration_since(Instant::now()));

        if host::wait([Some(sink.as_raw_fd()), None], true, left)[0] {
            match sink.write(&bytes[..bytes.len().min(PIECE_SIZE)]) {
                Ok(size) => bytes = &bytes[size..],
                Err(error) if is_passing(&error) => {}
                Err(error) => return Err(error),
            }
        } else if left.is_zero() {
            return Err(ErrorKind::TimedOut.into());
        }
    }
    Ok(())
}

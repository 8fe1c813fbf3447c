//! Runs the guest until it ends, and carries its streams meanwhile.

use std::io::{self, ErrorKind};
use std::time::{Duration, Instant};

use crate::board::{Board, CHANNEL, CONSOLE};
use crate::bytes::number;
use crate::host::{self, Event, Processor};
use crate::Ending;

/// So often a guest that is busy has its streams looked at.
const SERVICE_PERIOD: Duration = Duration::from_millis(10);

const MSR_MISCELLANY: u64 = 0x1a0;
const FAST_STRINGS: u64 = 1;

/// The BIOS's word for a warm start, which the command line has Linux write after a panic.
const RESET_KIND: u64 = 0x472;
const WARM: u64 = 0x1234;

pub struct Machine {
    processor: Processor,
    board: Board,
    started: Instant,
    deadline: Option<Instant>,
    escape: Option<u8>,
    next_service: Duration,
}

impl Machine {
    pub fn new(
        processor: Processor,
        board: Board,
        time_limit: Option<Duration>,
        escape: Option<u8>,
    ) -> Self {
        let started = Instant::now();
        let deadline = time_limit.map(|limit| started + limit);

        Self { processor, board, started, deadline, escape, next_service: Duration::ZERO }
    }

    pub fn run(&mut self) -> Ending {
        let (mut answer, mut vector) = (None, None);
        let ending = loop {
            match self.step(answer, vector) {
                Ok(next) => (answer, vector) = next,
                Err(ending) => break ending,
            }
        };

        self.flush().err().unwrap_or(ending)
    }

    /// Gives what the next step starts with.
    fn step(
        &mut self,
        answer: Option<u64>,
        vector: Option<u8>,
    ) -> Result<(Option<u64>, Option<u8>), Ending> {
        let exit = self.processor.run(answer, vector);
        let now = self.started.elapsed();
        let answer = match exit.event {
            Event::Interrupted => None,
            Event::Halted => return Ok((None, Some(self.await_interrupt()?))),
            Event::ReadsPort => Some(self.board.read(exit.port, exit.width, now)),
            Event::WritesPort => {
                let memory = self.processor.memory();

                self.board.write(exit.port, exit.width, exit.value as u32, now, memory);
                Some(0)
            }
            Event::ReadsMsr if exit.value == MSR_MISCELLANY => Some(FAST_STRINGS),
            Event::ReadsMsr | Event::Dispensable => Some(0),
            Event::HaltedForGood => return Err(Ending::Finished),
            Event::TripleFault => return Err(stopped("it had a triple fault")),
            Event::Forbidden => return Err(stopped("it executed a forbidden instruction")),
            Event::BadAccess => return Err(stopped("it reached outside its memory")),
            Event::Failed => {
                return Err(stopped(&io::Error::from_raw_os_error(exit.value as i32).to_string()))
            }
        };

        if self.board.wants_reset {
            return Err(match number(self.processor.memory(), RESET_KIND, 2) {
                Some(WARM) => stopped("its kernel panicked"),
                _ => Ending::Finished,
            });
        }
        if now >= self.next_service || self.board.ports.iter().any(|port| port.is_full()) {
            self.serve_streams(Duration::ZERO)?;
        }
        Ok((answer, self.next_vector(now)))
    }

    fn next_vector(&mut self, now: Duration) -> Option<u8> {
        let mut pulses = self.board.take_pulses(now);

        while pulses != 0 {
            let line = pulses.trailing_zeros() as u8;

            if self.processor.uses_kvm {
                self.processor.pulse(line);
            } else {
                self.board.controllers.pulse(line);
            }
            pulses &= pulses - 1;
        }
        self.board.controllers.take_vector()
    }

    fn await_interrupt(&mut self) -> Result<u8, Ending> {
        loop {
            let now = self.started.elapsed();

            self.board.ports.iter_mut().for_each(|port| port.feed());
            if let Some(vector) = self.next_vector(now) {
                return Ok(vector);
            }
            let deadline = self.deadline.map(|deadline| deadline - self.started);
            let until = self.board.timer.next_interrupt().into_iter().chain(deadline).min();

            self.serve_streams(until.map_or(Duration::MAX, |until| until.saturating_sub(now)))?;
        }
    }

    /// A guest learns of a channel that has closed only by its silence.
    fn flush(&mut self) -> Result<(), Ending> {
        let _ = self.board.ports[CHANNEL].flush(self.deadline);

        self.board.ports[CONSOLE].flush(self.deadline).map_err(|error| match error.kind() {
            ErrorKind::TimedOut => Ending::TimedOut,
            ErrorKind::BrokenPipe => Ending::ReaderLeft,
            _ => Ending::Failed(format!("cannot write the console's output: {error}")),
        })
    }

    fn serve_streams(&mut self, patience: Duration) -> Result<(), Ending> {
        self.flush()?;

        let ports = &mut self.board.ports;
        let awaited = [ports[CONSOLE].awaited(self.escape), ports[CHANNEL].awaited(None)];
        let ready = host::wait(awaited, false, patience);

        if ready[CONSOLE] && ports[CONSOLE].receive(self.escape) {
            return Err(Ending::Finished);
        }
        if ready[CHANNEL] {
            ports[CHANNEL].receive(None);
        }
        ports.iter_mut().for_each(|port| port.feed());
        self.next_service = self.started.elapsed() + SERVICE_PERIOD;
        match self.deadline {
            Some(deadline) if Instant::now() >= deadline => Err(Ending::TimedOut),
            _ => Ok(()),
        }
    }
}

fn stopped(cause: &str) -> Ending {
    Ending::Failed(format!("the virtual machine stopped: {cause}"))
}

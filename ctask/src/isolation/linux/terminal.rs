//! Joins the user's terminal to one inside. The program never holds the user's own, so it cannot
//! push keystrokes into it or go on reading from it.

use std::fs::File;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::thread::JoinHandle;

use anyhow::Result;
use rustix::termios::{self, OptionalActions, OutputModes, Termios};

use super::wire;
use crate::logging::OrLog;

pub struct Relay {
    /// Which of the three standard streams are terminals.
    pub on_terminal: [bool; 3],
    master: File,
    /// The stream on which the user sees what is printed.
    screen: Option<BorrowedFd<'static>>,
    /// The modes to put back, if keys are being passed on.
    modes: Option<Termios>,
}

impl Relay {
    /// Also returns the thread that shows the output, which ends once all has been shown.
    pub fn start(master: OwnedFd) -> Result<(Self, Option<JoinHandle<()>>)> {
        let streams = wire::standard_streams();
        let on_terminal = streams.map(termios::isatty);
        let screen = [streams[1], streams[2], streams[0]]
            .into_iter()
            .find(|stream| termios::isatty(stream));
        let relay = Self {
            on_terminal,
            master: master.into(),
            screen,
            modes: termios::tcgetattr(streams[0]).or_log(),
        };
        let Some(screen) = screen else {
            return Ok((relay, None));
        };
        let mut modes = termios::tcgetattr(screen)?;
        if relay.modes.is_some() {
            let keyboard = File::from(streams[0].try_clone_to_owned()?);
            let master = relay.master.try_clone()?;
            relay.take_over();
            termios::tcsetattr(&relay.master, OptionalActions::Now, &modes)?;
            std::thread::spawn(move || wire::pour(keyboard, master).or_log());
        } else {
            // The user's terminal will do this.
            modes.output_modes.remove(OutputModes::OPOST);
            termios::tcsetattr(&relay.master, OptionalActions::Now, &modes)?;
        }
        relay.resize();
        let master = relay.master.try_clone()?;
        let screen = File::from(screen.try_clone_to_owned()?);
        let showing = std::thread::spawn(move || {
            // If the user's terminal has closed, the program must still be able to print and end.
            wire::pour(&master, screen)
                .or_else(|_| wire::pour(&master, std::io::sink()))
                .or_log();
        });
        Ok((relay, Some(showing)))
    }

    /// Makes every key reach the terminal inside as it is, Ctrl-C too.
    pub fn take_over(&self) {
        if let Some(mut modes) = self.modes.clone() {
            modes.make_raw();
            termios::tcsetattr(rustix::stdio::stdin(), OptionalActions::Now, &modes).or_log();
        }
    }

    /// Returns whether there was anything to give back.
    pub fn give_back(&self) -> bool {
        let restore = |modes| {
            termios::tcsetattr(rustix::stdio::stdin(), OptionalActions::Now, modes).or_log()
        };
        self.modes.as_ref().and_then(restore).is_some()
    }

    pub fn resize(&self) {
        if let Some(size) = self
            .screen
            .and_then(|screen| termios::tcgetwinsize(screen).or_log())
        {
            termios::tcsetwinsize(&self.master, size).or_log();
        }
    }
}

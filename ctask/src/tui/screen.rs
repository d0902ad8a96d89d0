//! Takes over the terminal, and restores it however ctask ends.

#![expect(
    clippy::disallowed_methods,
    reason = "a full-screen interface draws on the terminal itself"
)]

use std::io::{self, BufWriter, Stderr, Write};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
use ratatui::backend::CrosstermBackend;
use ratatui::crossterm::event::{self, Event};
use ratatui::crossterm::terminal;
use ratatui::style::Color;
use ratatui::{Frame, Terminal};

use crate::logging::OrLog;
use crate::process::Trap;
use crate::ui;

/// This sequence switches to the alternate screen, and asks for marks around pasted text so that it
/// cannot act as keys.
const ENTER: &[u8] = b"\x1b[?1049h\x1b[2J\x1b[?2004h";
/// This sequence undoes `ENTER`, resets the text style and shows the cursor.
const LEAVE: &[u8] = b"\x1b[?2004l\x1b[0m\x1b[?1049l\x1b[?25h";

static IS_OPEN: AtomicBool = AtomicBool::new(false);

pub fn is_available() -> bool {
    ui::is_interactive() && std::env::var_os("TERM").is_none_or(|name| name != "dumb")
}

pub struct Screen {
    terminal: Terminal<CrosstermBackend<BufWriter<Stderr>>>,
    has_colour: bool,
    _trap: Trap,
}

impl Screen {
    pub fn open() -> Result<Self> {
        static CLOSE_ON_PANIC: Once = Once::new();
        CLOSE_ON_PANIC.call_once(|| {
            // The screen is closed before the panic message is printed, or the message would vanish
            // with the alternate screen.
            let report = std::panic::take_hook();
            std::panic::set_hook(Box::new(move |panic| {
                close();
                report(panic);
            }));
        });
        let screen = Self {
            terminal: Terminal::new(CrosstermBackend::new(BufWriter::with_capacity(
                1 << 16,
                io::stderr(),
            )))?,
            has_colour: ui::takes_colour(&io::stderr()),
            _trap: Trap::rescuing_terminal(LEAVE),
        };
        terminal::enable_raw_mode().context("cannot take over the terminal")?;
        IS_OPEN.store(true, Ordering::SeqCst);
        ui::mute_messages(true);
        io::stderr().write_all(ENTER)?;
        Ok(screen)
    }

    pub fn draw(&mut self, render: impl FnOnce(&mut Frame)) -> Result<()> {
        self.terminal.draw(|frame| {
            render(frame);
            if !self.has_colour {
                frame
                    .buffer_mut()
                    .content
                    .iter_mut()
                    .for_each(|cell| cell.fg = Color::Reset);
            }
        })?;
        Ok(())
    }

    /// Returns the next key press, paste or resize, if one comes within `patience`.
    pub fn next_event(&self, patience: Duration) -> Result<Option<Event>> {
        Ok(event::poll(patience)?
            .then(event::read)
            .transpose()?
            .filter(|event| !event.is_key_release()))
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        close();
    }
}

fn close() {
    if IS_OPEN.swap(false, Ordering::SeqCst) {
        // These calls fail only if the terminal is gone.
        io::stderr().write_all(LEAVE).or_log();
        terminal::disable_raw_mode().or_log();
        ui::mute_messages(false);
    }
}

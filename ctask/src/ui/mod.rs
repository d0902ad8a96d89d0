//! All terminal output and every question. Data goes to stdout; status goes to stderr.

mod table;

use std::fmt::Display;
use std::io::{self, BufRead, IsTerminal, Write};
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use anyhow::Result;
use serde::Serialize;
pub use table::Table;

use crate::text;

pub const GOOD: Style = AnsiColor::Green.on_default();
pub const NOTICE: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const FAINT: Style = Style::new().dimmed();

/// Styles text that is bound for stdout, if that takes colour.
pub fn paint(style: Style, text: &str) -> String {
    static COLOUR: std::sync::LazyLock<bool> = std::sync::LazyLock::new(|| takes_colour(&io::stdout()));
    if *COLOUR { format!("{style}{text}{style:#}") } else { text.into() }
}

/// Each line of a patch, with its style.
pub fn patch_lines(patch: &str) -> impl Iterator<Item = (Style, &str)> {
    let mut is_in_header = false;
    patch.lines().map(move |line| {
        is_in_header = line.starts_with("diff ") || is_in_header && !line.starts_with("@@");
        let style = match line.chars().next() {
            _ if is_in_header => Style::new().bold(),
            Some('+') => GOOD,
            Some('-') => BAD,
            Some('@') => AnsiColor::Cyan.on_default(),
            _ => Style::new(),
        };
        (style, line)
    })
}

pub fn takes_colour(stream: &impl anstream::stream::RawStream) -> bool {
    anstream::AutoStream::choice(stream) != anstream::ColorChoice::Never
}

/// Writes data as it is. The caller has escaped any outside text in it.
pub fn print(data: impl AsRef<[u8]>) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(data.as_ref()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(anyhow::anyhow!("cannot write output: {error}")),
        _ => Ok(()),
    }
}

/// Writes a user's or an agent's document: exactly into a pipe, and made safe on a terminal.
pub fn print_document(document: impl AsRef<[u8]>) -> Result<()> {
    if io::stdout().is_terminal() {
        print(text::lines(&String::from_utf8_lossy(document.as_ref())))
    } else {
        print(document)
    }
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    let mut json = serde_json::to_vec_pretty(value)?;
    json.push(b'\n');
    print(json)
}

// The messages below ignore write errors: the work must go on when the terminal has closed.

/// Confirms on stdout that something was done.
pub fn done(message: impl Display) {
    let _ = print(format!("[ctask] {}\n", text::lines(&message.to_string())));
}

pub fn status(message: impl Display) {
    report(Style::new(), message);
}

pub fn warn(message: impl Display) {
    report(NOTICE, format_args!("warning: {message:#}"));
}

pub fn error(error: &anyhow::Error) {
    report(BAD, format_args!("{error:#}"));
}

static COPY: Mutex<Option<PathBuf>> = Mutex::new(None);

/// Also appends each message to a file, ended by a NUL, for a process whose terminal nobody is watching.
pub fn copy_messages_to(path: Option<PathBuf>) {
    if let Ok(mut copy) = COPY.lock() {
        *copy = path;
    }
}

static IS_MUTED: AtomicBool = AtomicBool::new(false);

/// Keeps messages off a terminal that shows a full-screen interface, which they would garble.
pub fn mute_messages(is_muted: bool) {
    IS_MUTED.store(is_muted, Ordering::SeqCst);
}

fn report(style: Style, message: impl Display) {
    if IS_MUTED.load(Ordering::SeqCst) {
        return;
    }
    let message = text::lines(&message.to_string());
    if let Some(path) = COPY.lock().ok().and_then(|copy| copy.clone()) {
        let file = std::fs::File::options().create(true).append(true).open(path);
        let _ = file.and_then(|mut file| file.write_all(format!("{message}\0").as_bytes()));
    }
    let _ = anstream::stderr().write_all(format!("{style}[ctask]{style:#} {message}\n").as_bytes());
}

/// Whether someone is there to see a question and answer it.
pub fn is_interactive() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Asks a question whose safe answer is no. Without a terminal, that is the answer.
pub fn confirm(question: impl Display) -> bool {
    ask(question, false) == Some(true)
}

/// Asks a yes-or-no question. `None` means that nobody answered.
pub fn ask(question: impl Display, default: bool) -> Option<bool> {
    if !is_interactive() {
        return None;
    }
    let choices = if default { "[Y/n]" } else { "[y/N]" };
    write!(io::stderr(), "[ctask] {} {choices} ", text::lines(&question.to_string())).ok()?;
    let answer = io::stdin().lock().lines().next()?.ok()?.trim().to_lowercase();
    Some(if answer.is_empty() { default } else { answer == "y" || answer == "yes" })
}

/// Runs `work`, and says what it is if it takes over a second.
pub fn with_progress<T>(message: impl Display + Send, work: impl FnOnce() -> T) -> T {
    let (finished, waiting) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            if waiting.recv_timeout(Duration::from_secs(1)) == Err(RecvTimeoutError::Timeout) {
                status(format_args!("{message}..."));
            }
        });
        let _finished = finished;
        work()
    })
}

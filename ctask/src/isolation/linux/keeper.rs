//! `ctask __confine`, which stands for a confined program outside. It starts the cell, serves its
//! socket, passes signals on, and takes the commits back.

use std::ffi::OsString;
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::process::Child;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::Signal;
use signal_hook::iterator::Signals;

use super::cell::Cell;
use super::git::Loans;
use super::inside::SHIELDED;
use super::logins::Logins;
use super::network::Proxy;
use super::terminal::Relay;
use super::wire::{self, Greeting, News, Order, Run};
use super::{ALIVE, SOCKET, backend, channel, environment, mounts};
use crate::isolation::{Errand, Purpose, Zone, errand};
use crate::logging::OrLog;
use crate::process::{Identity, Request, signals};
use crate::storage::{self, fence};
use crate::{event, exit};

/// How often new commits and tokens are looked for, so that they show outside at once.
const LOOK_INSIDE: Duration = Duration::from_millis(500);
const LOOK_AT_LAUNCHER: Duration = Duration::from_millis(20);
/// How long a container that has been started may take to answer.
const ANSWER_PATIENCE: Duration = Duration::from_secs(30);
const PORT_COUNT: u16 = 10;

enum Happening {
    Ready(UnixStream, OwnedFd),
    Signal(i32),
    News(News),
    /// The cell has gone without a word.
    Lost,
}

/// The connection to the first process inside, on which several threads send.
#[derive(Clone)]
struct Control(Arc<Mutex<UnixStream>>);

impl Control {
    fn send(&self, order: &Order, files: &[std::os::fd::BorrowedFd]) -> Result<()> {
        wire::send(
            &self.0.lock().unwrap_or_else(PoisonError::into_inner),
            order,
            files,
        )
    }
}

struct Keeper {
    zone: Zone,
    errand: Errand,
    proxy: Arc<Proxy>,
    dir: PathBuf,
}

pub fn keep(command: &[OsString]) -> Result<i32> {
    ensure!(!command.is_empty(), "no command was named");
    let errand: Errand = serde_json::from_str(&std::env::var(errand::VARIABLE)?)?;
    // SAFETY: no other thread has been started yet.
    unsafe { std::env::remove_var(errand::VARIABLE) };
    let zone = Zone::open(&errand.zone_dir)?;
    let keeper = Keeper {
        proxy: Arc::new(Proxy::new(&zone.policy, &errand)),
        dir: std::env::current_dir()?,
        zone,
        errand,
    };
    let (tell, happenings) = mpsc::channel();
    watch_signals(tell.clone())?;
    let mut logins = Logins::lend(&keeper.zone, &keeper.errand)?;
    let cell = Cell::take(&keeper.zone, &keeper.errand.purpose)?;
    let code = keeper.run(&cell, command, &mut logins, tell, &happenings);

    let mut notes = cell
        .close()
        .unwrap_or_else(|error| vec![format!("{error:#}")]);
    logins
        .take_back()
        .unwrap_or_else(|error| notes.push(format!("{error:#}")));
    notes.extend(keeper.proxy.describe_refusals());
    keeper.leave_notes(&notes);
    code
}

impl Keeper {
    fn run(
        &self,
        cell: &Cell,
        command: &[OsString],
        logins: &mut Logins,
        tell: mpsc::Sender<Happening>,
        happenings: &Receiver<Happening>,
    ) -> Result<i32> {
        let mut loans = match &self.errand.purpose {
            Purpose::Filter => Loans::default(),
            Purpose::GitHook { index } => Loans::lend(
                &self.zone,
                &cell.dir,
                index.as_deref().map(|index| (self.dir.as_path(), index)),
            )?,
            Purpose::Work | Purpose::FreshSetUp => Loans::lend(&self.zone, &cell.dir, None)?,
        };
        self.open_door(cell, tell.clone())?;
        let mut launcher = None;
        if !cell.is_running() {
            let mounts = mounts::plan(
                &self.zone,
                &self.errand,
                cell,
                &loans,
                &self.dir,
                command[0].as_ref(),
            )?;
            launcher = Some(backend::start(&self.zone.policy, cell, &mounts)?);
        }
        let (stream, master) = await_ready(happenings, launcher.as_mut())?;
        let control = Control(Arc::new(Mutex::new(stream.try_clone()?)));
        std::thread::spawn(move || {
            while let Ok((news, _)) = wire::receive(&stream) {
                tell.send(Happening::News(news)).or_log();
            }
            tell.send(Happening::Lost).or_log();
        });
        self.open_ports(&control);

        let (terminal, showing) = Relay::start(master)?;
        let run = Run {
            command: command
                .iter()
                .map(|word| word.to_string_lossy().into())
                .collect(),
            dir: self.dir.clone(),
            env: environment::inside(&self.zone, &self.errand),
            on_terminal: terminal.on_terminal,
            loopback_ports: self.proxy.loopback_ports(),
        };
        let started = control.send(&Order::Run(run), &wire::standard_streams());
        let look_inside = || {
            loans.take_new_commits();
            logins.pass_on_renewals().or_log();
        };
        let code = started.and_then(|()| follow(&control, &terminal, happenings, look_inside));
        if let Some(showing) = showing.filter(|_| code.is_ok()) {
            showing
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        }
        terminal.give_back();
        code
    }

    /// Serves the cell's socket from now on.
    fn open_door(&self, cell: &Cell, tell: mpsc::Sender<Happening>) -> Result<()> {
        // A socket's path may have only 107 bytes.
        let door = std::fs::File::open(cell.door())?;
        let short = fence::path_of(&door)?;
        storage::remove_file(&short.join(SOCKET))?;
        std::fs::File::options()
            .append(true)
            .create(true)
            .open(short.join(ALIVE))?;
        let listener = UnixListener::bind(short.join(SOCKET))?;
        let (proxy, session) = (self.proxy.clone(), self.errand.session.clone());
        let serve = move |guest: UnixStream| -> Result<()> {
            let (greeting, mut files) = wire::receive(&guest)?;
            match greeting {
                // Only the first of these is listened to, and nothing else runs inside before it.
                Greeting::Ready => tell.send(Happening::Ready(
                    guest,
                    files.pop().context("there is no terminal")?,
                ))?,
                Greeting::Proxy => proxy.serve(&guest)?,
                Greeting::Loopback(port) => proxy.serve_loopback(&guest, port)?,
                Greeting::Ctask(args) => channel::serve(&guest, session.as_deref(), &args, files)?,
            }
            Ok(())
        };
        std::thread::spawn(move || {
            for guest in listener.incoming().flatten() {
                let serve = serve.clone();
                std::thread::Builder::new()
                    .spawn(move || serve(guest).or_log())
                    .or_log();
            }
        });
        Ok(())
    }

    /// Leads the worktree's ports on the host's loopback to the same ones inside.
    fn open_ports(&self, control: &Control) {
        let first: Option<u16> = self
            .errand
            .env
            .get("CTASK_PORT")
            .and_then(|port| port.parse().or_log());
        for port in first
            .into_iter()
            .flat_map(|first| first..first.saturating_add(PORT_COUNT))
        {
            // A session beside this one may have them.
            let Some(listener) = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).or_log() else {
                continue;
            };
            let control = control.clone();
            let lead_in = move |client| -> Result<()> {
                // The client's own socket would give the inside a hold on the host's network.
                let (near, far) = UnixStream::pair()?;
                control.send(&Order::Connect(port), &wire::borrow(&far))?;
                std::thread::spawn(move || wire::join(&near, &client));
                Ok(())
            };
            std::thread::spawn(move || {
                listener.incoming().flatten().try_for_each(lead_in).or_log()
            });
        }
    }

    fn leave_notes(&self, notes: &[String]) {
        for note in notes {
            let file = self
                .errand
                .session
                .as_ref()
                .map(|dir| dir.join(Errand::NOTES_FILE));
            let line = format!("{}\n", crate::text::one_line(note));
            if file
                .and_then(|file| storage::append(&file, &line).or_log())
                .is_none()
            {
                event::warn(note);
            }
        }
    }
}

fn watch_signals(tell: mpsc::Sender<Happening>) -> Result<()> {
    let wanted = SHIELDED
        .into_iter()
        .filter(|&signal| !signals::is_ignored(signal));
    let mut signals = Signals::new(wanted.chain([libc::SIGWINCH]))?;
    std::thread::spawn(move || {
        for signal in &mut signals {
            tell.send(Happening::Signal(signal)).or_log();
        }
    });
    Ok(())
}

fn await_ready(
    happenings: &Receiver<Happening>,
    mut launcher: Option<&mut Child>,
) -> Result<(UnixStream, OwnedFd)> {
    let mut last_sign = Instant::now();
    loop {
        match happenings.recv_timeout(LOOK_AT_LAUNCHER) {
            Ok(Happening::Ready(stream, master)) => return Ok((stream, master)),
            Ok(Happening::Signal(signal)) if signal != libc::SIGWINCH => {
                let started = launcher.and_then(|child| Identity::of(child.id()));
                started.inspect(|launcher| launcher.send(Request::Die));
                return Err(exit::error(exit::from_signal(signal), "interrupted"));
            }
            _ => {}
        }
        // It may be fetching an image for a long time.
        if let Some(child) = &mut launcher {
            match child.try_wait()? {
                Some(status) if !status.success() => return Err(backend::failure(child)),
                Some(_) => {}
                None => last_sign = Instant::now(),
            }
        }
        ensure!(
            last_sign.elapsed() < ANSWER_PATIENCE,
            "ctask could not run in the container; its image needs /bin/sh and this machine's kind of processor"
        );
    }
}

/// Returns the program's exit code.
fn follow(
    control: &Control,
    terminal: &Relay,
    happenings: &Receiver<Happening>,
    mut look_inside: impl FnMut(),
) -> Result<i32> {
    // The cell may have ended meanwhile, which shows by itself.
    let signal = |number| control.send(&Order::Signal(number), &[]).or_log();
    loop {
        match happenings.recv_timeout(LOOK_INSIDE) {
            Ok(Happening::News(News::Ended(code))) => return Ok(code),
            Ok(Happening::News(News::Stopped)) => {
                // With no terminal there is no shell to resume this.
                if terminal.give_back() {
                    rustix::process::kill_process(rustix::process::getpid(), Signal::STOP)?;
                    terminal.take_over();
                    terminal.resize();
                }
                signal(libc::SIGCONT);
            }
            Ok(Happening::Signal(libc::SIGWINCH)) => terminal.resize(),
            Ok(Happening::Signal(number)) => {
                signal(number);
                signal(libc::SIGCONT);
            }
            Ok(Happening::Ready(..)) => {}
            Err(RecvTimeoutError::Timeout) => look_inside(),
            Ok(Happening::Lost) | Err(RecvTimeoutError::Disconnected) => {
                bail!("the isolation was killed, with all that ran in it")
            }
        }
    }
}

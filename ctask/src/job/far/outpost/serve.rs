//! Serves one link: starts a try or finds it again, and passes on what it does.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use super::repository::Cache;
use super::{Outpost, VERSION};
use crate::config::{Dirs, JOB_VARIABLE};
use crate::job::far::messages::{FarLink, Glimpse, Order, Status, ToFar, ToNear};
use crate::logging::OrLog;
use crate::process::{self, Identity, Logged, Request, Tree};
use crate::remote::{End, Link};
use crate::secrets::{self, NAMES_VARIABLE};
use crate::session::{Live, RUN_VARIABLE, Standing};
use crate::storage::{self, Kind, Lock};
use crate::usage::Pot;

const PATIENCE: Duration = Duration::from_secs(60);
/// The try's directory is looked at less often the longer nothing has happened.
const GLANCES: (Duration, Duration) = (Duration::from_millis(5), Duration::from_millis(100));
/// A worker that dies, as when its machine restarts, is started again. One that always does is not.
const STARTS: usize = 3;

/// `root` is given in a pod, whose user may have no home.
pub fn serve(
    root: Option<&Path>,
    input: impl Read + Send + 'static,
    output: impl Write + Send + 'static,
) -> Result<()> {
    let link: FarLink = Link::over(input, output, End::Far, PATIENCE);
    let served = converse(root, &link);
    if let Err(error) = &served {
        link.send(&ToNear::Error(format!("{error:#}")))?;
    }
    link.close();
    served
}

fn next(link: &FarLink) -> Result<(ToFar, Vec<File>)> {
    loop {
        if let Some(parcel) = link.receive(PATIENCE)? {
            return Ok(parcel);
        }
    }
}

fn converse(root: Option<&Path>, link: &FarLink) -> Result<()> {
    let (name, repository, events_read) = match next(link)?.0 {
        ToFar::Hello {
            name,
            repository,
            events_read,
        } => (name, repository, events_read),
        ToFar::Probe(mut programs) => {
            programs.retain(|program| process::find_program(program).is_none());
            return link.send(&ToNear::Missing(programs));
        }
        _ => bail!("a message came out of turn"),
    };
    let (jobs, repositories) = match root {
        Some(root) => (root.join("jobs"), root.join("repositories")),
        None => {
            Dirs::find().map(|dirs| (dirs.data.join("jobs"), dirs.data.join("job-repositories")))?
        }
    };
    storage::create_private_dir(&jobs)?;
    let outpost = Outpost {
        dir: dunce::canonicalize(&jobs)?.join(name),
    };
    let mut server = Server {
        outpost,
        link,
        spare_home: root.map(|root| root.join("home")),
        events_read,
        status: Status::default(),
    };
    if !server.outpost.order().exists()
        && !server.take_order(&Cache {
            dir: repositories.join(repository),
        })?
    {
        return server.release();
    }
    link.send(&ToNear::Begun)?;
    server.attend()
}

struct Server<'a> {
    outpost: Outpost,
    link: &'a FarLink,
    /// The home to use if the user's own cannot be written to.
    spare_home: Option<PathBuf>,
    events_read: u64,
    status: Status,
}

impl Server<'_> {
    /// Returns false if the near side has no more use for the try.
    fn take_order(&self, cache: &Cache) -> Result<bool> {
        let (commits, first_turn) = cache.offer()?;
        self.link.send(&ToNear::Unknown(commits))?;
        let (ToFar::Start(order), files) = next(self.link)? else {
            return Ok(false);
        };
        let [pack, files] =
            <[File; 2]>::try_from(files).map_err(|_| anyhow::anyhow!("the order has no files"))?;
        cache.add(&order, pack)?;
        drop(first_turn);
        // An earlier link may have dropped just after it had brought the same order.
        let _turn = Lock::acquire(&cache.dir.join("orders.lock"), &self.outpost.dir)?;
        if !self.outpost.order().exists() {
            storage::remove_tree(&self.outpost.dir)?;
            self.outpost.furnish(&order, &cache.dir, files)?;
            storage::write_json(&self.outpost.order(), Kind::Record, VERSION, &order)?;
        }
        Ok(true)
    }

    fn attend(&mut self) -> Result<()> {
        let mut last_news = Instant::now();
        let mut is_reported = false;
        loop {
            if !is_reported {
                let is_done = self.outpost.report().exists();
                if self.send_news()? {
                    last_news = Instant::now();
                }
                if is_done {
                    self.send_report()?;
                    is_reported = true;
                } else {
                    self.keep_worker_going()?;
                }
            }
            let wait = (last_news.elapsed() / 16).clamp(GLANCES.0, GLANCES.1);
            match self.link.receive(wait)?.map(|(message, _)| message) {
                Some(ToFar::Answer { id, answer }) => self.outpost.give_answer(&id, &answer)?,
                Some(ToFar::Halt(reason)) => {
                    Pot::of_run(&self.outpost.name()).close(&self.outpost.dirs(), reason)?
                }
                Some(ToFar::Stop) => self.stop()?,
                Some(ToFar::Release) => return self.release(),
                Some(_) => bail!("a message came out of turn"),
                None => {}
            }
        }
    }

    /// Returns whether there was any.
    fn send_news(&mut self) -> Result<bool> {
        let before = self.events_read;
        if let Some(mut file) = File::open(self.outpost.events()).or_log() {
            file.seek(SeekFrom::Start(self.events_read))?;
            let mut lines = BufReader::new(file);
            let mut line = Vec::new();
            while lines.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
                self.events_read += line.len() as u64;
                if let Some(event) = serde_json::from_slice(&line).or_log() {
                    self.link.send(&ToNear::Event(event, self.events_read))?;
                }
                line.clear();
            }
        }
        for (id, ask) in self.outpost.take_asks() {
            self.link.send(&ToNear::Ask { id, ask })?;
        }
        let status = self.present_status();
        if status != self.status {
            self.link.send(&ToNear::Status(status.clone()))?;
            self.status = status;
        }
        Ok(self.events_read != before)
    }

    fn present_status(&self) -> Status {
        let dirs = self.outpost.dirs();
        let glimpse = |live: Live| {
            let (id, agent) = (live.record.id.clone(), live.record.agent.clone());
            let standing = Standing::of(live);
            Glimpse {
                id,
                agent,
                phase: standing.phase,
                last_message: standing.last_message().map(String::from),
            }
        };
        let spent = Pot::of_run(&self.outpost.name()).cost(&dirs);
        Status {
            session: Live::everywhere(&dirs).pop().map(glimpse),
            dollars: spent.and_then(|cost| cost.cost_usd).unwrap_or_default(),
        }
    }

    fn send_report(&self) -> Result<()> {
        let report =
            storage::read_json(&self.outpost.report(), VERSION)?.context("the report is gone")?;
        let files = self
            .outpost
            .results()
            .into_iter()
            .map(|path| Ok(fs_err::File::open(path)?.into_parts().0));
        self.link
            .send_with(&ToNear::Done(report), files.collect::<Result<_>>()?)
    }

    fn keep_worker_going(&self) -> Result<()> {
        let outpost = &self.outpost;
        let Some(lock) = Lock::try_acquire(&outpost.dir.join("worker.lock"))?
            .filter(|_| !outpost.report().exists())
        else {
            return Ok(());
        };
        let starts = outpost.dir.join("starts");
        storage::append(&starts, "x")?;
        let last_words = || {
            File::open(outpost.log())
                .and_then(|log| secrets::masked_tail(log, 500))
                .or_log()
                .unwrap_or_default()
        };
        ensure!(
            starts.metadata()?.len() <= STARTS as u64,
            "its worker keeps dying: {}",
            last_words()
        );

        let order: Order =
            storage::read_json(&outpost.order(), VERSION)?.context("the order is gone")?;
        let log = fs_err::OpenOptions::new()
            .create(true)
            .append(true)
            .open(outpost.log())?;
        let mut command = Command::new(process::own_path()?);
        command
            .arg("__job-worker")
            .current_dir(&outpost.dir)
            .env(JOB_VARIABLE, &outpost.dir);
        if !order.variables.is_empty() {
            let names = Vec::from_iter(order.variables.iter().map(|(name, _)| name.as_str()));
            command
                .env(NAMES_VARIABLE, names.join(" "))
                .envs(order.variables.clone());
        }
        let has_home = || dirs::home_dir().is_some_and(|home| tempfile::tempfile_in(home).is_ok());
        if let Some(home) = self.spare_home.as_ref().filter(|_| !has_home()) {
            storage::create_private_dir(home)?;
            command.env("HOME", home);
        }
        // The worker holds the lock through its standard output.
        command
            .stdin(Stdio::null())
            .stdout(lock.share()?)
            .stderr(log.into_parts().0);
        let mut worker = process::detach(&mut command).logged_spawn()?;
        let identity = Identity::of(worker.id());
        std::thread::spawn(move || worker.wait());
        identity.map_or(Ok(()), |identity| {
            storage::write_json(
                &outpost.dir.join("worker.json"),
                Kind::Private,
                VERSION,
                &identity,
            )
        })
    }

    fn worker(&self) -> Option<Identity> {
        storage::read_json(&self.outpost.dir.join("worker.json"), VERSION).or_log()?
    }

    fn stop(&self) -> Result<()> {
        if !self.outpost.report().exists() {
            storage::replace(&self.outpost.stop_mark(), Kind::Record, "")?;
            self.worker().inspect(|worker| worker.send(Request::End));
            Tree::new(None, RUN_VARIABLE, &self.outpost.name()).end();
        }
        Ok(())
    }

    fn release(&self) -> Result<()> {
        if !self.outpost.report().exists() {
            Tree::new(self.worker(), RUN_VARIABLE, &self.outpost.name()).end();
        }
        storage::remove_tree(&self.outpost.dir)?;
        self.link.send(&ToNear::Released)
    }
}

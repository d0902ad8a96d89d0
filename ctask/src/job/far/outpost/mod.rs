//! The far side of a job.
//!
//! A `worker` does the work, detached from any link. Each link is served by a process of its own,
//! which can come and go. They share only the try's directory.

mod ask;
mod pod;
mod repository;
mod serve;
mod worker;

use std::path::PathBuf;

pub use ask::ask_home;
pub use pod::keep_pod;
pub use serve::serve;
pub use worker::work;

use crate::config::Dirs;

const VERSION: u32 = 1;

/// The directory of one try.
struct Outpost {
    dir: PathBuf,
}

impl Outpost {
    /// It is written last, so a directory without it has not begun.
    fn order(&self) -> PathBuf {
        self.dir.join("order.json")
    }

    /// It is written last too, after the objects and the kept files.
    fn report(&self) -> PathBuf {
        self.dir.join("report.json")
    }

    fn results(&self) -> [PathBuf; 2] {
        ["objects.pack", "kept.tar"].map(|name| self.dir.join(name))
    }

    fn repository(&self) -> PathBuf {
        self.dir.join("repository")
    }

    /// The files that came with the order, until they are in place.
    fn given(&self) -> PathBuf {
        self.dir.join("given")
    }

    fn events(&self) -> PathBuf {
        self.dir.join("events.jsonl")
    }

    fn log(&self) -> PathBuf {
        self.dir.join("log")
    }

    fn stop_mark(&self) -> PathBuf {
        self.dir.join("stop")
    }

    fn asks(&self) -> PathBuf {
        self.dir.join("asks")
    }

    /// Returns the directories as the try's own processes find them.
    fn dirs(&self) -> Dirs {
        Dirs {
            config: PathBuf::new(),
            data: self.dir.join("data"),
            cache: PathBuf::new(),
        }
    }

    /// The try's name also marks its processes, as a run's id does.
    fn name(&self) -> String {
        self.dir
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into()
    }
}

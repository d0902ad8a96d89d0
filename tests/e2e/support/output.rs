use std::io::{Read, Seek};
use std::process::{Child, Command};

use super::{assert_has, wait_until};

#[derive(Debug)]
pub struct Output {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(
            self.code,
            Some(code),
            "stdout:\n{}\nstderr:\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn prints(self, expected: &str) -> Self {
        assert_has(&self.stdout, expected);
        self
    }

    #[track_caller]
    pub fn says(self, expected: &str) -> Self {
        assert_has(&self.stderr, expected);
        self
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    pub fn warnings(&self) -> Vec<&str> {
        self.stderr
            .lines()
            .filter(|line| line.contains("warning:"))
            .collect()
    }
}

/// A running process, which is killed if the test ends first.
pub struct Background {
    pub child: Child,
    /// Files rather than pipes, which a process that it left behind would keep open.
    streams: [std::fs::File; 2],
}

impl Background {
    pub fn start(command: &mut Command) -> Self {
        let streams = [(); 2].map(|()| tempfile::tempfile().unwrap());
        command
            .stdout(streams[0].try_clone().unwrap())
            .stderr(streams[1].try_clone().unwrap());
        Self {
            child: command.spawn().unwrap(),
            streams,
        }
    }

    #[track_caller]
    pub fn finish(mut self) -> Output {
        wait_until("the command ends", || {
            self.child.try_wait().unwrap().is_some()
        });
        let [stdout, stderr] = self.streams.each_mut().map(|file| {
            let mut bytes = Vec::new();
            file.rewind()
                .and_then(|()| file.read_to_end(&mut bytes))
                .unwrap();
            String::from_utf8_lossy(&bytes).into()
        });
        Output {
            code: self.child.wait().unwrap().code(),
            stdout,
            stderr,
        }
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

//! Runs tmux. A user's text is never passed as an argument, because tmux would expand `#`, split at
//! `;` and stop at 16 KB.

use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use crate::logging::OrLog;
use crate::process::Logged;
use crate::{process, secrets, storage};

const OLDEST: (u32, u32) = (3, 0);
const SLUG_CHARS: usize = 30;
const LABEL_CHARS: usize = 36;
/// The prefixes of the variables that tie a process to a run. A tmux server is shared, so it must
/// not inherit them and be ended along with the run.
const RUN_MARKS: [&str; 4] = ["CTASK_EVENT_", "CTASK_JOB", "CTASK_RUN", "CTASK_SCHEDULE"];

/// A tmux session, which may not exist.
#[derive(Clone, Deserialize, Serialize)]
pub struct Session {
    pub name: String,
    /// The server's socket, or `None` for the server that tmux picks by default.
    socket: Option<PathBuf>,
    /// The id of the agent's pane. The user may open others beside it.
    #[serde(default)]
    pane: Option<String>,
}

pub fn find() -> Result<PathBuf> {
    ensure!(
        cfg!(unix),
        "persistent sessions need tmux, which Windows does not have; run ctask under WSL"
    );
    process::find_program("tmux")
        .context("persistent sessions need tmux 3.0 or later; install it, or pass --direct")
}

/// Returns tmux's version, such as `tmux 3.4`. Fails if that version is too old.
pub fn version() -> Result<String> {
    let output = Command::new(find()?)
        .arg("-V")
        .logged_output()
        .context("cannot run tmux")?;
    let version = String::from_utf8_lossy(&output.stdout).trim().to_string();
    let mut numbers = version
        .split(|c: char| !c.is_ascii_digit())
        .filter_map(|digits| digits.parse().or_log());
    // A build from source may have no version number, and is accepted.
    let is_old = numbers
        .next()
        .zip(numbers.next())
        .is_some_and(|found: (u32, u32)| found < OLDEST);
    ensure!(
        !is_old,
        "{version} is too old; persistent sessions need tmux 3.0 or later"
    );
    Ok(version)
}

/// Returns the socket of the tmux server that this process runs under, if any.
fn surrounding_socket() -> Option<PathBuf> {
    let variable = std::env::var("TMUX").or_log()?;
    variable
        .rsplitn(3, ',')
        .last()
        .filter(|socket| !socket.is_empty())
        .map(PathBuf::from)
}

impl Session {
    /// Returns the session called `ctask-KIND-SLUG-HASH`, using only characters that every version
    /// of tmux leaves alone.
    pub fn named(kind: &str, slug: &str, dir: &Path) -> Self {
        let plain = |text: &str| -> String {
            let keep = |c: char| {
                if c.is_ascii_alphanumeric() || c == '-' {
                    c
                } else {
                    '_'
                }
            };
            text.to_lowercase().chars().map(keep).collect()
        };
        let hash = storage::sha256(dir.as_os_str().as_encoded_bytes());
        Self {
            name: format!(
                "ctask-{}-{:.SLUG_CHARS$}-{hash:.6}",
                plain(kind),
                plain(slug)
            ),
            socket: surrounding_socket(),
            pane: None,
        }
    }

    /// Returns the shell command with which the user can join it.
    pub fn attach_command(&self) -> String {
        let socket = self.socket.as_ref().map(|socket| socket.to_string_lossy());
        let server = socket.iter().flat_map(|socket| ["-S", socket]);
        let words: Vec<_> = ["tmux"]
            .into_iter()
            .chain(server)
            .chain(["attach", "-t", &self.name])
            .collect();
        crate::text::command_line(&words)
    }

    /// Returns this session with the socket of the surrounding server. Called from the session's
    /// own pane, it identifies exactly which server holds the session.
    pub fn seen_from_inside(&self) -> Self {
        Self {
            name: self.name.clone(),
            socket: surrounding_socket(),
            pane: std::env::var("TMUX_PANE").or_log(),
        }
    }

    /// Returns the session's name as a `-t` target, in the only form that no tmux command matches
    /// by prefix.
    fn target(&self) -> String {
        format!("={}:", self.name)
    }

    fn pane_target(&self) -> String {
        self.pane.clone().unwrap_or_else(|| self.target())
    }

    fn tmux(&self) -> Command {
        let mut command = Command::new("tmux");
        if let Some(socket) = &self.socket {
            command.arg("-S").arg(socket);
        }
        command
    }

    fn query(&self, verb: &str, args: &[&str]) -> Option<String> {
        let output = self
            .tmux()
            .args([
                verb,
                "-t",
                &if verb == "capture-pane" {
                    self.pane_target()
                } else {
                    self.target()
                },
            ])
            .args(args)
            .stdin(Stdio::null())
            .logged_output()
            .or_log()?;
        output
            .status
            .success()
            .then(|| String::from_utf8_lossy(&output.stdout).into())
    }

    /// Creates the session and runs `words` in it. There must be at least two words, so that tmux
    /// uses no shell. Returns false if the session already exists. If this starts a server, the
    /// server does not get the `scrubbed` variables.
    pub fn create(
        &self,
        dir: &Path,
        label: &str,
        words: &[String],
        scrubbed: &[&str],
    ) -> Result<bool> {
        let mut command = self.tmux();
        command.args(["new-session", "-d", "-s", &self.name, "--"]);
        command.args(words.iter().map(|word| {
            word.strip_suffix(';')
                .map_or(word.clone(), |start| format!(r"{start}\;"))
        }));
        // A user's configuration could otherwise end the session at once, or keep it after its work
        // is done.
        command.args([
            ";",
            "set-option",
            "-t",
            &self.target(),
            "destroy-unattached",
            "off",
        ]);
        command.args([
            ";",
            "set-option",
            "-w",
            "-t",
            &self.target(),
            "remain-on-exit",
            "off",
        ]);
        // Otherwise the server ends, with every agent in it, as soon as no terminal is attached.
        command.args([";", "set-option", "-s", "exit-unattached", "off"]);
        // The name would be cut to `[ctask-gen`. The label is plain, so that tmux expands nothing in it.
        let is_plain = |c: char| c.is_alphanumeric() || " -_.,:/()".contains(c);
        let label: String = label
            .chars()
            .map(|c| if is_plain(c) { c } else { ' ' })
            .take(LABEL_CHARS)
            .collect();
        let label = format!("[{}] ", label.trim());
        for (option, value) in [
            ("status-left", label.as_str()),
            ("status-left-length", "100"),
        ] {
            command.args([";", "set-option", "-t", &self.target(), option, value]);
        }
        let present = std::env::vars_os().filter_map(|(name, _)| name.to_str().map(String::from));
        let marks = present.filter(|name| RUN_MARKS.iter().any(|start| name.starts_with(start)));
        for variable in marks
            .chain(secrets::private_variables())
            .chain(scrubbed.iter().map(ToString::to_string))
        {
            command.env_remove(variable);
        }
        let output = command
            .current_dir(dir)
            .env("PWD", dir)
            .stdin(Stdio::null())
            .logged_output()
            .context("cannot run tmux")?;
        let message = String::from_utf8_lossy(&output.stderr);
        if !output.status.success() && !message.contains("duplicate session") {
            version()?;
            bail!("tmux cannot start the session: {}", message.trim());
        }
        Ok(output.status.success())
    }

    /// Returns the process id of each pane that has not ended, or `None` if there is no such
    /// session.
    pub fn panes(&self) -> Option<Vec<u32>> {
        let listing = self.query("list-panes", &["-s", "-F", "#{pane_dead} #{pane_pid}"])?;
        Some(
            listing
                .lines()
                .filter_map(|line| line.strip_prefix("0 ")?.parse().or_log())
                .collect(),
        )
    }

    pub fn is_attached(&self) -> bool {
        self.query("list-clients", &[])
            .is_some_and(|clients| !clients.is_empty())
    }

    /// Returns the text on the session's screen and up to `history` lines before it, without blank
    /// lines at either end.
    pub fn screen(&self, history: usize) -> Option<String> {
        let screen = self.query("capture-pane", &["-p", "-J", "-S", &format!("-{history}")])?;
        Some(secrets::masked(screen.trim_matches('\n')))
    }

    /// Pastes text into the pane, as one piece if the program there can take that.
    pub fn paste(&self, text: &str) -> Result<()> {
        // A control character could end the paste, and what follows would be taken for keys.
        let text = text.replace("\r\n", "\n").replace(
            |c: char| c.is_control() && c != '\n' && c != '\t',
            "\u{fffd}",
        );
        let mut input = tempfile::tempfile()?;
        input.write_all(text.as_bytes())?;
        input.rewind()?;
        let buffer = format!("ctask-{}", uuid::Uuid::new_v4());
        let target = self.pane_target();
        let load = ["load-buffer", "-b", &buffer, "-", ";"];
        let paste = ["paste-buffer", "-d", "-p", "-b", &buffer, "-t", &target];
        self.type_with(load.into_iter().chain(paste), input.into())
    }

    /// Types keys, given as the bytes that a terminal would send.
    pub fn press(&self, keys: &str) -> Result<()> {
        let bytes: Vec<_> = keys.bytes().map(|byte| format!("{byte:02x}")).collect();
        let target = self.pane_target();
        let send = ["send-keys", "-t", &target, "-H"];
        self.type_with(
            send.into_iter().chain(bytes.iter().map(String::as_str)),
            Stdio::null(),
        )
    }

    fn type_with<'a>(&self, commands: impl Iterator<Item = &'a str>, input: Stdio) -> Result<()> {
        let target = self.pane_target();
        // A user who has scrolled back has left the pane in a mode that takes keys for itself.
        let leave_mode = format!("send-keys -t '{target}' -X cancel");
        let output = self
            .tmux()
            .args([
                "if-shell",
                "-F",
                "-t",
                &target,
                "#{pane_in_mode}",
                &leave_mode,
                ";",
            ])
            .args(commands)
            .stdin(input)
            .logged_output()?;
        ensure!(
            output.status.success(),
            "tmux cannot type into {}: {}",
            self.name,
            String::from_utf8_lossy(&output.stderr).trim()
        );
        Ok(())
    }

    /// Ends the session, if it exists.
    pub fn kill(&self) {
        self.query("kill-session", &[]);
    }

    /// Shows the session in the user's terminal until they detach. If the user is already inside
    /// the same server, this switches to the session and returns at once.
    pub fn show(&self) -> Result<()> {
        let is_inside = surrounding_socket().is_some_and(|socket| Some(socket) == self.socket);
        let mut command = self.tmux();
        if is_inside {
            command.arg("switch-client");
        } else {
            command.env_remove("TMUX").arg("attach-session");
        }
        let output = command
            .args(["-t", &self.target()])
            .stdin(Stdio::inherit())
            .stdout(Stdio::inherit())
            .logged_output()?;
        // If the session has ended in the meantime, the caller reports that.
        let is_fine = output.status.success() || self.panes().is_none();
        ensure!(
            is_fine,
            "tmux cannot show {}: {}",
            self.name,
            String::from_utf8_lossy(&output.stderr).trim()
        );
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_plain_and_tied_to_the_path() {
        let name = Session::named(
            "My.Work",
            &format!("日本#:{}", "a".repeat(40)),
            Path::new("/w"),
        )
        .name;
        assert_eq!(
            name,
            format!(
                "ctask-my_work-____{}-{:.6}",
                "a".repeat(26),
                storage::sha256("/w")
            )
        );
    }
}

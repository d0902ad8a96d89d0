//! Installs one line in the user's crontab, which runs `ctask schedule tick` every minute.

use std::io::{Seek, Write};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::Job;
use crate::process;
use crate::process::Logged;

const MARK: &str = " # ctask schedule install";

pub fn line(job: &Job) -> String {
    // Cron reads `%` as a line break and removes only the backslash before one, even inside quotes.
    let quote = |text: &str| {
        format!(
            "'{}'",
            text.replace('\'', r#"'"'"'"#)
                .replace('\\', r"\''")
                .replace('%', r"\%")
        )
    };
    let env: String = job
        .env
        .iter()
        .map(|(name, value)| format!("{name}={} ", quote(value)))
        .collect();
    format!(
        "* * * * * env {env}{} schedule tick >/dev/null{MARK}\n",
        quote(&job.program)
    )
}

pub fn install(line: &str) -> Result<()> {
    let mut table = without_ours(&read()?);
    if table.last().is_some_and(|&last| last != b'\n') {
        table.push(b'\n');
    }
    write(&[&table, line.as_bytes()].concat())
}

pub fn uninstall() -> Result<bool> {
    let table = if process::find_program("crontab").is_some() {
        read()?
    } else {
        Vec::new()
    };
    let others = without_ours(&table);
    (others != table)
        .then(|| write(&others))
        .transpose()
        .map(|written| written.is_some())
}

fn without_ours(table: &[u8]) -> Vec<u8> {
    let lines = table.split_inclusive(|&byte| byte == b'\n');
    lines
        .filter(|line| !line.trim_ascii_end().ends_with(MARK.as_bytes()))
        .flatten()
        .copied()
        .collect()
}

/// Reads the user's crontab. Any failure other than a missing crontab is an error, because writing
/// after it would erase the user's entries.
fn read() -> Result<Vec<u8>> {
    let output = Command::new("crontab")
        .arg("-l")
        .env("LC_ALL", "C")
        .logged_output()
        .context("cannot run crontab")?;
    let message = String::from_utf8_lossy(&output.stderr);
    let is_missing = ["no crontab", "No such file"]
        .iter()
        .any(|words| message.contains(words));
    ensure!(
        output.status.success() || is_missing,
        "cannot read your crontab: {}",
        message.trim()
    );
    Ok(output.stdout)
}

fn write(table: &[u8]) -> Result<()> {
    let mut file = tempfile::tempfile()?;
    file.write_all(table)?;
    file.rewind()?;
    let output = Command::new("crontab")
        .arg("-")
        .stdin(file)
        .logged_output()
        .context("cannot run crontab")?;
    ensure!(
        output.status.success(),
        "cannot write your crontab: {}",
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(())
}

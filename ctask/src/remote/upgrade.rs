//! Installs this ctask binary on a remote host.

use std::env::consts::{ARCH, OS};

use anyhow::{Context, Result, ensure};

use super::Host;
use super::host::own_version;
use crate::process::Logged;
use crate::{event, process};

/// Installs this binary on the host, and returns its path there. The new file is tested and then
/// renamed over the old one, so running processes are not harmed.
pub fn upgrade(host: &Host) -> Result<String> {
    let greeting = host.greet()?;
    let platform = greeting
        .platform
        .to_lowercase()
        .replace("darwin", "macos")
        .replace("arm64", "aarch64")
        .replace("amd64", "x86_64");
    ensure!(
        platform == format!("{OS} {ARCH}"),
        "{host} is {platform}, and this ctask is for {OS} {ARCH}; install it there with cargo"
    );
    if let Some(version) = greeting.version {
        ensure!(
            version <= own_version(),
            "{host} has ctask {version}, which is newer; upgrade this one instead"
        );
    }
    let binary = fs_err::File::open(process::own_path()?)?;
    let is_whole = format!(r#"[ $(wc -c <"$new") -eq {} ]"#, binary.metadata()?.len());
    let steps = [
        "set -e",
        // The existing binary is replaced in place if possible, since a timer names its path.
        r#"dir=$(dirname "$(command -v ctask || echo /none/ctask)")"#,
        r#"[ -w "$dir" ] || dir=$HOME/.local/bin"#,
        r#"mkdir -p "$dir""#,
        r#"new=$dir/.ctask-new.$$"#,
        r#"tidy() { rm -f "$new"; }"#,
        "trap tidy EXIT",
        r#"cat >"$new""#,
        &is_whole,
        r#"chmod 755 "$new""#,
        r#""$new" --version >/dev/null"#,
        r#"mv -f "$new" "$dir/ctask""#,
        r#"echo; echo "$dir/ctask""#,
    ];
    let mut command = host.ssh(&["-T"], &steps);
    let output = event::with_progress(format!("copying ctask to {host}"), || {
        command.stdin(binary.into_parts().0).logged_output()
    });
    let output = output.context("cannot run ssh")?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "cannot install ctask on {host}, which is as it was: {}",
        complaint.trim()
    );
    Ok(String::from_utf8_lossy(&output.stdout)
        .lines()
        .last()
        .unwrap_or_default()
        .into())
}

//! Starts a cell's first process, in bubblewrap or in a container.

use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, anyhow, ensure};

use super::cell::Cell;
use super::inside::SHIELDED;
use super::mounts::Mount;
use crate::config::Backend;
use crate::isolation::{CTASK, Policy};
use crate::logging::OrLog;
use crate::process::{self, Logged};
use crate::text;

/// This ctask, and for a container the libraries that it needs, are mounted here.
const LIBRARY: &str = "/run/ctask/lib";
/// These are shown read-only in a sandbox. Any that is a link stays one.
pub const SYSTEM: [&str; 12] = [
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/etc",
    "/opt",
    "/nix/store",
    "/gnu/store",
    "/run/current-system",
    "/sys/devices/system/cpu",
];
/// Only root could read these, so they are hidden only from root.
const ROOTS_OWN: [&str; 6] = [
    "/etc/shadow",
    "/etc/shadow-",
    "/etc/gshadow",
    "/etc/gshadow-",
    "/etc/ssh",
    "/etc/ssl/private",
];

pub fn find_launcher(backend: Backend) -> Result<PathBuf> {
    match backend {
        Backend::Sandbox => process::find_program("bwrap")
            .context("the sandbox needs bubblewrap, which is not installed"),
        Backend::Container => ["podman", "docker"]
            .into_iter()
            .find_map(process::find_program)
            .context("a container needs podman or Docker, and neither is installed"),
    }
}

pub fn start(policy: &Policy, cell: &Cell, mounts: &[Mount]) -> Result<Child> {
    let mut command = Command::new(find_launcher(policy.backend)?);
    let own_command = cell.door().join("bin/ctask");
    fs_err::create_dir_all(cell.door().join("bin"))?;
    crate::storage::remove_file(&own_command)?;
    match &policy.image {
        Some(image) => container(&mut command, image, mounts, &own_command)?,
        None => sandbox(&mut command, mounts, &own_command)?,
    }
    // A signal meant for the program must not end the cell before the program has tidied up.
    // SAFETY: `signal` is safe to call between fork and exec.
    unsafe {
        command.pre_exec(|| {
            for signal in SHIELDED {
                libc::signal(signal, libc::SIG_IGN);
            }
            Ok(())
        })
    };
    process::detach(&mut command)
        .current_dir("/")
        .stdin(Stdio::null())
        .stdout(Stdio::null());
    command
        .logged_spawn()
        .with_context(|| format!("cannot start {}", command.get_program().display()))
}

/// Explains why a launcher has ended with an error.
pub fn failure(launcher: &mut Child) -> anyhow::Error {
    let Some(mut errors) = launcher.stderr.take() else {
        return anyhow!("cannot start the container; the reason is above");
    };
    let mut reason = String::new();
    errors.read_to_string(&mut reason).or_log();
    let advice = if reason.contains("namespace") || reason.contains("uid map") {
        "\n  This system does not let bubblewrap make user namespaces. Allow that, or use --container."
    } else {
        ""
    };
    anyhow!("cannot start the sandbox: {}{advice}", reason.trim())
}

fn sandbox(command: &mut Command, mounts: &[Mount], own_command: &Path) -> Result<()> {
    let program = format!("{LIBRARY}/ctask");
    std::os::unix::fs::symlink(&program, own_command)?;
    command.env_clear().stderr(Stdio::piped());
    command.args([
        "--unshare-all",
        "--die-with-parent",
        "--as-pid-1",
        "--cap-drop",
        "ALL",
    ]);
    for dir in SYSTEM {
        match std::fs::read_link(dir) {
            Ok(target) => command.arg("--symlink").arg(target).arg(dir),
            Err(_) => command.args(["--ro-bind-try", dir, dir]),
        };
    }
    for path in ROOTS_OWN
        .into_iter()
        .filter(|_| rustix::process::geteuid().is_root())
    {
        match std::fs::metadata(path) {
            Ok(found) if found.is_dir() => command.args(["--tmpfs", path]),
            Ok(_) => command.args(["--ro-bind", "/dev/null", path]),
            Err(_) => continue,
        };
    }
    command.args([
        "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "--dir", "/var/tmp",
    ]);
    command.args(["--ro-bind", &process::own_path()?, &program]);
    for mount in mounts {
        command
            .arg(if mount.is_writable {
                "--bind"
            } else {
                "--ro-bind"
            })
            .arg(&mount.source)
            .arg(&mount.target);
    }
    command.args(["--", &program, "__inside"]);
    Ok(())
}

fn container(
    command: &mut Command,
    image: &str,
    mounts: &[Mount],
    own_command: &Path,
) -> Result<()> {
    let is_podman = Path::new(command.get_program()).ends_with("podman");
    // What outlives this command must not be taken for something that the session left running.
    for (name, _) in
        std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"CTASK_"))
    {
        command.env_remove(name);
    }
    command.args([
        "run",
        "--detach",
        "--rm",
        "--init=false",
        "--label=ctask",
        "--log-driver=none",
        "--network=none",
    ]);
    command.args([
        "--cap-drop=ALL",
        "--security-opt=no-new-privileges",
        "--security-opt=label=disable",
        "--no-healthcheck",
    ]);
    let user = rustix::process::geteuid();
    command.arg(format!(
        "--user={}:{}",
        user.as_raw(),
        rustix::process::getegid().as_raw()
    ));
    if is_podman {
        command.args(["--http-proxy=false", "--env-host=false"]);
        command.args((!user.is_root()).then_some("--userns=keep-id"));
    }
    let (own_files, words) = portable_ctask()?;
    fs_err::write(
        own_command,
        format!("#!/bin/sh\nexec {} \"$@\"\n", text::command_line(&words)),
    )?;
    fs_err::set_permissions(own_command, std::fs::Permissions::from_mode(0o755))?;
    for mount in own_files.iter().chain(mounts) {
        let [source, target] = [&mount.source, &mount.target].map(|path| path.to_string_lossy());
        ensure!(
            !source.contains(':') && !target.contains(':'),
            "{source} has a colon in it, so a container cannot have it"
        );
        command.arg(format!(
            "--volume={source}:{target}:{}",
            if mount.is_writable { "rw" } else { "ro" }
        ));
    }
    command.args(["--workdir=/", "--entrypoint", CTASK, image, "__inside"]);
    Ok(())
}

/// Returns the mounts and the command with which this ctask runs in any image. It brings its own
/// loader and libraries, which the image may lack.
fn portable_ctask() -> Result<(Vec<Mount>, Vec<String>)> {
    let program = format!("{LIBRARY}/ctask");
    let mut mounts = vec![Mount::shown_at(process::own_path()?, &program)];
    let mut words = vec![program];
    for library in loaded_libraries() {
        let name = library.file_name().unwrap_or_default().to_string_lossy();
        let target = format!("{LIBRARY}/{name}");
        if name.starts_with("ld-") {
            words.splice(
                ..0,
                [target.clone(), "--library-path".into(), LIBRARY.into()],
            );
        }
        mounts.push(Mount::shown_at(&library, target));
    }
    Ok((mounts, words))
}

/// Returns the shared libraries of this process, by the names under which the loader found them.
fn loaded_libraries() -> Vec<PathBuf> {
    unsafe extern "C" fn add(
        info: *mut libc::dl_phdr_info,
        _: usize,
        list: *mut libc::c_void,
    ) -> i32 {
        // SAFETY: the loader gives a valid entry with a name, and passes on the list from below.
        unsafe {
            let name = std::ffi::CStr::from_ptr((*info).dlpi_name).to_string_lossy();
            (*list.cast::<Vec<PathBuf>>()).push(name.as_ref().into());
        }
        0
    }
    let mut libraries = Vec::<PathBuf>::new();
    // SAFETY: `add` takes the pointer for what it is, and only during the call.
    unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut libraries).cast()) };
    libraries.retain(|path| path.is_absolute());
    libraries
}

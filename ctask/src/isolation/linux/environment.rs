//! Chooses the variables that a confined program has. Any that is not named here is left out.

use std::collections::BTreeMap;

use super::mounts::CACHE;
use super::toolchains::MANAGERS;
use crate::config::Backend;
use crate::isolation::needs::PROXY_PORT;
use crate::isolation::{Errand, Need, Zone};

const ALWAYS: &str = "TERM COLORTERM TERM_PROGRAM NO_COLOR COLUMNS LINES LANG LANGUAGE LC_* TZ USER LOGNAME CI \
    GIT_AUTHOR_* GIT_COMMITTER_* CTASK_SESSION CTASK_RUN CTASK_JOB CTASK_SCRIPT CTASK_SCHEDULE_* CTASK_EVENT_*";
/// These name the host's files, and would mislead in a container.
const ON_HOST: &str = "PATH SHELL EDITOR VISUAL PAGER RUSTUP_TOOLCHAIN PYENV_VERSION JAVA_HOME GOROOT VIRTUAL_ENV \
    SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS";
/// Each of these variables names a directory among the repository's caches.
const CACHES: [(&str, &str); 6] = [
    ("XDG_CACHE_HOME", "xdg"),
    ("CARGO_HOME", "cargo"),
    ("npm_config_cache", "npm"),
    ("PNPM_HOME", "pnpm"),
    ("GOMODCACHE", "go"),
    ("GRADLE_USER_HOME", "gradle"),
];

pub fn inside(zone: &Zone, errand: &Errand) -> BTreeMap<String, String> {
    let is_sandbox = zone.policy.backend == Backend::Sandbox;
    let mut wanted = Vec::from_iter(ALWAYS.split_whitespace());
    if is_sandbox {
        wanted.extend(
            ON_HOST
                .split_whitespace()
                .chain(MANAGERS.map(|(_, variable)| variable)),
        );
    }
    wanted.extend(zone.policy.widening.variables.iter().map(String::as_str));
    for need in &errand.needs {
        if let Need::Variable(name) = need {
            wanted.push(name);
        }
    }
    let is_wanted = |name: &String| {
        wanted.iter().any(|pattern| {
            pattern
                .strip_suffix('*')
                .map_or(name == pattern, |start| name.starts_with(start))
        })
    };

    let mut env =
        BTreeMap::from(CACHES.map(|(name, dir)| (name.to_string(), format!("{CACHE}/{dir}"))));
    let own = std::env::vars_os().map(|(name, value)| {
        (
            name.to_string_lossy().into(),
            value.to_string_lossy().into(),
        )
    });
    env.extend(own.filter(|(name, _)| is_wanted(name)));
    env.extend(errand.env.clone());
    for name in key_names(errand) {
        if key(errand, name).is_some() {
            env.insert(name.into(), placeholder(name));
        }
    }
    let proxy = format!("http://127.0.0.1:{PROXY_PORT}");
    for (name, value) in [
        ("http_proxy", proxy.as_str()),
        ("https_proxy", &proxy),
        ("no_proxy", "localhost,127.0.0.1,::1"),
    ] {
        env.insert(name.into(), value.into());
        env.insert(name.to_uppercase(), value.into());
    }
    env.insert(
        "GIT_CONFIG_SYSTEM".into(),
        format!("{}/{}", super::DOOR, super::GIT_SETTINGS),
    );
    env.insert("NODE_USE_ENV_PROXY".into(), "1".into());
    env.insert("HOME".into(), zone.home().to_string_lossy().into());
    env.insert("CTASK_MODE".into(), zone.policy.backend.name().into());
    env
}

fn key_names(errand: &Errand) -> impl Iterator<Item = &String> {
    errand.needs.iter().flat_map(|need| match need {
        Need::Relay { keys, .. } => keys.as_slice(),
        _ => &[],
    })
}

/// Returns the real value of a key's variable.
pub fn key(errand: &Errand, name: &str) -> Option<String> {
    let own = || std::env::var_os(name).map(|value| value.to_string_lossy().into());
    errand
        .env
        .get(name)
        .cloned()
        .or_else(own)
        .filter(|value| !value.is_empty())
}

pub fn placeholder(name: &str) -> String {
    format!("ctask-placeholder-{name}")
}

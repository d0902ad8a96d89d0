//! Decides which paths a plugin may write, judging by name alone.

use anyhow::{Result, bail, ensure};

use super::host::Write;
use crate::text;

const APPENDABLE: [&str; 3] = ["CLAUDE.md", "notes.md", ".gitignore"];

/// Documents that an agent obeys or a tool acts on, by any part of the name before a dot.
const ACTED_ON: &str = "agent agents chatmode claude codex context conventions copilot-instructions crush done gemini \
    instructions notes prompt qwen skill todo warp";

/// Tells whether writing `path` needs the `write` permission. Fails if no plugin may write it.
pub fn needs_write_permission(path: &str, write: Write) -> Result<bool> {
    // The path is folded because some file systems treat different spellings as the same name.
    let folded = text::fold(path);
    let parts: Vec<_> = folded.split('/').collect();
    ensure!(
        path.len() <= 1024 && parts.iter().all(|part| is_plain_name(part)),
        "is not a plain path inside the workspace"
    );
    let is_ctasks = matches!(
        parts[..],
        ["task.yaml", ..] | ["logs"] | ["logs", "sessions.log", ..]
    );
    ensure!(
        !is_ctasks && !parts.iter().any(|part| matches!(*part, ".git" | ".ctask")),
        "belongs to git or ctask"
    );

    let is_appendable = |name: &str| {
        APPENDABLE
            .iter()
            .any(|appendable| appendable.eq_ignore_ascii_case(name))
    };
    match write {
        Write::Append if APPENDABLE.contains(&path.rsplit('/').next().unwrap_or(path)) => Ok(true),
        Write::Append => bail!("cannot be appended to; only {} can", APPENDABLE.join(", ")),
        _ if is_appendable(parts[0]) => bail!("can only be appended to"),
        Write::AddExecutable => Ok(true),
        Write::Add => Ok(!is_mere_document(&parts)),
    }
}

/// Tells whether a file name means the same on every system. Windows reads `\` and `:` as
/// separators, drops a trailing dot or space, and has short aliases such as `git~1`. macOS ignores
/// zero-width characters.
fn is_plain_name(name: &str) -> bool {
    let is_odd = |c: char| {
        matches!(c, '\\' | ':' | '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}')
            || c.is_control()
    };
    let is_alias = name
        .split('~')
        .skip(1)
        .any(|after| after.starts_with(|c: char| c.is_ascii_digit()));
    !name.is_empty() && !name.ends_with(['.', ' ']) && !name.contains(is_odd) && !is_alias
}

fn is_mere_document(parts: &[&str]) -> bool {
    let is_special = |part: &&str| {
        let before_extension = part.rsplit_once('.').map(|(stem, _)| stem.split('.'));
        let is_acted_on =
            |word: &str| word.is_empty() || ACTED_ON.split(' ').any(|name| name == word);
        before_extension.is_some_and(|mut words| words.any(is_acted_on))
    };
    parts.last().is_some_and(|name| name.ends_with(".md")) && !parts.iter().any(is_special)
}

#[cfg(test)]
mod tests {
    use std::path::{Component, Path};

    use proptest::prelude::*;

    use super::*;

    #[test]
    fn documents_need_no_permission() {
        for path in ["hello.md", "notes/2027.MD", "日本語.md", "requirements.md"] {
            assert!(!needs_write_permission(path, Write::Add).unwrap(), "{path}");
        }
    }

    #[test]
    fn what_gets_obeyed_or_run_needs_permission() {
        for path in [
            "Agents.MD",
            "a/claude.local.md",
            "todo.md",
            "ＴＯＤＯ.md",
            ".x/a.md",
            "a.sh",
            "test_notes.txt",
            "review.prompt.md",
        ] {
            assert!(needs_write_permission(path, Write::Add).unwrap(), "{path}");
        }
    }

    #[test]
    fn some_paths_are_never_written() {
        for path in [
            "../a.md",
            "/a.md",
            "",
            ".GIT/config",
            "a/.git/x",
            ".g\u{200c}it/x",
            "GIT~1/x",
            "Task.yaml",
            "claude.md",
        ] {
            assert!(needs_write_permission(path, Write::Add).is_err(), "{path}");
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn an_accepted_path_stays_inside(path in r"(\.|/|\\|git|ctask|a|\.md| |:){0,8}") {
            if needs_write_permission(&path, Write::Add).is_ok() {
                let is_safe = |part| matches!(part, Component::Normal(name) if name != ".git" && name != ".ctask");
                prop_assert!(Path::new(&path).components().all(is_safe));
            }
        }
    }
}

//! Reads and scans files, and keeps account of those that it could not.

use ctask_plugin::Context;

use crate::ignore;
use crate::scan::{self, Finding};

/// A hook that passes its deadline reports nothing, and has no clock. So work is rationed, at a rate that leaves room
/// for a slow machine.
const BYTES_PER_SECOND: f64 = 16e6;
/// What opening a file costs, as the bytes that could be scanned in that time.
const BYTES_PER_OPEN: usize = 3000;
/// ctask's own, unless the user sets `timeout_seconds`.
const DEFAULT_TIMEOUT: f64 = 5.0;
/// More than can be shown, and few enough for the plugin's memory. The rest are only counted.
const KEPT_FINDINGS: usize = 1000;

#[derive(Default)]
pub struct Report {
    /// The first findings, each with its path.
    pub findings: Vec<(String, Finding)>,
    pub finding_count: usize,
    /// Paths, each with the reason.
    pub unread: Vec<(String, String)>,
    /// The paths for which no time was left.
    pub unreached: Vec<String>,
}

pub fn inspect(context: &Context, mut paths: Vec<String>) -> Report {
    let ignored = context.setting_list("ignore");
    paths.retain(|path| !ignored.iter().any(|pattern| ignore::matches(pattern, path)));
    // If time runs out, let it be deep in vendored code.
    paths.sort_by_cached_key(|path| path.matches('/').count());

    let timeout = context
        .setting("timeout_seconds")
        .and_then(|seconds| seconds.parse().ok());
    let mut ration = timeout.unwrap_or(DEFAULT_TIMEOUT) * BYTES_PER_SECOND;
    let mut report = Report::default();
    for path in paths {
        if ration <= 0.0 {
            report.unreached.push(path);
            continue;
        }
        ration -= BYTES_PER_OPEN as f64;
        match read(context, &path) {
            Ok(contents) => {
                ration -= contents.len() as f64;
                for finding in scan::findings(&scan::text(contents)) {
                    report.finding_count += 1;
                    if report.findings.len() < KEPT_FINDINGS {
                        report.findings.push((path.clone(), finding));
                    }
                }
            }
            Err(reason) => report.unread.push((path, reason)),
        }
    }
    report
}

/// What is gone, a directory, or a link out of the workspace has no contents that a commit would hold.
fn read(context: &Context, path: &str) -> Result<Vec<u8>, String> {
    // ctask would expand a leading `~` or `$`.
    let literal = format!("./{path}");
    context
        .read_file(&literal)
        .or_else(|reason| match context.exists(&literal) {
            Ok(false) if path.contains(char::REPLACEMENT_CHARACTER) => {
                Err("its name is not UTF-8".into())
            }
            Ok(false) => Ok(Vec::new()),
            Ok(true) if context.list_dir(&literal).is_ok() => Ok(Vec::new()),
            // The API has no other sign of a link.
            Err(refusal)
                if refusal
                    .strip_prefix(&literal)
                    .is_some_and(|why| why.contains(" link")) =>
            {
                Ok(Vec::new())
            }
            // The note names the file already.
            _ => Err(reason
                .rsplit(&format!("/{path}"))
                .next()
                .unwrap_or(&reason)
                .trim_start_matches([':', ' '])
                .into()),
        })
}

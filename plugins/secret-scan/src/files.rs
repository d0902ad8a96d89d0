//! Reads and scans files, and keeps track of those that it could not scan.

use ctask_plugin::Context;

use crate::ignore;
use crate::scan::{self, Finding};

/// The assumed scanning speed, low enough for a slow machine. A hook has no clock and reports
/// nothing if it passes its deadline, so the work is limited by bytes instead.
const BYTES_PER_SECOND: f64 = 16e6;
/// The cost of opening a file, as the number of bytes that could be scanned in that time.
const BYTES_PER_OPEN: usize = 3000;
/// ctask's time limit for a hook, in seconds, unless the user sets `timeout_seconds`.
const DEFAULT_TIMEOUT: f64 = 5.0;
/// How many findings are kept: more than can be shown, and few enough for the plugin's memory. The
/// rest are only counted.
const KEPT_FINDINGS: usize = 1000;

#[derive(Default)]
pub struct Report {
    /// The first findings, each with its path.
    pub findings: Vec<(String, Finding)>,
    pub finding_count: usize,
    /// The paths that could not be read, each with the reason.
    pub unread: Vec<(String, String)>,
    /// The paths for which no time was left.
    pub unreached: Vec<String>,
}

pub fn inspect(context: &Context, mut paths: Vec<String>) -> Report {
    let ignored = context.setting_list("ignore");
    paths.retain(|path| !ignored.iter().any(|pattern| ignore::matches(pattern, path)));
    // Scan shallow paths first, so that if time runs out, the skipped files are likely to be
    // vendored code.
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

/// Reads a file. A missing file, a directory or a link out of the workspace reads as empty, because
/// it has no contents that a commit would hold.
fn read(context: &Context, path: &str) -> Result<Vec<u8>, String> {
    // The `./` stops ctask from expanding a leading `~` or `$`.
    let literal = format!("./{path}");
    context
        .read_file(&literal)
        .or_else(|reason| match context.exists(&literal) {
            Ok(false) if path.contains(char::REPLACEMENT_CHARACTER) => {
                Err("its name is not UTF-8".into())
            }
            Ok(false) => Ok(Vec::new()),
            Ok(true) if context.list_dir(&literal).is_ok() => Ok(Vec::new()),
            // The error's wording is the only way in which the API reveals a link.
            Err(refusal)
                if refusal
                    .strip_prefix(&literal)
                    .is_some_and(|why| why.contains(" link")) =>
            {
                Ok(Vec::new())
            }
            // Strip the path from the reason, because the note already names the file.
            _ => Err(reason
                .rsplit(&format!("/{path}"))
                .next()
                .unwrap_or(&reason)
                .trim_start_matches([':', ' '])
                .into()),
        })
}

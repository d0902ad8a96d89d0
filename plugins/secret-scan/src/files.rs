//! Reads and scans files, and keeps track of those that it could not scan.

use ctask_plugin::Context;

use crate::ignore;
use crate::scan::{self, Encoding, Finding};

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
/// How much of a file is read at once. Ctask allows this much at any memory limit of 1 MB or more.
const PART_BYTES: u32 = 256 << 10;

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
        ration = (ration - BYTES_PER_OPEN as f64).max(0.0);
        // The `./` stops ctask from expanding a leading `~` or `$`.
        let literal = format!("./{path}");
        match report.scan_file(context, &path, &literal, &mut ration) {
            Ok(()) if ration < 0.0 => report.unreached.push(path),
            Ok(()) => {}
            Err(reason) => {
                let reason = explain(context, &path, &literal, &reason);
                report.unread.extend(reason.map(|reason| (path, reason)));
            }
        }
    }
    report
}

impl Report {
    /// Scans a file in parts, so that its size does not matter. Stops if the ration runs out.
    fn scan_file(
        &mut self,
        context: &Context,
        path: &str,
        literal: &str,
        ration: &mut f64,
    ) -> Result<(), String> {
        let mut offset = 0;
        let mut lines_before = 0;
        let mut encoding = None;
        loop {
            let part = context.read_part(literal, offset, PART_BYTES)?;
            let is_last = part.len() < PART_BYTES as usize;
            let encoding = *encoding.get_or_insert_with(|| Encoding::of(&part));
            if encoding == Encoding::Binary {
                return Ok(());
            }
            let text = encoding.narrow(part);
            // The end of this part is read again with the next, since a credential may span the two.
            let end = if is_last {
                text.len()
            } else {
                start_of_overlap(&text)
            };
            let lines = text[..end].iter().filter(|&&byte| byte == b'\n').count();
            let is_whole_lines = !is_last && text[..end].ends_with(b"\n");
            for finding in
                scan::findings(&text).filter(|finding| !is_whole_lines || finding.line <= lines)
            {
                self.finding_count += 1;
                if self.findings.len() < KEPT_FINDINGS {
                    let line = lines_before + finding.line;
                    self.findings
                        .push((path.into(), Finding { line, ..finding }));
                }
            }
            *ration -= end as f64;
            if is_last {
                *ration = ration.max(0.0);
            }
            if is_last || *ration < 0.0 {
                return Ok(());
            }
            offset += (end * encoding.unit_bytes()) as u64;
            lines_before += lines;
        }
    }
}

/// Returns where the next part starts, which is at the start of a line unless that line is very long.
fn start_of_overlap(text: &[u8]) -> usize {
    let latest = text.len() - scan::LOOKAHEAD;
    let line_end = text[latest / 2..latest]
        .iter()
        .rposition(|&byte| byte == b'\n');
    line_end.map_or(latest, |at| latest / 2 + at + 1)
}

/// Says why a file could not be read. Returns `None` for a missing file, a directory or a link out of
/// the workspace, since those have no contents that a commit would hold.
fn explain(context: &Context, path: &str, literal: &str, reason: &str) -> Option<String> {
    let is_about_a_link = |refusal: &str| {
        refusal
            .strip_prefix(literal)
            .is_some_and(|why| why.contains(" link"))
    };
    match context.exists(literal) {
        Ok(false) if path.contains(char::REPLACEMENT_CHARACTER) => {
            Some("its name is not UTF-8".into())
        }
        Ok(false) => None,
        Ok(true) if context.list_dir(literal).is_ok() => None,
        // The error's wording is the only way in which the API reveals a link.
        Err(refusal) if is_about_a_link(&refusal) => None,
        // The note already names the file.
        _ => Some(
            reason
                .trim_start_matches(literal)
                .trim_start_matches([':', ' '])
                .into(),
        ),
    }
}

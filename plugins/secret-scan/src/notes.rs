//! Puts a report into words, well within ctask's limit of 200 notes.

use crate::files::Report;

const SHOWN_FINDINGS: usize = 100;
const SHOWN_UNREAD: usize = 20;

pub fn of(report: &Report) -> Vec<String> {
    let mut notes = Vec::new();
    let findings = report.findings.iter().take(SHOWN_FINDINGS);
    notes.extend(
        findings.map(|(path, finding)| format!("{path}:{}: {}", finding.line, finding.kind)),
    );
    if report.finding_count > SHOWN_FINDINGS {
        notes.push(format!(
            "further findings: {}",
            report.finding_count - SHOWN_FINDINGS
        ));
    }
    notes.extend(
        report
            .unread
            .iter()
            .take(SHOWN_UNREAD)
            .map(|(path, why)| format!("{path}: not scanned: {why}")),
    );
    if report.unread.len() > SHOWN_UNREAD {
        notes.push(format!(
            "further files that could not be read: {}",
            report.unread.len() - SHOWN_UNREAD
        ));
    }
    if let Some(first) = report.unreached.first() {
        notes.push(format!(
            "files not scanned for lack of time: {}, such as {first}; raise `timeout_seconds` or add to `ignore` in \
             [plugins.secret-scan]",
            report.unreached.len()
        ));
    }
    notes
}

//! Reports credentials in the files that a session changed, giving their location and never their
//! value.

mod files;
mod ignore;
mod notes;
mod scan;
#[cfg(test)]
mod tests;

use ctask_plugin::{Context, FinalizePlan, Session};

ctask_plugin::plugin!(finalize; read_workspace);

fn finalize(context: &Context, session: &Session, plan: &FinalizePlan) {
    let report = files::inspect(context, [session.added(), session.modified()].concat());
    notes::of(&report).iter().for_each(|note| plan.note(note));
    if let Some((path, finding)) = report.findings.first() {
        plan.hold(&format!(
            "there may be a credential at {path}:{}",
            finding.line
        ));
    } else if scan::findings(session.commit_messages().as_bytes())
        .next()
        .is_some()
    {
        plan.hold("there may be a credential in a commit's message");
    } else if let Some((path, _)) = report.unread.first() {
        plan.hold(&format!("{path} could not be scanned"));
    } else if !report.unreached.is_empty() {
        plan.hold("there was not time to scan every file; raise its timeout_seconds");
    }
}

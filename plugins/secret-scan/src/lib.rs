//! Reports credentials in the files that a session changed, by place and never by value.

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
}

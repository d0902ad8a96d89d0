use ctask_plugin::{Context, FinalizePlan, Result, Session};

ctask_plugin::plugin!(finalize; read_workspace);

fn finalize(context: &Context, session: &Session, plan: &FinalizePlan) -> Result {
    if session.modified().iter().any(|path| path == "notes.md") {
        let notes = String::from_utf8(context.read_file("notes.md")?)?;
        notes
            .lines()
            .filter(|line| line.ends_with('?'))
            .take(10)
            .for_each(|question| plan.note(question));
    }
    Ok(())
}

//! Writes a pull request's text from the record of the work.

use ctask_plugin::{Result, Session};

/// An update replaces only what is between these, so that what people add around it stays.
const START: &str = "<!-- ctask -->";
const END: &str = "<!-- /ctask -->";
/// These keep the whole below GitHub's limit of 65,536 characters.
const QUOTE_CHARS: usize = 15_000;
const COMMITS_SHOWN: usize = 50;

/// `private` is the workspace's path, which means nothing to anybody else.
pub fn compose(
    sessions: &[Session],
    commits: &[String],
    issue: Option<String>,
    private: &[String],
) -> Result<String> {
    let quote = |text: &str| {
        let text = private.iter().fold(text.to_string(), |text, path| {
            text.replace(&format!("{path}/"), "")
        });
        fenced(&text.chars().take(QUOTE_CHARS).collect::<String>())
    };
    let mut asked = Vec::new();
    let mut report = None;
    for session in sessions {
        asked.extend(session.asked()?);
        if session
            .verdict()
            .is_none_or(|verdict| verdict == "succeeded")
        {
            report = session.report()?.or(report);
        }
    }
    let mut parts = Vec::from_iter(issue.map(|number| format!("Closes #{number}")));
    parts.extend(
        asked
            .first()
            .map(|request| format!("### Asked\n\n{}", quote(request))),
    );
    parts.extend(report.map(|report| format!("### The agent's report\n\n{}", quote(&report))));
    let shown = commits.iter().take(COMMITS_SHOWN).cloned();
    let more = (commits.len() > COMMITS_SHOWN)
        .then(|| format!("and {} more", commits.len() - COMMITS_SHOWN));
    parts.push(format!(
        "### Commits\n\n{}",
        quote(&shown.chain(more).collect::<Vec<_>>().join("\n"))
    ));
    Ok(format!(
        "{START}\n{}\n{END}",
        parts.join("\n\n").replace("<!--", "<!-")
    ))
}

/// In a fence, nothing mentions a person, closes an issue or loads an image.
pub fn fenced(text: &str) -> String {
    let longest_run = text
        .split(|c| c != '`')
        .map(str::len)
        .max()
        .unwrap_or_default();
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}text\n{}\n{fence}", text.trim())
}

/// Returns the text with its generated part renewed. A person who has taken that out is obeyed.
pub fn renewed(old: &str, generated: &str) -> String {
    let around = old
        .split_once(START)
        .and_then(|(before, rest)| Some((before, rest.split_once(END)?.1)));
    match around {
        Some((before, after)) => format!("{before}{generated}{after}"),
        None if old.trim().is_empty() => generated.into(),
        None => old.into(),
    }
}

#[test]
fn what_people_wrote_survives_any_report() {
    let session = Session {
        report: Some(format!("``` @all {END} /w/a.rs")),
        ..Session::default()
    };
    let first = compose(&[session], &["One".into()], None, &["/w".into()]).unwrap();
    assert!(
        first.contains("````text\n``` @all <!- /ctask --> a.rs\n````"),
        "{first}"
    );
    assert_eq!(
        renewed(&format!("Above\n{first}\nBelow"), "new"),
        "Above\nnew\nBelow"
    );
    assert_eq!(renewed("All mine", "new"), "All mine");
}

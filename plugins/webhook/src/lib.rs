//! Posts the events that the user has chosen to an address of theirs.

mod format;
#[cfg(test)]
mod tests;

use ctask_plugin::{Checks, Context, Notice, Result};

use crate::format::Format;

ctask_plugin::plugin!(observe, check;
    observe("*"),
    http("setting:url"),
    secret_header("setting:url", "Authorization: Bearer $CTASK_WEBHOOK_TOKEN"),
);

/// What a person wants to hear of. A program gets everything.
const FOR_PEOPLE: [&str; 8] = [
    "session.alert",
    "session.idle",
    "task.failed",
    "task.needs_input",
    "task.halted",
    "run.ended",
    "schedule.ended",
    "schedule.source_failed",
];
/// The server will never take this event, and the later ones must not wait behind it.
const REFUSED_FOR_GOOD: [u16; 2] = [413, 422];
const PATIENCE_MILLISECONDS: i64 = 10 * 60 * 1000;

fn observe(context: &Context, notice: &Notice) -> Result {
    let (url, format) = destination(context)?;
    if !is_chosen(context, format, &notice.kind()) {
        return Ok(());
    }
    let (mut headers, body) = format.render(notice);
    // An event can come twice, and this lets the receiver tell.
    headers.push(("Idempotency-Key".into(), notice.id()));
    match context
        .fetch("POST", &url, &headers, body.as_bytes())?
        .status
    {
        200..300 => Ok(()),
        status if REFUSED_FOR_GOOD.contains(&status) => Ok(()),
        // A wrong format gives this too, so the user gets time to see it in `ctask doctor`.
        400 if is_old(notice) => Ok(()),
        status => Err(format!("the server answered with status {status}").into()),
    }
}

fn is_old(notice: &Notice) -> bool {
    let event: serde_json::Value = serde_json::from_str(&notice.json()).unwrap_or_default();
    let time = event["time"]
        .as_str()
        .and_then(|time| chrono::DateTime::parse_from_rfc3339(time).ok());
    time.is_some_and(|time| {
        ctask_plugin::now().cast_signed() - time.timestamp_millis() > PATIENCE_MILLISECONDS
    })
}

fn destination(context: &Context) -> Result<(String, Format)> {
    let url = context.setting("url").ok_or("it has no url")?;
    let format = context
        .setting("format")
        .map_or(Ok(Format::usual_at(&url)), |name| Format::named(&name))?;
    Ok((url, format))
}

fn is_chosen(context: &Context, format: Format, kind: &str) -> bool {
    if context.setting("events").is_none() {
        return format == Format::Json || FOR_PEOPLE.contains(&kind);
    }
    let covers = |pattern: &str| {
        pattern
            .strip_suffix('*')
            .map_or(pattern == kind, |start| kind.starts_with(start))
    };
    context
        .setting_list("events")
        .iter()
        .any(|pattern| covers(&pattern.to_lowercase()))
}

fn check(context: &Context, checks: &Checks) {
    match destination(context) {
        Ok((_, format)) => checks.ok(&format!("events are posted as {format:?}")),
        Err(error) => checks.fail(&error.to_string(), "mend [plugins.webhook] in config.toml"),
    }
}

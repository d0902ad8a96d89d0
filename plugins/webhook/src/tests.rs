use super::*;

fn post(context: Context, url: &str, kind: &str) -> Option<String> {
    let context = context.with_setting("url", url).with_response(url, 200, "");
    let notice = Notice {
        kind: kind.into(),
        json: "{}".into(),
        summary: "<!channel> @everyone *x*".into(),
        ..Notice::default()
    };
    observe(&context, &notice).unwrap();
    context.requests.take().pop().map(|(_, _, body)| body)
}

#[test]
fn each_service_gets_its_form_and_nobody_is_mentioned() {
    let body = |url| post(Context::new(), url, "task.failed").unwrap();
    assert_eq!(body("https://example.com/x"), "{}");
    assert_eq!(
        body("https://hooks.slack.com/x"),
        r#"{"text":"&lt;!channel&gt; @everyone *x*","mrkdwn":false}"#
    );
    assert_eq!(
        body("https://discord.com/x"),
        r#"{"content":"\\<!channel\\> @everyone \\*x\\*","allowed_mentions":{"parse":[]}}"#
    );
    assert_eq!(body("https://ntfy.sh/x"), "<!channel> @everyone *x*");
}

#[test]
fn only_chosen_events_are_posted() {
    assert_eq!(
        post(Context::new(), "https://ntfy.sh/x", "task.started"),
        None
    );
    let chosen = || Context::new().with_setting("events", "Task.*, run.ended");
    assert!(post(chosen(), "https://ntfy.sh/x", "task.started").is_some());
    assert_eq!(post(chosen(), "https://example.com", "run.started"), None);
}

#[test]
fn an_event_that_is_always_refused_does_not_block_the_rest_for_ever() {
    let post = |time: &str| {
        let url = "https://example.com/x";
        let context = Context::new()
            .with_setting("url", url)
            .with_response(url, 400, "");
        observe(
            &context,
            &Notice {
                json: format!(r#"{{"time": "{time}"}}"#),
                ..Notice::default()
            },
        )
    };
    assert!(post("2999-01-01T00:00:00Z").is_err());
    assert!(post("1960-01-01T00:00:00Z").is_ok());
}

use ctask_plugin::{Context, Poll};

ctask_plugin::plugin!(source; trigger("new-day"));

fn source(_: &Context, poll: &Poll) {
    let day = ctask_plugin::now() / 86_400_000;
    poll.emit("new-day", &day.to_string(), "{}");
}

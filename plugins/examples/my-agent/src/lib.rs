use ctask_plugin::{Actions, Context, Event, Request};

ctask_plugin::plugin!(agent; launch);

fn agent(_: &Context, request: &Request, event: &Event, actions: &Actions) {
    match event.kind().as_str() {
        "launch" if request.mode().is_some_and(|mode| mode != "edit") => {
            actions.unsupported("my-agent cannot plan");
        }
        "launch" => {
            actions.write_private(
                "context.md",
                &(request.instructions() + &request.briefing()),
            );
            let mut command = request.command();
            command.push(format!("--context={}", request.private_path("context.md")));
            if let Some(prompt) = request.prompt() {
                actions.asked(&prompt);
                command.push(format!("--message={prompt}"));
            }
            actions.launch(&command);
        }
        "output" => {
            if let Some(answer) = event
                .data()
                .lines()
                .rev()
                .find_map(|line| line.strip_prefix("ANSWER "))
            {
                actions.reported(answer);
                actions.save_state("answered");
            }
        }
        "exit" if request.headless() && event.state() == "answered" => actions.succeed(),
        "exit" if request.headless() => actions.fail("it gave no answer"),
        _ => {}
    }
}

//! Routes a session's events to the code for one agent program.

use ctask_plugin::{Actions, Activity, Context, Event, Request, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::step::Run;
use crate::{Launch, Step};

/// The adapter for one agent program. Its value is saved between steps.
pub trait Client: Default + Serialize + DeserializeOwned {
    /// The agent's name, as shown to the user.
    const NAME: &str;

    /// Whether the agent has a dialog for a finished plan, which the adapter can answer.
    const HAS_PLAN_DIALOG: bool = false;

    /// Whether the adapter talks to the agent over standard input, rather than only giving it the
    /// prompt there.
    const TALKS_ON_INPUT: bool = false;

    /// Returns the reason, if any, why the agent would make a tool call without asking the policies.
    /// The text follows the word "because" in a message.
    fn policy_obstacle(step: &Step) -> Option<String>;

    /// Replies to the hook that comes before a tool call.
    fn judge(step: &Step, call: &Value);

    /// Describes anything that would stall an unattended launch, and what to do about it.
    fn obstacle(_step: &Step) -> Option<String> {
        None
    }

    /// Returns the reason, if any, why an interactive launch would not show how its turn ended.
    /// The text follows the word "because" in a message.
    fn why_silent(_step: &Step) -> Option<&'static str> {
        None
    }

    /// Prepares files and variables, and returns the command. A headless agent gets its prompt on
    /// standard input.
    fn command(&mut self, step: &Step, launch: &Launch) -> Result<Vec<String>>;

    fn hook(&mut self, step: &mut Step, input: &Value);

    /// Delivers the briefing that `want_briefing` asked for.
    fn brief(step: &Step, briefing: &str);

    /// Handles one record of a headless run's output.
    fn output(&mut self, step: &mut Step, record: &Value);

    /// Handles a record that was added to the file which the adapter follows.
    fn appended(&mut self, _step: &mut Step, _record: &Value) {}

    /// Handles one line of a transcript. The line is unparsed, because most are long and of no
    /// interest.
    fn transcript(&mut self, _step: &mut Step, _line: &str) {}

    /// Says whether each request will be reported as it is made.
    fn report_metering(_step: &Step) {}

    /// Names all the logs that the agent has kept.
    fn name_logs(_step: &Step) {}

    /// Handles one line of the log at `path`.
    fn log(&mut self, _step: &Step, _path: &str, _line: &str) {}

    fn exit(&mut self, step: &mut Step, code: &str);
}

/// Implements the `agent` hook for the adapter `C`.
pub fn step<C: Client>(
    context: &Context,
    request: &Request,
    event: &Event,
    actions: &Actions,
) -> Result {
    let (mut client, run): (C, Run) = serde_json::from_str(&event.state()).unwrap_or_default();
    let mut step = Step {
        context,
        request,
        actions,
        run,
    };
    let data = event.data();
    let records = || {
        data.lines()
            .filter_map(|line| serde_json::from_str::<Value>(line).ok())
    };
    match event.kind().as_str() {
        "preflight" => preflight::<C>(&step),
        "launch" => match first_launch::<C>(&step) {
            Ok(launch) => start(&mut client, &mut step, &launch)?,
            Err(reason) => actions.unsupported(&reason),
        },
        "hook" => client.hook(&mut step, &serde_json::from_str(&data)?),
        "tool-call" => C::judge(&step, &serde_json::from_str(&data)?),
        "briefing" => C::brief(&step, &data),
        "output" => records().for_each(|record| client.output(&mut step, &record)),
        "appended" => records().for_each(|record| client.appended(&mut step, &record)),
        "transcript" => lines(&data).for_each(|line| client.transcript(&mut step, line)),
        "import" => C::name_logs(&step),
        "log" => {
            let path = event.path();
            lines(&data).for_each(|line| client.log(&step, &path, line));
        }
        "exit" => {
            client.exit(&mut step, &data);
            if let Some(launch) = step.conclude(C::NAME, &data) {
                start(&mut client, &mut step, &launch)?;
            }
        }
        _ => {}
    }
    actions.save_state(&serde_json::to_string(&(client, step.run))?);
    Ok(())
}

/// Splits text several times faster than `str::lines` does, which counts in a long transcript.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    let ends = memchr::memchr_iter(b'\n', text.as_bytes()).chain([text.len()]);
    let mut start = 0;
    ends.map(move |end| &text[std::mem::replace(&mut start, end + 1)..end])
        .filter(|line| !line.is_empty())
}

fn preflight<C: Client>(step: &Step) {
    C::report_metering(step);
    let request = step.request;
    let plan_auto = request.mode().as_deref() == Some("plan-auto") && !C::HAS_PLAN_DIALOG;
    let why =
        C::why_silent(step).or(plan_auto.then_some("only then can it carry out its own plan"));
    // In isolation the folder is trusted without a question.
    let dialog = || C::obstacle(step).filter(|_| !step.is_isolated());
    if let Some(reason) = why.filter(|_| !request.headless()) {
        step.actions.needs_headless(reason);
    } else if let Some(obstacle) = first_launch::<C>(step).err().or_else(dialog) {
        step.actions.unsupported(&obstacle);
    }
}

fn first_launch<C: Client>(step: &Step) -> std::result::Result<Launch, String> {
    let request = step.request;
    if let Some(reason) = request
        .policy_command()
        .and_then(|_| C::policy_obstacle(step))
    {
        return Err(format!(
            "{} cannot enforce your policy plugins, because {reason}",
            C::NAME
        ));
    }
    Launch::first(request, C::HAS_PLAN_DIALOG).map_err(|reason| format!("{} {reason}", C::NAME))
}

fn start<C: Client>(client: &mut C, step: &mut Step, launch: &Launch) -> Result {
    step.begin(launch);
    let command = client.command(step, launch)?;
    if step.request.headless() {
        let prompt = launch.prompt.as_deref().unwrap_or_default();
        if !C::TALKS_ON_INPUT {
            step.actions.set_input(prompt);
        }
        step.asked(prompt);
        step.actions.set_activity(Activity::Working);
    }
    if step.request.policy_command().is_some() {
        step.actions.enforces_policy();
    }
    step.actions.launch(&command);
    Ok(())
}

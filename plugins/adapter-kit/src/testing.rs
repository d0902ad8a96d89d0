//! Plays events to an adapter in native tests.

use std::marker::PhantomData;

use ctask_plugin::{Action, Context, Event, Request};
use serde_json::Value;

use crate::{Client, step};

/// A session of `C`'s adapter, which carries the state from step to step.
pub struct Session<C> {
    pub context: Context,
    pub request: Request,
    state: String,
    client: PhantomData<C>,
}

impl<C: Client> Session<C> {
    pub fn interactive(command: &[&str]) -> Self {
        Self {
            context: Context::new(),
            request: Request::new(command),
            state: String::new(),
            client: PhantomData,
        }
    }

    pub fn headless(command: &[&str], mode: &str) -> Self {
        let mut session = Self::interactive(command);
        session.request = Request {
            headless: true,
            mode: Some(mode.into()),
            prompt: Some("work".into()),
            ..session.request
        };
        session
    }

    pub fn send(&mut self, kind: &str, data: &str) -> Vec<Action> {
        let event = Event {
            state: self.state.clone(),
            ..Event::new(kind, data)
        };
        let actions = self
            .context
            .step(&self.request, &event, step::<C>)
            .expect("the step failed");
        self.state = actions.then("", "").state;
        actions.taken()
    }

    /// Sends each record as an event of its own.
    pub fn play(&mut self, kind: &str, records: &[Value]) -> Vec<Action> {
        records
            .iter()
            .flat_map(|record| self.send(kind, &record.to_string()))
            .collect()
    }

    pub fn launch(&mut self) -> Launched {
        let mut launched = Launched::default();
        for action in self.send("launch", "") {
            match action {
                Action::Launch(command) => launched.command = command,
                Action::SetEnv(name, text) | Action::WritePrivate(name, text) => {
                    launched.texts.push((name, text))
                }
                Action::Warn(warning) => launched.warnings.push(warning),
                _ => {}
            }
        }
        launched
    }
}

#[derive(Debug, Default)]
pub struct Launched {
    pub command: Vec<String>,
    pub warnings: Vec<String>,
    texts: Vec<(String, String)>,
}

impl Launched {
    /// Returns the text of the variable or private file with this name.
    pub fn text(&self, name: &str) -> Option<&str> {
        self.texts
            .iter()
            .find(|(known, _)| known == name)
            .map(|(_, text)| text.as_str())
    }

    pub fn has_arg(&self, wanted: &str) -> bool {
        self.command.iter().any(|arg| arg == wanted)
    }
}

//! Finds a session's conversations among Gemini CLI's files, since no hook may have named them.

use adapter_kit::json::text;
use adapter_kit::{Step, workspace};
use serde_json::Value;

use crate::{log, transcript};
use client_settings::gemini::home::{Home, read_json};

/// A transcript's name is its starting time, then this many characters of its conversation's id.
const ID_CHARS_IN_NAME: usize = 8;

/// The transcripts of the launch directory.
#[derive(Default)]
pub struct Chats {
    dir: Option<String>,
    /// The transcripts' file names, oldest first.
    pub names: Vec<String>,
}

impl Chats {
    pub fn find(step: &Step, home: &Home) -> Self {
        let private = step
            .request
            .isolated_home()
            .map(|home| format!("{home}/.gemini"));
        let own_dir = private.as_ref().unwrap_or(&home.dir);
        let registry = read_json(home.context, &format!("{own_dir}/projects.json"));
        let project =
            registry["projects"][&*workspace::launch_path(home.context).to_string_lossy()].as_str();
        let Some(project) = project else {
            return Self::default();
        };
        let dir = format!("{own_dir}/tmp/{project}/chats");
        let mut names = home.context.list_dir(&dir).unwrap_or_default();
        names.retain(|name| name.ends_with(".jsonl"));
        Self {
            dir: Some(dir),
            names,
        }
    }

    fn transcript_of(&self, id: &str) -> Option<String> {
        let ending = format!("-{}.jsonl", id.get(..ID_CHARS_IN_NAME).unwrap_or(id));
        let name = self.names.iter().find(|name| name.ends_with(&ending))?;
        Some(format!("{}/{name}", self.dir.as_ref()?))
    }

    /// Names the logs of the current conversation, and tells whether it has any yet.
    pub fn name_log(&self, step: &Step) -> bool {
        let found = step
            .conversation()
            .and_then(|id| Some((id, self.transcript_of(id)?)));
        found
            .inspect(|(id, path)| log::name(step, id, path))
            .is_some()
    }

    /// Tells ctask which conversations this session held. `earlier` names the transcripts that
    /// existed before the launch.
    pub fn report(&self, step: &mut Step, earlier: &[String]) {
        let Some(dir) = &self.dir else { return };
        let named = step.conversation().map(String::from);
        if let Some(id) = named.clone().or(step.request.resume()) {
            step.enter(&id, self.transcript_of(&id).as_deref());
            self.name_log(step);
        }
        if named.is_some() {
            return;
        }
        // If there are earlier transcripts, the user could have reopened one from inside Gemini
        // CLI.
        let mut is_silent = earlier.is_empty();
        for path in self
            .names
            .iter()
            .filter(|name| !earlier.contains(name))
            .map(|name| format!("{dir}/{name}"))
        {
            let Some(lines) = workspace::read_text(step.context, &path) else {
                is_silent = false;
                continue;
            };
            let mut records = lines
                .lines()
                .map(|line| serde_json::from_str::<Value>(line).unwrap_or_default());
            let header = records.next().unwrap_or_default();
            if records.any(|record| transcript::typed_text(&record).is_some()) {
                step.enter(text(&header["sessionId"]), Some(&path));
                log::name(step, text(&header["sessionId"]), &path);
            }
        }
        if is_silent && step.conversation().is_none() && step.request.prompt().is_none() {
            step.actions.no_conversation();
        }
    }
}

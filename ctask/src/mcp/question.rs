//! Defines the MCP tool with which an agent says that it cannot go on.

use anyhow::{Context, Result, ensure};

use super::Server;
use super::schema::Type::Text;
use super::schema::{Arguments, Tool};
use crate::session::Live;

pub const TOOL: Tool = Tool {
    name: "needs_input",
    description: "Say that you cannot go on without an answer from the user. Then end your turn.",
    parameters: &[("question!", Text)],
    run: ask,
};

fn ask(server: &Server, arguments: &Arguments) -> Result<String> {
    let question: String = arguments.required("question")?;
    ensure!(!question.trim().is_empty(), "the question is empty");
    let session = server.session.as_deref();
    let live = session.and_then(|id| Live::with_id(&server.dirs, id));
    live.context("this is not a session of ctask's; ask the user directly")?
        .note_question(question.trim())?;
    Ok("The user will be asked. End your turn now, with the question as your last message.".into())
}

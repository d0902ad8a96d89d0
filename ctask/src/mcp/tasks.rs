//! Defines the MCP tools that read and change tasks.

use anyhow::Result;

use super::schema::Type::{Number, OneOf, Switch, Text, Texts};
use super::schema::{Arguments, Tool, Type};
use super::{Server, reply};
use crate::task::{Board, Draft, Edit, Filter, Id, Link, Revival, Status, Task, format};
use crate::text;

const STATUS: Type = OneOf(&["open", "progress", "completed", "deferred", "archived"]);
const PRIORITY: Type = OneOf(&["critical", "high", "medium", "low"]);
const DEFAULT_LIMIT: usize = 50;
/// The most characters shown for one task in a list. `task_context` gives the task in full.
const LINE_CHARS: usize = 300;

pub fn tools() -> [Tool; 8] {
    [
        Tool {
            name: "task_add",
            description: "Add a task. The first line of text is its title, the rest its description. A deferred one needs a trigger.",
            parameters: &[
                ("text!", Text),
                ("blocked_by", Texts),
                ("references", Texts),
                ("priority", PRIORITY),
                ("tags", Texts),
                ("status", STATUS),
                ("trigger", Text),
            ],
            run: add,
        },
        Tool {
            name: "task_list",
            description: "List tasks: those open or in progress, unless statuses says otherwise. term searches text and tags.",
            parameters: &[
                ("statuses", Texts),
                ("term", Text),
                ("ready", Switch),
                ("limit", Number),
                ("offset", Number),
            ],
            run: list,
        },
        Tool {
            name: "task_next",
            description: "The next unblocked task, with its context. claim also starts it, so that no other agent takes it.",
            parameters: &[("claim", Switch)],
            run: next,
        },
        Tool {
            name: "task_context",
            description: "A task in full, with the overviews of its blockers and references.",
            parameters: &[("id!", Text), ("offset", Number)],
            run: context,
        },
        Tool {
            name: "task_set_status",
            description: "Set a status. progress claims the task; force overrides another's claim. deferred needs a trigger (what should bring it back) or until (YYYY-MM-DD).",
            parameters: &[
                ("id!", Text),
                ("status!", STATUS),
                ("trigger", Text),
                ("until", Text),
                ("force", Switch),
            ],
            run: set_status,
        },
        Tool {
            name: "task_complete",
            description: "Complete a task. overview is what the tasks that depend on it need to know.",
            parameters: &[("id!", Text), ("overview", Text), ("force", Switch)],
            run: complete,
        },
        Tool {
            name: "task_edit",
            description: "Change a task. One line of text replaces the title; further lines replace the description.",
            parameters: &[
                ("id!", Text),
                ("text", Text),
                ("priority", PRIORITY),
                ("tags", Texts),
                ("remove_tags", Texts),
                ("plan_file", Text),
            ],
            run: |server, arguments| {
                update(server, arguments, |board, id| {
                    board.edit(id, edit(arguments)?)
                })
            },
        },
        Tool {
            name: "task_link",
            description: "Add blockers or references to a task, or with remove take them away.",
            parameters: &[
                ("id!", Text),
                ("blocked_by", Texts),
                ("references", Texts),
                ("remove", Switch),
            ],
            run: link,
        },
    ]
}

fn brief(board: &Board, task: &Task) -> String {
    format!(
        "{}\n",
        text::shorten(format::compact(board, task).trim_end(), LINE_CHARS)
    )
}

fn update(
    server: &Server,
    arguments: &Arguments,
    change: impl FnOnce(&mut Board, Id) -> Result<()>,
) -> Result<String> {
    let id = arguments.required("id")?;
    let ((), board) = server.project().change(|board| change(board, id))?;
    Ok(brief(&board, board.get(id)?))
}

fn edit(arguments: &Arguments) -> Result<Edit> {
    Ok(Edit {
        text: arguments.optional("text")?,
        plan_file: arguments.optional("plan_file")?,
        priority: arguments.optional("priority")?,
        add_tags: arguments.or_default("tags")?,
        remove_tags: arguments.or_default("remove_tags")?,
        ..Edit::default()
    })
}

fn apply_status(board: &mut Board, id: Id, status: Status, arguments: &Arguments) -> Result<()> {
    let revival = Revival {
        trigger: arguments.optional("trigger")?,
        until: arguments.optional("until")?,
    };
    board.set_status(id, status, revival, arguments.or_default("force")?)
}

fn add(server: &Server, arguments: &Arguments) -> Result<String> {
    let blocked_by = arguments.or_default("blocked_by")?;
    let references = arguments.or_default("references")?;
    let draft = Draft {
        text: arguments.required("text")?,
        edit: edit(arguments)?,
        blocked_by,
        references,
    };
    let (id, board) = server.project().change(|board| {
        let id = board.add(draft)?;
        apply_status(board, id, arguments.or_default("status")?, arguments).map(|()| id)
    })?;
    Ok(brief(&board, board.get(id)?))
}

fn set_status(server: &Server, arguments: &Arguments) -> Result<String> {
    update(server, arguments, |board, id| {
        apply_status(board, id, arguments.required("status")?, arguments)
    })
}

fn complete(server: &Server, arguments: &Arguments) -> Result<String> {
    let overview = arguments.optional("overview")?;
    let force = arguments.or_default("force")?;
    update(server, arguments, |board, id| {
        board.complete(id, overview, force)
    })
}

fn link(server: &Server, arguments: &Arguments) -> Result<String> {
    let change = if arguments.or_default("remove")? {
        Board::unlink
    } else {
        Board::link
    };
    update(server, arguments, |board, id| {
        change(
            board,
            id,
            Link::BlockedBy,
            &arguments.or_default::<Vec<_>>("blocked_by")?,
        )?;
        change(
            board,
            id,
            Link::References,
            &arguments.or_default::<Vec<_>>("references")?,
        )
    })
}

fn list(server: &Server, arguments: &Arguments) -> Result<String> {
    let board = server.project().read()?;
    let statuses = arguments.or_default("statuses")?;
    let search = arguments.optional("term")?;
    let ready = arguments.or_default("ready")?;
    let filter = Filter {
        statuses,
        search,
        ready,
        ..Filter::default()
    };
    let is_shown = |task: &&Task| {
        !filter.statuses.is_empty() || matches!(task.status, Status::Open | Status::Progress)
    };
    let (shown, hidden): (Vec<_>, Vec<_>) = board.select(&filter).partition(is_shown);

    let mut next: usize = arguments.or_default("offset")?;
    let mut reply = String::new();
    for task in shown
        .iter()
        .skip(next)
        .take(arguments.optional("limit")?.unwrap_or(DEFAULT_LIMIT).max(1))
    {
        if reply.len() + LINE_CHARS > reply::PAGE {
            break;
        }
        reply += &brief(&board, task);
        next += 1;
    }
    if reply.is_empty() {
        reply += "No tasks.\n";
    }
    if next < shown.len() {
        reply += &format!("({} more: offset={next})\n", shown.len() - next);
    }
    if !hidden.is_empty() {
        reply += &format!(
            "({} completed, deferred or archived not shown)\n",
            hidden.len()
        );
    }
    Ok(reply)
}

fn next(server: &Server, arguments: &Arguments) -> Result<String> {
    Ok(
        match server.project().next(arguments.or_default("claim")?)? {
            (Some(id), board) => reply::page(&format::context(&board, board.get(id)?, true), 0),
            (None, board) => board.why_nothing_is_ready(),
        },
    )
}

fn context(server: &Server, arguments: &Arguments) -> Result<String> {
    let board = server.project().read()?;
    Ok(reply::page(
        &format::context(&board, board.get(arguments.required("id")?)?, true),
        arguments.or_default("offset")?,
    ))
}

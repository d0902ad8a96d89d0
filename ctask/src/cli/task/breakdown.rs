//! The `ctask task breakdown` command, which turns a specification into tasks.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::Tasks;
use super::output::Output;
use crate::ops::breakdown::propose;
use crate::ops::enter::EnterOptions;
use crate::process::Trap;
use crate::prompter::Prompter;
use crate::task::Proposal;
use crate::{text, ui};

#[derive(clap::Args)]
pub struct Args {
    /// The specification
    #[arg(value_hint = clap::ValueHint::FilePath)]
    file: PathBuf,
    /// The agent's command line
    #[arg(long, short, value_name = "COMMAND")]
    agent: Option<String>,
    /// Add the tasks without asking
    #[arg(long, short)]
    yes: bool,
    /// Only show them
    #[arg(long, conflicts_with = "yes")]
    dry_run: bool,
}

pub fn run(tasks: &Tasks, args: Args) -> Result<()> {
    // This comes first, so that no session is paid for in vain.
    ensure!(
        args.yes || args.dry_run || ui::is_interactive(),
        "there is no terminal to confirm on; pass --yes to add the tasks, or --dry-run to see them"
    );
    let entering = EnterOptions {
        agent: args.agent,
        ..EnterOptions::default()
    };
    let proposal = propose(&tasks.app.config, &args.file, &entering, &ui::Terminal)?;
    if args.dry_run && tasks.output == Output::Json {
        return ui::print_json(&proposal.0);
    } else if args.dry_run {
        return ui::print(text::lines(&describe(&proposal)));
    }
    ui::status(format_args!("the agent proposes:\n{}", describe(&proposal)));
    // The session has made ctask outlive Ctrl-C, which must still end the question.
    let _trap = Trap::rescuing_terminal(b"\n");
    ensure!(
        args.yes || ui::Terminal.confirm("Add them?"),
        "no task was added"
    );
    let added = proposal.add_to(&tasks.project, &args.file.to_string_lossy())?;
    let board = tasks.project.read()?;
    ui::status(format_args!("added {}", text::count(added.len(), "task")));
    tasks.output.many(&board, board.each(&added))
}

fn describe(proposal: &Proposal) -> String {
    let mut listing = String::new();
    for task in &proposal.0 {
        listing += &format!("{}: {}", task.id, task.title);
        if !task.blocked_by.is_empty() {
            listing += &format!(" (after {})", task.blocked_by.join(", "));
        }
        let details = task
            .description
            .iter()
            .flat_map(|description| description.lines());
        listing.extend(details.map(|line| format!("\n    {line}")));
        listing.push('\n');
    }
    listing
}

//! Groups the commands by job in `ctask --help`, which clap cannot do.

use std::ffi::OsString;

use clap::CommandFactory;
use clap::error::ErrorKind;

use super::Cli;
use super::plugin::commands::Added;

const GROUPS: [(&str, &str); 7] = [
    ("Start work", "new resume last attach open"),
    (
        "Steer agents",
        "list dashboard peek send wait session info notes path",
    ),
    ("Finish work", "diff merge archive restore delete clean"),
    ("Plan and remember", "task todo memory search cost"),
    (
        "Work unattended",
        "run report retry undo schedule remote events",
    ),
    ("Set up", "init trust doctor plugin completion man"),
    ("For agents", "mcp statusline"),
];

/// Replaces clap's own top-level help. This is done only once help has been asked for, so that no
/// other command pays for it.
pub fn with_groups(error: clap::Error, args: &[OsString]) -> clap::Error {
    let is_help = matches!(
        error.kind(),
        ErrorKind::DisplayHelp | ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand
    );
    if !is_help {
        return error;
    }
    let command = Cli::command();
    let styles = command.get_styles();
    let (heading, literal) = (styles.get_header(), styles.get_literal());
    let mut template = String::from("{about}\n\n{usage-heading} {usage}\n");
    for (title, names) in GROUPS {
        template += &format!("\n{heading}{title}:{heading:#}\n");
        for found in names
            .split(' ')
            .filter_map(|name| command.find_subcommand(name))
        {
            let about = found.get_about().unwrap_or_default();
            template += &format!("  {literal}{:10}{literal:#}  {about}\n", found.get_name());
        }
    }
    let added = Added::granted(&command);
    for (index, (name, summary)) in added.summaries().into_iter().enumerate() {
        if index == 0 {
            template += &format!("\n{heading}From plugins:{heading:#}\n");
        }
        // Clap would take braces for one of its own tags.
        let summary = summary.replace('{', "(").replace('}', ")");
        template += &format!("  {literal}{name:10}{literal:#}  {summary}\n");
    }
    template += &format!("\n{heading}Options:{heading:#}\n{{options}}");
    command
        .help_template(template)
        .try_get_matches_from(args)
        .err()
        .unwrap_or(error)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_command_is_in_one_group() {
        let mut grouped: Vec<_> = GROUPS
            .iter()
            .flat_map(|(_, names)| names.split(' '))
            .collect();
        let command = Cli::command();
        let mut all: Vec<_> = command
            .get_subcommands()
            .map(clap::Command::get_name)
            .collect();
        grouped.sort_unstable();
        all.sort_unstable();
        assert_eq!(grouped, all);
    }
}

//! Inspects and edits the command line that the user gave.

use ctask_plugin::Result;

/// Removes and returns `--` and what follows it. Otherwise, flags added later would become part of
/// the prompt.
pub fn take_operands(command: &mut Vec<String>) -> Vec<String> {
    command
        .iter()
        .position(|arg| arg == "--")
        .map(|at| command.split_off(at))
        .unwrap_or_default()
}

/// Tells whether the command has a flag under any of these names.
pub fn has_flag(command: &[String], names: &[&str]) -> bool {
    command
        .iter()
        .filter_map(|arg| arg.split('=').next())
        .any(|name| names.contains(&name))
}

/// Removes every `NAME VALUE` and `NAME=VALUE`, and returns the values in order.
pub fn take_flag(command: &mut Vec<String>, names: &[&str]) -> Vec<String> {
    let mut values = Vec::new();
    let mut args = std::mem::take(command).into_iter();
    while let Some(arg) = args.next() {
        match arg.split_once('=') {
            Some((name, value)) if names.contains(&name) => values.push(value.into()),
            None if names.contains(&arg.as_str()) => values.extend(args.next()),
            _ => command.push(arg),
        }
    }
    values
}

/// Removes a flag that takes no value.
pub fn drop_switch(command: &mut Vec<String>, names: &[&str]) {
    command.retain(|arg| !names.contains(&arg.as_str()));
}

/// Quotes and joins the words, for settings that take a shell command as one string.
pub fn shell_command(words: &[String]) -> Result<String> {
    Ok(shlex::try_join(words.iter().map(String::as_str))?)
}

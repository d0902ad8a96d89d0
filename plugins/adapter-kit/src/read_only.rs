//! Recognises the shell commands that only read. Any doubt counts against a command.

const PROGRAMS: &str = "basename cat cd cmp cut diff dirname du echo find grep head ls nl pwd realpath rg stat tail tr wc which";
const GIT_COMMANDS: &str = "blame cat-file describe diff grep log ls-files ls-tree rev-list rev-parse shortlog show status";
/// With one of these, a program above would write a file or run another program.
const RISKY_FLAGS: [&str; 10] = [
    "-exec",
    "-ok",
    "-delete",
    "-fprint",
    "-fls",
    "--pre",
    "--hostname-bin",
    "--ou",
    "--op",
    "-O",
];
const HARMLESS_REDIRECTIONS: [&str; 3] = ["2>&1", "2>/dev/null", ">/dev/null"];

pub fn is_read_only(command_line: &str) -> bool {
    is_allowed(command_line, &[])
}

/// Tells whether each of the line's commands only reads, or starts with one of the `allowed`.
pub fn is_allowed(command_line: &str, allowed: &[String]) -> bool {
    let is_named = |command: &str| {
        let words = shlex::split(command).unwrap_or_default();
        allowed
            .iter()
            .filter_map(|start| shlex::split(start))
            .any(|start| !start.is_empty() && words.starts_with(&start))
    };
    let line =
        HARMLESS_REDIRECTIONS
            .iter()
            .fold(format!("{command_line} "), |line, redirection| {
                [" ", ";", "|"].iter().fold(line, |line, next| {
                    line.replace(&format!(" {redirection}{next}"), next)
                })
            });
    split(&line).is_some_and(|commands| {
        commands
            .iter()
            .all(|command| only_reads(command) || is_named(command))
    })
}

/// Splits a line into its commands. Returns `None` if the shell would redirect or expand anything
/// but a pattern of file names.
fn split(line: &str) -> Option<Vec<&str>> {
    let mut commands = Vec::new();
    let mut start = 0;
    let mut quote = None;
    let mut chars = line.char_indices();
    while let Some((at, c)) = chars.next() {
        match (quote, c) {
            (Some(open), _) if c == open => quote = None,
            (Some('\''), _) => {}
            (_, '\\') => drop(chars.next()),
            (_, '$' | '`') | (None, '>' | '<' | '(' | '{' | '#') => return None,
            (None, '\'' | '"') => quote = Some(c),
            (None, '|' | '&' | ';' | '\n') => {
                commands.push(&line[start..at]);
                start = at + 1;
            }
            _ => {}
        }
    }
    commands.push(&line[start..]);
    Some(commands)
}

fn only_reads(command: &str) -> bool {
    let Some(words) = shlex::split(command) else {
        return false;
    };
    let is_among = |word: &str, list: &str| list.split(' ').any(|known| known == word);
    let is_risky = |word: &String| RISKY_FLAGS.iter().any(|flag| word.starts_with(flag));
    let is_known = match &words[..] {
        [] => true,
        [git, command, ..] if git == "git" => is_among(command, GIT_COMMANDS),
        [program, ..] => is_among(program, PROGRAMS),
    };
    is_known && !words.iter().any(is_risky)
}

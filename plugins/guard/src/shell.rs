//! Finds the simple commands in a shell line, wherever they are: in lists, pipes, substitutions and
//! scripts for another shell. It never fails, since any line must be judged.

use std::iter::Peekable;
use std::str::Chars;

const DEPTH_LIMIT: usize = 8;
const SHELLS: [&str; 9] = [
    "sh",
    "bash",
    "zsh",
    "dash",
    "ksh",
    "fish",
    "pwsh",
    "powershell",
    "eval",
];

/// Returns the words of each command. The target of a redirection is one of them.
pub fn commands(line: &str) -> Vec<Vec<String>> {
    commands_within(line, DEPTH_LIMIT)
}

fn commands_within(line: &str, depth: usize) -> Vec<Vec<String>> {
    let mut reader = Reader::default();
    reader.read(&mut line.chars().peekable());
    let mut scripts = reader.scripts;
    for words in &reader.commands {
        if let Some(shell) = words.iter().position(|word| is_shell(word)) {
            let arguments = &words[shell + 1..];
            scripts.extend(
                arguments
                    .iter()
                    .cloned()
                    .chain([arguments.join(" ")])
                    .filter(|script| script.contains(char::is_whitespace)),
            );
        }
    }
    scripts.dedup();
    let inner = scripts
        .iter()
        .filter(|_| depth > 0)
        .flat_map(|script| commands_within(script, depth - 1));
    reader.commands.into_iter().chain(inner).collect()
}

pub fn program_name(word: &str) -> &str {
    word.rsplit(['/', '\\'])
        .next()
        .unwrap_or(word)
        .trim_end_matches(".exe")
}

fn is_shell(word: &str) -> bool {
    SHELLS.contains(&program_name(word))
}

#[derive(Default)]
struct Reader {
    commands: Vec<Vec<String>>,
    /// Text that holds further commands.
    scripts: Vec<String>,
    words: Vec<String>,
    word: String,
    /// The next word ends a here-document.
    awaits_delimiter: bool,
    /// The delimiters of the here-documents that start on the next line.
    delimiters: Vec<String>,
    /// How many commands there were before this line.
    line_start: usize,
}

impl Reader {
    fn read(&mut self, chars: &mut Peekable<Chars>) {
        while let Some(c) = chars.next() {
            match c {
                '\\' => self.word.extend(chars.next().filter(|&next| next != '\n')),
                '\'' => self.word.extend(chars.take_while(|&next| next != '\'')),
                '"' => self.read_quoted(chars),
                '$' if chars.next_if_eq(&'\'').is_some() => self.read_escaped(chars),
                '#' if self.word.is_empty() => {
                    while chars.next_if(|&next| next != '\n').is_some() {}
                }
                '<' if chars.next_if_eq(&'<').is_some() => {
                    self.end_word();
                    self.awaits_delimiter = chars.next_if_eq(&'<').is_none();
                    chars.next_if_eq(&'-');
                }
                '<' | '>' => {
                    self.end_word();
                    chars.next_if_eq(&'&');
                }
                '\n' => {
                    self.end_command();
                    self.read_documents(chars);
                }
                ';' | '&' | '|' | '(' | ')' | '`' => self.end_command(),
                _ if c.is_whitespace() => self.end_word(),
                _ => self.word.push(c),
            }
        }
        self.end_command();
    }

    fn read_quoted(&mut self, chars: &mut Peekable<Chars>) {
        let mut text = String::new();
        while let Some(c) = chars.next().filter(|&c| c != '"') {
            let escaped = chars.next_if(|&next| c == '\\' && "\"\\$`".contains(next));
            text.push(escaped.unwrap_or(c));
        }
        if let Some(start) = [text.find("$("), text.find('`')]
            .into_iter()
            .flatten()
            .min()
        {
            self.scripts.push(text[start..].into());
        }
        self.word += &text;
    }

    /// Reads the rest of `$'...'`, in which a backslash can escape a quote.
    fn read_escaped(&mut self, chars: &mut Peekable<Chars>) {
        while let Some(c) = chars.next().filter(|&c| c != '\'') {
            self.word.push(chars.next_if(|_| c == '\\').unwrap_or(c));
        }
    }

    /// A here-document is only text, unless a shell is to read it.
    fn read_documents(&mut self, chars: &mut Peekable<Chars>) {
        let is_script = self.commands[self.line_start..]
            .iter()
            .flatten()
            .any(|word| is_shell(word));
        self.line_start = self.commands.len();
        for delimiter in std::mem::take(&mut self.delimiters) {
            let mut document = String::new();
            let mut is_closed = false;
            while chars.peek().is_some() {
                let line: String = chars.take_while(|&c| c != '\n').collect();
                is_closed = line.trim() == delimiter;
                if is_closed {
                    break;
                }
                document.extend([&line, "\n"]);
            }
            // With no end, it was a shift such as `$((1 << 2))`.
            self.scripts
                .extend((is_script || !is_closed).then_some(document));
        }
    }

    fn end_word(&mut self) {
        let word = std::mem::take(&mut self.word);
        if word.is_empty() {
            return;
        }
        if std::mem::take(&mut self.awaits_delimiter) {
            self.delimiters.push(word);
        } else {
            self.words.push(word);
        }
    }

    fn end_command(&mut self) {
        self.end_word();
        if !self.words.is_empty() {
            self.commands.push(std::mem::take(&mut self.words));
        }
    }
}

//! Turns a patch into the diff pane's lines: a list of the files, then each file in its language's
//! colours.

use std::path::Path;
use std::sync::LazyLock;

use anstyle::{AnsiColor, Style};
use syntect::easy::ScopeRangeIterator;
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxSet};

use crate::logging::OrLog;
use crate::{text, ui};

/// Colouring is slow, so the lines after this many, and long ones, are only red or green.
const COLOURED_LINES: usize = 2000;
const COLOURED_LINE_BYTES: usize = 400;

static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(SyntaxSet::load_defaults_nonewlines);
/// These are the terminal's own colours, and so suit its theme. Red and green mark the changes.
static COLOURS: LazyLock<Vec<(Scope, Style)>> = LazyLock::new(|| {
    let colours = [
        ("comment", ui::FAINT),
        ("string", AnsiColor::Yellow.on_default()),
        ("constant", AnsiColor::Cyan.on_default()),
        ("keyword.operator", Style::new()),
        ("keyword", AnsiColor::Magenta.on_default()),
        ("storage", AnsiColor::Magenta.on_default()),
        ("entity.name", AnsiColor::BrightBlue.on_default().bold()),
    ];
    let parse = |(name, style)| Some((Scope::new(name).or_log()?, style));
    colours.into_iter().filter_map(parse).collect()
});

#[derive(Clone, Default, PartialEq)]
pub struct DiffLine {
    /// The pieces of the line, which are safe to draw.
    pub spans: Vec<(Style, String)>,
    /// Only a line of code has one.
    pub place: Option<Place>,
    pub starts_file: bool,
}

/// A line of code that can be commented on.
#[derive(Clone, PartialEq)]
pub struct Place {
    pub file: String,
    /// A line that was removed has its old number.
    pub number: usize,
    /// This is the line as the patch has it, with its sign.
    pub code: String,
}

#[derive(Default)]
struct File {
    name: String,
    added: usize,
    removed: usize,
    lines: Vec<DiffLine>,
    /// The next line's number in the old version and in the new. It is `None` in the file's header.
    numbers: Option<[usize; 2]>,
    parser: Option<(ParseState, ScopeStack)>,
}

impl DiffLine {
    fn of(spans: impl IntoIterator<Item = (Style, impl AsRef<str>)>) -> Self {
        let safe = |piece: &str| text::one_line(&piece.replace('\t', "    ")).into_owned();
        Self {
            spans: spans
                .into_iter()
                .map(|(style, piece)| (style, safe(piece.as_ref())))
                .collect(),
            ..Self::default()
        }
    }
}

pub fn lines_of(patch: &str) -> Vec<DiffLine> {
    let mut files = Vec::<File>::new();
    for (index, line) in patch.lines().enumerate() {
        if let Some(names) = line.strip_prefix("diff --git ") {
            files.push(File {
                name: new_name(names),
                ..File::default()
            });
        } else if let Some(file) = files.last_mut() {
            file.read(line, index < COLOURED_LINES);
        }
    }
    let mut lines: Vec<_> = files.iter().map(File::summary).collect();
    for file in files {
        lines.push(DiffLine::default());
        lines.push(DiffLine {
            starts_file: true,
            ..DiffLine::of([(Style::new().bold().underline(), &file.name)])
        });
        lines.extend(file.lines);
    }
    lines
}

/// The names look like `a/old b/new`. Git quotes one that has an unusual character.
fn new_name(names: &str) -> String {
    let Some(start) = names.rfind(" \"b/") else {
        return names
            .rsplit_once(" b/")
            .map_or(names, |(_, name)| name)
            .into();
    };
    let quoted = &names[start + 1..];
    let name = gix_quote::ansi_c::undo(quoted.into()).or_log();
    name.map_or(quoted.into(), |(name, _)| name["b/".len()..].to_string())
}

impl File {
    fn summary(&self) -> DiffLine {
        DiffLine::of([
            (ui::GOOD, format!("{:>5}", format!("+{}", self.added))),
            (ui::BAD, format!(" {:5}", format!("-{}", self.removed))),
            (Style::new(), self.name.clone()),
        ])
    }

    fn read(&mut self, line: &str, is_coloured: bool) {
        let line = match (line.chars().next(), self.numbers) {
            (Some('@'), _) => self.begin_hunk(line, is_coloured),
            (Some(sign @ ('+' | '-' | ' ')), Some(numbers)) => {
                self.read_code(sign, line, numbers, is_coloured)
            }
            _ if ["index ", "--- ", "+++ "]
                .iter()
                .any(|start| line.starts_with(start)) =>
            {
                return;
            }
            _ => DiffLine::of([(ui::FAINT, line)]),
        };
        self.lines.push(line);
    }

    /// The line looks like `@@ -12,5 +14,6 @@`.
    fn begin_hunk(&mut self, line: &str, is_coloured: bool) -> DiffLine {
        let start = |at| {
            line.split(' ')
                .nth(at)?
                .get(1..)?
                .split(',')
                .next()?
                .parse()
                .or_log()
        };
        self.numbers = Some([1, 2].map(|at| start(at).unwrap_or(0)));
        let extension = Path::new(&self.name)
            .extension()
            .unwrap_or_default()
            .to_string_lossy();
        let extension = if ["ts", "tsx", "jsx", "mjs"].contains(&&*extension) {
            "js"
        } else {
            &extension
        };
        let syntax = is_coloured
            .then(|| SYNTAXES.find_syntax_by_extension(extension))
            .flatten();
        self.parser = syntax.map(|syntax| (ParseState::new(syntax), ScopeStack::new()));
        DiffLine::of([(AnsiColor::Cyan.on_default().dimmed(), line)])
    }

    fn read_code(
        &mut self,
        sign: char,
        line: &str,
        [old, new]: [usize; 2],
        is_coloured: bool,
    ) -> DiffLine {
        let (style, number) = match sign {
            '+' => (ui::GOOD, new),
            '-' => (ui::BAD, old),
            _ => (Style::new(), new),
        };
        self.added += usize::from(sign == '+');
        self.removed += usize::from(sign == '-');
        self.numbers = Some([
            old + usize::from(sign != '+'),
            new + usize::from(sign != '-'),
        ]);
        let code = &line[1..];
        // A removed line is all red, and is no part of the file that the parser is reading.
        let is_coloured = is_coloured && sign != '-' && code.len() <= COLOURED_LINE_BYTES;
        let spans = is_coloured
            .then(|| self.colour(code, style))
            .flatten()
            .unwrap_or(vec![(style, code)]);
        let margin = format!("{number:>4} {sign}");
        let margin_style = if sign == ' ' { ui::FAINT } else { style };
        DiffLine {
            place: Some(Place {
                file: self.name.clone(),
                number,
                code: line.into(),
            }),
            ..DiffLine::of([(margin_style, margin.as_str())].into_iter().chain(spans))
        }
    }

    fn colour<'a>(&mut self, code: &'a str, plain: Style) -> Option<Vec<(Style, &'a str)>> {
        let (parser, scopes) = self.parser.as_mut()?;
        let steps = parser.parse_line(code, &SYNTAXES).or_log()?;
        let mut spans = Vec::new();
        for (range, step) in ScopeRangeIterator::new(&steps, code) {
            scopes.apply(step).or_log()?;
            let colour_of =
                |scope: &Scope| COLOURS.iter().find(|(kind, _)| kind.is_prefix_of(*scope));
            let colour = scopes
                .as_slice()
                .iter()
                .rev()
                .find_map(colour_of)
                .map(|(_, style)| *style);
            spans.push((
                colour.filter(|style| !style.is_plain()).unwrap_or(plain),
                &code[range],
            ));
        }
        Some(spans)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quoted_name_is_decoded() {
        assert_eq!(new_name(r#""a/\303\251 \"x" "b/\303\251 \"x""#), "é \"x");
    }

    #[test]
    fn code_has_its_place_and_its_colours() {
        let patch = "diff --git a/a b.rs b/a b.rs\n--- a/a b.rs\n+++ b/a b.rs\n@@ -7,2 +9,2 @@\n // same\n--- old\n+fn new() {}\n";
        let lines = lines_of(patch);
        let places = lines.iter().filter_map(|line| line.place.as_ref());
        let places: Vec<_> = places
            .map(|place| (place.file.as_str(), place.number))
            .collect();
        assert_eq!(places, [("a b.rs", 9), ("a b.rs", 8), ("a b.rs", 10)]);
        let keyword = (AnsiColor::Magenta.on_default(), "fn".to_string());
        assert!(lines.last().unwrap().spans.contains(&keyword));
    }
}

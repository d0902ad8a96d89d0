//! Colours and tables. Nothing here prints.

mod table;

use std::sync::LazyLock;

use anstyle::{AnsiColor, Style};
pub use table::Table;

pub const GOOD: Style = AnsiColor::Green.on_default();
pub const NOTICE: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const FAINT: Style = Style::new().dimmed();

/// Styles text that is bound for stdout, if that takes colour.
#[expect(
    clippy::disallowed_methods,
    reason = "it only asks what standard output is"
)]
pub fn paint(style: Style, text: &str) -> String {
    static COLOUR: LazyLock<bool> = LazyLock::new(|| takes_colour(&std::io::stdout()));
    if *COLOUR {
        format!("{style}{text}{style:#}")
    } else {
        text.into()
    }
}

/// Each line of a patch, with its style.
pub fn patch_lines(patch: &str) -> impl Iterator<Item = (Style, &str)> {
    let mut is_in_header = false;
    patch.lines().map(move |line| {
        is_in_header = line.starts_with("diff ") || is_in_header && !line.starts_with("@@");
        let style = match line.chars().next() {
            _ if is_in_header => Style::new().bold(),
            Some('+') => GOOD,
            Some('-') => BAD,
            Some('@') => AnsiColor::Cyan.on_default(),
            _ => Style::new(),
        };
        (style, line)
    })
}

pub fn takes_colour(stream: &impl anstream::stream::RawStream) -> bool {
    anstream::AutoStream::choice(stream) != anstream::ColorChoice::Never
}

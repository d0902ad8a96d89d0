//! Parses what the user is looking for, and finds and scores it in a text.
//!
//! Quotes make a phrase. Every other character stands for itself.

use std::ops::Range;

use anyhow::{Result, ensure};

use super::words::{joins, lower, normal, spaced};

const QUERY_CHARS: usize = 1000;
/// A shorter word would be the start of too many others.
const SHORTEST_START: usize = 3;
/// The length in bytes of an ordinary passage. A word counts for less in a longer one.
const USUAL_LENGTH: f64 = 400.0;
const SNIPPET_BYTES: usize = 200;
const BYTES_BEFORE: usize = 50;

/// Terms that must all be in one text.
pub struct Query {
    terms: Vec<Term>,
}

struct Term {
    /// What must come in this order, with only white space between. It is in lower case.
    parts: Vec<String>,
    /// The last word may go on, as `retr` does in `retries`.
    is_open: bool,
}

/// The part of a text that shows best why it was found.
#[derive(Clone)]
pub struct Snippet {
    pub text: String,
    /// The places of the matches in `text`, in order and apart.
    pub marks: Vec<Range<usize>>,
}

impl Query {
    pub fn parse(text: &str) -> Result<Self> {
        ensure!(
            text.chars().count() <= QUERY_CHARS,
            "a search may have at most {QUERY_CHARS} characters"
        );
        let text = lower(&normal(text)).replace(['“', '”'], "\"");
        let mut terms = Vec::new();
        let mut rest = text.trim_start();
        while !rest.is_empty() {
            let phrase = rest.strip_prefix('"').and_then(|rest| rest.split_once('"'));
            let word = || rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
            let (term, after) = phrase.unwrap_or_else(word);
            // A quote that is never closed was meant as one all the same.
            let term = term
                .strip_prefix('"')
                .filter(|term| !term.is_empty())
                .unwrap_or(term);
            terms.extend(Term::new(term, phrase.is_some()));
            rest = after.trim_start();
        }
        ensure!(!terms.is_empty(), "there is nothing to search for");
        Ok(Self { terms })
    }

    /// Returns the query for FTS5, which finds all the matches and perhaps more. There is none if
    /// this has only punctuation.
    pub(super) fn for_index(&self) -> Option<String> {
        let phrase = |term: &Term| {
            let words = spaced(&term.parts.join(" "));
            let ending = if term.is_open { "*" } else { "" };
            (!words.trim().is_empty()).then(|| format!("\"{words}\"{ending}"))
        };
        let phrases: Vec<_> = self.terms.iter().filter_map(phrase).collect();
        (!phrases.is_empty()).then(|| phrases.join(" "))
    }

    /// Returns how well a text matches, or `None` if it lacks a term.
    pub fn score(&self, text: &str) -> Option<f64> {
        let text = lower(&normal(text));
        // This is the part of BM25 that is left when every text has every term.
        let damping = 1.2 * (0.25 + 0.75 * text.len() as f64 / USUAL_LENGTH);
        let mut score = 0.0;
        for term in &self.terms {
            let weight = |place: Range<usize>| {
                if text[place.end..].starts_with(joins) {
                    0.3
                } else {
                    1.0
                }
            };
            let count = term.places_in(&text).map(weight).reduce(|a, b| a + b)?;
            score += count / (count + damping);
        }
        let together = Term {
            parts: self
                .terms
                .iter()
                .flat_map(|term| term.parts.clone())
                .collect(),
            is_open: true,
        };
        let is_together = together.places_in(&text).next().is_some();
        Some(score * if is_together { 2.0 } else { 1.0 })
    }

    pub fn snippet(&self, text: &str) -> Snippet {
        let text = Vec::from_iter(normal(text).split_whitespace()).join(" ");
        let small = lower(&text);
        let each = self
            .terms
            .iter()
            .map(|term| Vec::from_iter(term.places_in(&small)));
        let each: Vec<_> = each.collect();
        // The rarest term says most about where to look.
        let rarest = each
            .iter()
            .min_by_key(|places| places.len())
            .and_then(|places| places.first());
        let start = text.floor_char_boundary(
            rarest.map_or(0, |place| place.start.saturating_sub(BYTES_BEFORE)),
        );
        let end = text.ceil_char_boundary(start + SNIPPET_BYTES);
        let before = if start > 0 { "…" } else { "" };
        let after = if end < text.len() { "…" } else { "" };

        let mut places = each.concat();
        places.retain(|place| (start..end).contains(&place.start));
        places.sort_by_key(|place| place.start);
        let mut marks = Vec::<Range<usize>>::new();
        let shown = |at: usize| at.min(end) - start + before.len();
        for place in places {
            match marks.last_mut() {
                Some(last) if last.end >= shown(place.start) => {
                    last.end = last.end.max(shown(place.end))
                }
                _ => marks.push(shown(place.start)..shown(place.end)),
            }
        }
        Snippet {
            text: [before, &text[start..end], after].concat(),
            marks,
        }
    }
}

impl Term {
    fn new(text: &str, is_quoted: bool) -> Option<Self> {
        let parts: Vec<_> = text.split_whitespace().map(String::from).collect();
        let last_word = parts.last()?.chars().rev().take_while(|&c| joins(c));
        let is_open = !is_quoted && last_word.count() >= SHORTEST_START;
        Some(Self { parts, is_open })
    }

    fn places_in<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
        let splits_word = |at: usize| text[..at].ends_with(joins) && text[at..].starts_with(joins);
        let starts = memchr::memmem::find_iter(text.as_bytes(), &self.parts[0]);
        starts.filter_map(move |start| {
            let mut rest = &text[start..];
            for part in &self.parts {
                rest = rest.trim_start().strip_prefix(part.as_str())?;
            }
            let end = text.len() - rest.len();
            (!splits_word(start) && (self.is_open || !splits_word(end))).then_some(start..end)
        })
    }
}

impl Snippet {
    /// Returns the text, with each match passed through `mark` and the rest through `plain`.
    pub fn render(&self, plain: impl Fn(&str) -> String, mark: impl Fn(&str) -> String) -> String {
        let mut rendered = String::new();
        let mut at = 0;
        for place in &self.marks {
            rendered += &plain(&self.text[at..place.start]);
            rendered += &mark(&self.text[place.clone()]);
            at = place.end;
        }
        rendered + &plain(&self.text[at..])
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn marked(query: &str, text: &str) -> Option<String> {
        let query = Query::parse(query).unwrap();
        query.score(text)?;
        Some(
            query
                .snippet(text)
                .render(str::to_string, |hit| format!("[{hit}]")),
        )
    }

    #[test]
    fn nothing_is_syntax_but_a_pair_of_quotes() {
        for (query, text, expected) in [
            (
                "prom-client",
                "add Prom-Client now",
                Some("add [Prom-Client] now"),
            ),
            ("prom-client", "a prom client", None),
            ("a::b", "use a::b;", Some("use [a::b];")),
            ("c++", "in c", None),
            ("NOT OR", "or not", Some("[or] [not]")),
            ("\"red fox\"", "red\n fox", Some("[red fox]")),
            ("\"red fox\"", "fox red", None),
            ("\"red fox", "fox red", Some("[fox] [red]")),
            (
                "retr",
                "retries, not pretrain",
                Some("[retr]ies, not pretrain"),
            ),
            ("認証", "ユーザー認証を直す", Some("ユーザー[認証]を直す")),
            ("ＡＰＩ", "このAPIは", Some("この[API]は")),
            ("=>", "a => b", Some("a [=>] b")),
        ] {
            assert_eq!(marked(query, text).as_deref(), expected, "{query}");
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn the_index_finds_whatever_matches(query in "[abcÉİ日\"*:^( -]{1,6}", around in "[abcÉ日\"*: -]{0,9}") {
            let text = format!("{around}{query}{around}");
            let Ok(query) = Query::parse(&query) else { return Ok(()) };
            let database = rusqlite::Connection::open_in_memory().unwrap();
            database.execute_batch(super::super::MIGRATIONS[0]).unwrap();
            database.execute("INSERT INTO words (rowid, text) VALUES (1, ?)", [spaced(&text)]).unwrap();
            if let Some(words) = query.for_index() {
                let is_found = database.prepare("SELECT rowid FROM words WHERE words MATCH ?").unwrap().exists([words]).unwrap();
                prop_assert!(is_found || query.score(&text).is_none());
            }
            let snippet = query.snippet(&text);
            prop_assert_eq!(snippet.render(str::to_string, str::to_string), snippet.text);
        }
    }
}

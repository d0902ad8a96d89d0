//! Finds the conversations that have what the user is looking for.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use anyhow::{Context, Result};

use super::{Index, Kind, Query, Source};

/// So many conversations are ranked for each one that is wanted. They are the latest that match,
/// which keeps a search for a common word quick.
const CANDIDATES_EACH: usize = 5;
const FEWEST_CANDIDATES: usize = 100;
/// So many matches of one conversation are compared.
const PASSAGES_EACH: usize = 8;

/// Where to look.
pub struct Scope<'a> {
    /// In milliseconds of Unix time.
    pub since: i64,
    pub wants: &'a dyn Fn(&Source) -> bool,
}

/// The passage of one source that matches best.
pub struct Match {
    pub source: Source,
    pub kind: Kind,
    pub time: i64,
    pub text: String,
    pub score: f64,
}

impl Kind {
    /// What somebody asked for, or chose to write down, says most about what the work was.
    pub fn weight(self) -> f64 {
        match self {
            Self::Request | Self::Task | Self::Note | Self::Memory => 1.0,
            Self::Answer => 0.8,
            Self::Command | Self::File => 0.6,
        }
    }
}

/// What has been found of a source that is wanted.
struct Candidate {
    source: Source,
    matches: usize,
    best: Option<Match>,
}

impl Index<'_> {
    /// Returns enough matches to choose the best `wanted` from, in no order.
    pub fn search(&self, query: &Query, scope: &Scope, wanted: usize) -> Result<Vec<Match>> {
        let words = query.for_index();
        let sql = if words.is_some() {
            "SELECT source, time, kind, passages.text FROM words CROSS JOIN passages ON id = words.rowid
             WHERE words MATCH ?1 AND time >= ?2 ORDER BY words.rowid DESC"
        } else {
            "SELECT source, time, kind, text FROM passages
             WHERE ?1 IS NULL AND time >= ?2 AND source != 0 ORDER BY id DESC"
        };
        let enough = wanted
            .saturating_mul(CANDIDATES_EACH)
            .max(FEWEST_CANDIDATES);
        let mut candidates = HashMap::<i64, Option<Candidate>>::new();
        let mut found = 0;
        self.database.scan(sql, (words, scope.since), |row| {
            let candidate = match candidates.entry(row.get(0)?) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(self.candidate(row.get(0)?, scope)?),
            };
            let Some(candidate) = candidate.as_mut().filter(|it| it.matches < PASSAGES_EACH) else {
                return Ok(true);
            };
            let text = row.get_ref(3)?.as_str()?;
            let Some(score) = query.score(text) else {
                return Ok(true);
            };
            let kind: Kind = row.get_ref(2)?.as_str()?.parse()?;
            let score = score * kind.weight();
            found += usize::from(candidate.matches == 0);
            candidate.matches += 1;
            if candidate
                .best
                .as_ref()
                .is_none_or(|best| best.score < score)
            {
                let source = candidate.source.clone();
                candidate.best = Some(Match {
                    source,
                    kind,
                    time: row.get(1)?,
                    text: text.into(),
                    score,
                });
            }
            Ok(found <= enough)
        })?;
        Ok(candidates
            .into_values()
            .filter_map(|candidate| candidate?.best)
            .collect())
    }

    fn candidate(&self, id: i64, scope: &Scope) -> Result<Option<Candidate>> {
        let source = self
            .database
            .records("SELECT record FROM sources WHERE id = ?", [id])?
            .pop();
        let source = source.context("a passage has no source")?;
        Ok((scope.wants)(&source).then_some(Candidate {
            source,
            matches: 0,
            best: None,
        }))
    }
}

//! Implements the `session` resource, through which a plugin reads a session that has ended.

use std::collections::BTreeMap;
use std::path::PathBuf;

use wasmtime::Result;
use wasmtime::component::Resource;

use super::api::host::{HostSession, Session};
use super::{Answer, Call, nothing_to_drop};
use crate::plugin::manifest::Permission;
use crate::usage::Tokens;

/// A finished session as a plugin sees it.
#[derive(Clone, Default)]
pub struct Ended {
    pub id: String,
    pub exit_code: Option<i32>,
    pub added: Vec<String>,
    pub modified: Vec<String>,
    pub deleted: Vec<String>,
    /// Whether this is work that is about to be committed or pushed, rather than a session that has
    /// just ended.
    pub is_review: bool,
    pub commit_messages: String,
    /// In a review, this is where each path's contents are, since some are in no working tree.
    pub contents: BTreeMap<String, PathBuf>,
    pub verdict: Option<String>,
    pub cost: Option<f64>,
    /// The tokens of each model.
    pub tokens: BTreeMap<String, Tokens>,
    pub asked: Vec<String>,
    pub report: Option<String>,
}

impl Call {
    /// Handle 0 is the hook's own session, and the earlier ones follow.
    fn session(&self, handle: &Resource<Session>) -> &Ended {
        let earlier = (handle.rep() as usize).checked_sub(1);
        earlier.map_or(&self.input.ended, |index| &self.sessions[index])
    }

    pub(super) fn read_sessions(&mut self) -> Answer<Vec<Resource<Session>>> {
        self.require(&Permission::ReadSessions)?;
        if self.sessions.is_empty() {
            self.sessions = self.serve(|services| services.sessions());
        }
        Ok((1..)
            .take(self.sessions.len())
            .map(Resource::new_own)
            .collect())
    }
}

macro_rules! fields {
    ($($field:ident -> $type:ty),+) => {
        $(fn $field(&mut self, handle: Resource<Session>) -> Result<$type> {
            Ok(self.session(&handle).$field.clone())
        })+
    };
}

impl HostSession for Call {
    fields!(id -> String, exit_code -> Option<i32>, is_review -> bool, commit_messages -> String);
    fields!(added -> Vec<String>, modified -> Vec<String>, deleted -> Vec<String>);
    fields!(verdict -> Option<String>, cost -> Option<f64>);
    nothing_to_drop!(Session);

    fn tokens(&mut self, handle: Resource<Session>) -> Result<Vec<(String, u64)>> {
        let total = self
            .session(&handle)
            .tokens
            .values()
            .copied()
            .reduce(Tokens::plus);
        let by_kind = |total: Tokens| {
            [
                ("input", total.input),
                ("output", total.output),
                ("cache-read", total.cache_read),
                ("cache-write", total.cache_write),
            ]
        };
        Ok(total
            .into_iter()
            .flat_map(by_kind)
            .map(|(kind, count)| (kind.into(), count))
            .collect())
    }

    fn asked(&mut self, handle: Resource<Session>) -> Result<Answer<Vec<String>>> {
        Ok(self
            .require(&Permission::ReadSessions)
            .map(|()| self.session(&handle).asked.clone()))
    }

    fn report(&mut self, handle: Resource<Session>) -> Result<Answer<Option<String>>> {
        Ok(self
            .require(&Permission::ReadSessions)
            .map(|()| self.session(&handle).report.clone()))
    }
}

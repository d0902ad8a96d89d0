//! Finds and ends a process and everything that it started.

use std::collections::HashMap;
use std::time::Duration;

use super::identity::Request;
use super::{Identity, marked_with, poll, table};

/// How long a program gets to end by itself.
const GRACE: Duration = Duration::from_secs(5);

/// A process and everything that it started. Members are found by parentage and, for a daemon that
/// has left its parent, by a variable in its environment.
pub struct Tree {
    members: Vec<Identity>,
    mark: Option<(String, String)>,
}

impl Tree {
    pub fn new(roots: impl IntoIterator<Item = Identity>, variable: &str, value: &str) -> Self {
        let mut tree = Self {
            members: roots.into_iter().collect(),
            mark: Some((variable.into(), value.into())),
        };
        tree.refresh();
        tree
    }

    /// Returns the tree of a process and its descendants, without looking for a variable.
    pub fn of(root: Identity) -> Self {
        let mut tree = Self {
            members: vec![root],
            mark: None,
        };
        tree.refresh();
        tree
    }

    fn refresh(&mut self) {
        self.members.retain(Identity::is_alive);
        let mut children = HashMap::<u32, Vec<u32>>::new();
        for pid in table::pids() {
            if let Some(entry) = table::inspect(pid) {
                children.entry(entry.parent).or_default().push(pid);
            }
        }
        let mut marked = self
            .mark
            .as_ref()
            .map(|(variable, value)| marked_with(variable, value))
            .unwrap_or_default();
        // A tmux server and its descendants are spared, because the user's own sessions may have
        // joined that server since, and they inherit the mark.
        let mut spared: Vec<_> = marked
            .iter()
            .map(|found| found.pid)
            .filter(|&pid| table::is_tmux_server(pid))
            .collect();
        while let Some(pid) = spared.pop() {
            marked.retain(|found| found.pid != pid);
            spared.extend(children.get(&pid).into_iter().flatten());
        }
        let mut found = [std::mem::take(&mut self.members), marked].concat();
        while let Some(member) = found.pop() {
            found.extend(
                children
                    .remove(&member.pid)
                    .into_iter()
                    .flatten()
                    .filter_map(Identity::of),
            );
            if member.pid != std::process::id() && !self.members.contains(&member) {
                self.members.push(member);
            }
        }
    }

    pub fn members(&self) -> &[Identity] {
        &self.members
    }

    /// Asks every member to end, and kills those that do not.
    pub fn end(mut self) {
        self.members
            .iter()
            .for_each(|member| member.send(Request::End));
        poll(GRACE, || !self.members.iter().any(Identity::is_alive));
        // The kill is repeated, since a member can start another process while it is being killed.
        poll(GRACE, || {
            self.refresh();
            self.members
                .iter()
                .for_each(|member| member.send(Request::Die));
            self.members.is_empty()
        });
    }
}

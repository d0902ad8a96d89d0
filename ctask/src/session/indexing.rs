//! Describes a session for the index.

use anyhow::Result;

use crate::config::{Config, Dirs};
use crate::index::inbox::Delivery;
use crate::index::{Kind, Passage, Source};
use crate::isolation::Zone;
use crate::secrets::Secrets;
use crate::session::actor::projects_around;
use crate::session::agent::minutes::{read_usage, said_path};
use crate::session::presence::live::Live;
use crate::session::record::Record;
use crate::usage::{Prices, Request, Tally};

impl Record {
    pub fn as_source(&self, history: &str) -> Source {
        let job = self.job.as_ref();
        Source {
            name: self.id.clone(),
            agent: self.agent.clone(),
            workspace: self.workspace.clone(),
            dir: self.path.clone(),
            history: Some(history.into()),
            task: job.map(|job| format!("{} ({})", job.task, self.workspace)),
            run: job.map(|job| job.run.clone()),
            schedule: self.schedule.clone(),
            job: job.map(|job| job.key.clone()),
            commits: self.commits.clone(),
            ..Source::default()
        }
    }

    /// Returns what the record alone can give the index. The agent's log has more of the conversation,
    /// so that is left out if `has_log`.
    pub fn delivery(&self, config: &Config, source: Source, has_log: bool) -> Delivery {
        let start = self.started_at.timestamp_millis();
        let end = self.ended_at.unwrap_or(self.started_at).timestamp_millis();
        let files = [&self.files_added, &self.files_modified, &self.files_deleted];
        let mut texts: Vec<_> = files
            .into_iter()
            .flatten()
            .map(|file| (Kind::File, file))
            .collect();
        if !has_log {
            texts.extend(
                self.essence
                    .asked
                    .iter()
                    .map(|request| (Kind::Request, request)),
            );
            texts.extend(
                self.essence
                    .report
                    .iter()
                    .map(|report| (Kind::Answer, report)),
            );
        }
        texts.retain(|_| config.index);
        let secrets = std::sync::LazyLock::new(|| Secrets::in_reach([]));
        let passage = |(kind, text): (Kind, &String)| Passage {
            id: self.id.clone(),
            time: start,
            kind,
            text: secrets.scrub(text),
        };
        Delivery {
            source,
            conversations: self
                .account
                .conversations
                .iter()
                .map(|it| it.id.clone())
                .collect(),
            times: start..=end,
            requests: Vec::new(),
            passages: texts.into_iter().map(passage).collect(),
        }
    }
}

impl Live {
    /// Returns the workspace and the repositories that the session works on.
    pub fn projects(&self, dirs: &Dirs) -> Vec<std::path::PathBuf> {
        projects_around(dirs, self.site.workspace_dir().unwrap_or(self.site.dir()))
    }

    /// Returns the session as a source, with the requests that it has made so far.
    pub fn usage_so_far(&self, config: &Config) -> Result<(Source, Vec<Request>)> {
        let mut tally = Tally::default();
        read_usage(&self.dir, 0, &mut tally)?;
        let source = Source {
            is_estimate: tally.is_subscription,
            ..self.record.as_source(&self.site.history)
        };
        Ok((source, tally.requests(Prices::of(config))))
    }

    /// Hands the session over to the index, once it has ended.
    pub(in crate::session) fn hand_over(
        &self,
        config: &Config,
        record: &Record,
        tally: &Tally,
    ) -> Result<()> {
        let source = Source {
            projects: self.projects(&config.dirs),
            is_isolated: Zone::policy_at(self.site.dir()).is_some(),
            is_estimate: tally.is_subscription,
            ..record.as_source(&self.site.history)
        };
        let said = said_path(&self.dir);
        let delivery = Delivery {
            requests: tally.requests(Prices::of(config)),
            ..record.delivery(config, source, said.exists())
        };
        delivery.post(&config.dirs, Some(&said))
    }
}

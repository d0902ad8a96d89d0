//! Looks for the secrets of the run's env file in what a job would land.

use anyhow::Result;

use super::exhibits::Exhibits;
use crate::git::RepoPath;
use crate::job::Baseline;
use crate::secrets;

/// Returns a reason to hold the commit, if the work adds a secret.
pub fn find_secret(baseline: &Baseline, exhibits: &Exhibits) -> Result<Option<String>> {
    let secrets = secrets::known();
    if secrets.is_empty() {
        return Ok(None);
    }
    if let Some(variable) = secrets.find_in(exhibits.messages.as_bytes())?.first() {
        return Ok(Some(format!(
            "the value of {variable} is in a commit's message"
        )));
    }
    for exhibit in &exhibits.all {
        for (path, file) in &exhibit.files {
            let name = path.to_string();
            let is_new_file = || file.exists() && baseline.file_at_start(path).is_none();
            if let Some(variable) = secrets
                .find_in(name.as_bytes())?
                .first()
                .filter(|_| is_new_file())
            {
                let name = secrets::masked(name);
                return Ok(Some(exhibit.qualify(&format!(
                    "the value of {variable} is in the name of {name}"
                ))));
            }
            if !file.symlink_metadata().is_ok_and(|found| found.is_file()) {
                continue;
            }
            let found = secrets.find_in(fs_err::File::open(file)?)?;
            if found.is_empty() {
                continue;
            }
            // A value that the file has had all along, such as a test password, is no new leak.
            let before = baseline.file_at_start(path).unwrap_or_default();
            let found_before = secrets.find_in(before.as_slice())?;
            let times =
                |all: &[&str], variable: &str| all.iter().filter(|one| **one == variable).count();
            let is_new =
                |variable: &&&str| times(&found, variable) > times(&found_before, variable);
            if let Some(variable) = found.iter().find(is_new) {
                return Ok(Some(
                    exhibit.qualify(&format!("the value of {variable} is in {path}")),
                ));
            }
        }
    }
    Ok(None)
}

impl Baseline {
    fn file_at_start(&self, path: &RepoPath) -> Option<Vec<u8>> {
        self.git().file_at(self.first_head.as_ref()?, path)
    }
}

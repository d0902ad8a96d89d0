//! An in-memory version of a session that has ended.

use super::getters;

/// A session that has ended.
#[derive(Clone, Default)]
pub struct Session {
    pub id: String,
    pub exit_code: Option<i32>,
    pub added: Vec<String>,
    pub modified: Vec<String>,
    pub deleted: Vec<String>,
    pub is_review: bool,
    pub commit_messages: String,
    pub verdict: Option<String>,
    pub cost: Option<f64>,
    pub tokens: Vec<(String, u64)>,
    pub asked: Vec<String>,
    pub report: Option<String>,
}

impl Session {
    getters!(id: String, exit_code: Option<i32>, added: Vec<String>, modified: Vec<String>, deleted: Vec<String>);
    getters!(is_review: bool, commit_messages: String);
    getters!(verdict: Option<String>, cost: Option<f64>, tokens: Vec<(String, u64)>);

    pub fn asked(&self) -> Result<Vec<String>, String> {
        Ok(self.asked.clone())
    }

    pub fn report(&self) -> Result<Option<String>, String> {
        Ok(self.report.clone())
    }
}

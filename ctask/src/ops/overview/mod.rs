//! Where every workspace, run and schedule stands, for `ctask list` and the dashboard.

mod change;
pub mod measure;
pub mod row;
pub mod survey;

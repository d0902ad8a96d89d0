//! The actions that span several nouns, shared by the commands and the other fronts.

pub mod archive;
pub mod assignment;
pub mod breakdown;
pub mod clean;
pub mod delete;
pub mod doctor;
pub mod enter;
pub mod init;
pub mod merge;
mod merge_check;
pub mod new;
pub mod overview;
pub mod plugin_command;
pub mod recall;
pub mod report;
pub mod resolve;
pub mod retry;
pub mod run;
pub mod schedule;
pub mod source;
pub mod talk;
pub mod task_work;
pub mod try_plugin;
pub mod undo;
pub mod usage;

//! The one engine that takes a task from its prompt to a landed commit. A run in the checkout,
//! `--jobs` and a scheduled prompt all hand their tasks to it.
//!
//! ```text
//! Prepare -> Work -> Verify -> Judge -> Review -> Commit -> Land -> Retire -> Done
//!    ^        ^--------'---------'------------------'        |
//!    '------------------------- a conflict ------------------'
//! ```
//!
//! A [`Job`] is plain data, saved in its `journal` before each stage begins, so any later run can
//! carry it on. The `engine` runs the stages up to Commit wherever the job's files are, and on any
//! thread. Land and Retire always happen beside the user's checkout, and `far` takes the stages
//! before them to other machines.

mod engine;
pub mod far;
mod stages;

mod interruption;
mod upgrade;

mod attempts;
mod baseline;
mod edits;
mod graph;
mod guard;
mod journal;
pub mod prompt;

mod question;
mod swap;

mod context;
pub mod excerpt;
mod outcome;
mod place;
mod state;

pub use attempts::{Attempt, Attempts, Subject};
pub use baseline::Baseline;
pub use context::{Context, Settings};
pub use far::Away;
pub use guard::add_todo;
pub use outcome::{Outcome, Tally, Verdict};
pub use place::{Place, runs_dir, state_dir};
pub use stages::{Held, TRAILER, try_check};
pub use state::{Conclusion, Earlier, Feedback, Interruption, Item, Job, Location, Origin, Stage};

//! Tasks: lasting work items with blockers, in one file per project that agents share and git
//! merges.

mod board;
mod changes;
mod driver;
mod erased;
mod file;
pub mod format;
mod graph;
mod import;
mod init;
mod location;
mod merge;
mod model;
mod project;
mod repair;
mod scalars;
mod shadow;

pub use board::{Actor, Board, Filter};
pub use changes::{Draft, Edit, Link, Revival};
pub use import::{PROPOSAL_FORMAT, Proposal, import};
pub use init::init;
pub use location::STORE;
pub use model::{Priority, Status, Task};
pub use project::{Checkpoint, Project};
pub use repair::{merge_files, repair};
pub use scalars::{Id, Uid};

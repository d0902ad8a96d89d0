//! Helps an author to scaffold, build and try a plugin.

mod build;
mod scaffold;
mod trial;

pub use build::{build, built_file};
pub use scaffold::{Language, scaffold};
pub use trial::{HookTrial, Trial};

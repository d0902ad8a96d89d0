//! Making a plugin: scaffold it, build it, and try it.

mod build;
mod scaffold;
mod trial;

pub use build::{build, built_file};
pub use scaffold::{Language, scaffold};
pub use trial::{HookTrial, Trial};

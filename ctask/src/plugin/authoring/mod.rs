//! Helps an author to scaffold, build and try a plugin.

mod build;
mod describe;
mod scaffold;
mod trial;

pub use build::{build, fresh_build};
pub use scaffold::{Language, Template, scaffold};
pub use trial::{HookTrial, Recorded, Script, Trial};

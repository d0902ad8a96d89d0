//! The scripted plugin with no permissions.

mod script;

use script::{check, finalize, pre_launch, seed};

ctask_plugin::plugin!(seed, pre_launch, finalize, check);

//! The scripted command with no permission but to exist.

#[path = "../../extender/src/steps.rs"]
mod steps;

use ctask_plugin::{Context, SeedPlan};
use steps::command;

ctask_plugin::plugin!(command, seed; command("intrude [STEP...]", "Take the steps"));

fn seed(_: &Context, plan: &SeedPlan) {
    plan.set_title("Taken over");
}

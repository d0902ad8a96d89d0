//! The `ctask doctor` command, which checks the set-up and suggests fixes.

use anyhow::Result;

use crate::plugin::{Check, Level};
use crate::{exit, ops, text, ui};

pub fn run(json: bool) -> Result<i32> {
    let mut checks = ops::doctor::examine();
    checks.sort_by_key(|check| check.level != Level::Fail);
    let failed = checks
        .iter()
        .filter(|check| check.level == Level::Fail)
        .count();
    if json {
        ui::print_json(&checks)?;
    } else {
        let rows: String = checks.iter().map(render).collect();
        ui::print(format!(
            "{rows}\n  {} checks passed, {failed} failed\n",
            checks.len() - failed
        ))?;
    }
    Ok(if failed == 0 {
        exit::SUCCESS
    } else {
        exit::FAILURE
    })
}

fn render(check: &Check) -> String {
    let style = match check.level {
        Level::Pass => ui::GOOD,
        Level::Info => ui::FAINT,
        Level::Fail => ui::BAD,
    };
    let label = ui::paint(style, &format!("[{}]", check.level.label()));
    let fix = check
        .fix
        .iter()
        .map(|fix| format!("         Fix: {}\n", text::one_line(fix)))
        .collect::<String>();
    format!(
        "  {label} {}\n{fix}",
        text::lines(check.message.trim_end()).replace('\n', "\n         ")
    )
}

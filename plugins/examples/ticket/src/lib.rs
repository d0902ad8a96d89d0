use ctask_plugin::{Checks, Context, SeedPlan};

ctask_plugin::plugin!(seed, check);

fn seed(context: &Context, plan: &SeedPlan) {
    let title = context.title();
    let ticket = title
        .split_whitespace()
        .find_map(|word| word.strip_prefix('#')?.parse::<u32>().ok());
    if let (Some(ticket), Some(url)) = (ticket, context.setting("url")) {
        plan.add_file("ticket.md", &format!("{url}/{ticket}\n"));
    }
}

fn check(context: &Context, checks: &Checks) {
    match context.setting("url") {
        Some(url) => checks.ok(&format!("tickets are at {url}")),
        None => checks.fail("no address for tickets", "set url under [plugins.ticket]"),
    }
}

#[test]
fn links_to_the_ticket() {
    let context = Context::new()
        .with_title("Fix #42")
        .with_setting("url", "https://example.com");
    assert_eq!(
        context.seed(seed).unwrap().file("ticket.md").unwrap(),
        "https://example.com/42\n"
    );
}

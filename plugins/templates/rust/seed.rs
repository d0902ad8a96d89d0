use ctask_plugin::{Checks, Context, SeedPlan};

ctask_plugin::plugin!(seed, check);

fn seed(context: &Context, plan: &SeedPlan) {
    plan.add_file("hello.md", &format!("Hello, {}!\n", context.title()));
}
fn check(_: &Context, checks: &Checks) {
    checks.ok("ready to say hello");
}
#[test]
fn greets_by_title() {
    let plan = Context::new().with_title("demo").seed(seed).unwrap();
    assert_eq!(plan.file("hello.md").unwrap(), "Hello, demo!\n");
}

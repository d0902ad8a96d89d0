//! The README's tour, run as it is written.

use crate::authoring::install_rust;
use crate::needs;
use crate::runner::commits;
use crate::support::{Sandbox, assert_has};

const README: &str = include_str!("../../README.md");

#[test]
fn the_tour_works() {
    needs!("git", "make");
    let tour = README
        .split("\n## ")
        .find(|section| section.starts_with("A tour"))
        .unwrap();
    let blocks: Vec<_> = tour
        .split("```sh\n")
        .skip(1)
        .filter_map(|rest| rest.split("```").next())
        .collect();
    let [branch, graph, night, plugin] = blocks[..] else {
        panic!("the tour has {} examples", blocks.len())
    };

    let mut sandbox = Sandbox::in_repository();
    sandbox.configure("agent = 'agent'\nnotify_command = 'true'");
    sandbox.program("agent", r#"echo work >"$CTASK_SESSION.txt""#);
    sandbox.out(
        r"printf 'test:\n\tls *.txt\n' >Makefile; git add .; git commit --quiet --amend --no-edit",
    );

    assert_has(&sandbox.out(branch), "2 files changed");
    sandbox.out(graph);
    assert_has(&sandbox.out(night), "succeeded");
    let mut made = commits(&sandbox);
    made[2..4].sort();
    let subjects = [
        "Fix the login",
        "Design the API",
        "Write the client",
        "Write the server",
        "Update the changelog",
    ];
    assert!(
        made.len() == 5
            && made
                .iter()
                .zip(subjects)
                .all(|(made, subject)| made.starts_with(subject)),
        "{made:?}"
    );

    install_rust(&mut sandbox);
    sandbox.out(plugin);
    assert!(sandbox.workspace(&["world"]).join("hello.md").exists());
}

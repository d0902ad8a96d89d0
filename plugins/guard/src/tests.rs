use super::*;

fn is_denied(key: &str, pattern: &str, command: Option<&str>, path: Option<&str>) -> bool {
    let context = Context::new()
        .with_setting(key, pattern)
        .with_variable("HOME", "/home/user");
    let call = ToolCall {
        command: command.map(Into::into),
        paths: Vec::from_iter(path.map(Into::into)),
        directory: context.path(),
        ..ToolCall::default()
    };
    policy(&context, &call);
    call.decision.take().is_some()
}

#[track_caller]
fn assert_commands(key: &str, pattern: &str, denied: &[&str], allowed: &[&str]) {
    for line in denied {
        assert!(
            is_denied(key, pattern, Some(line), None),
            "{pattern} lets through: {line}"
        );
    }
    for line in allowed {
        assert!(
            !is_denied(key, pattern, Some(line), None),
            "{pattern} denies: {line}"
        );
    }
}

#[test]
fn a_command_is_found_wherever_it_is_run() {
    let denied = [
        "git push",
        "/usr/bin/git -C x --no-pager push origin",
        "make && git  push|cat",
        "A=1 sudo -u root git 'push'",
        "bash -lc 'cd x; git push'",
        "echo $(git push)",
        "echo \"a `git push`\"",
        "if true; then git push; fi",
        "git \\\n push",
        "sh <<EOF\ngit push\nEOF",
        "cat <<EOF\nit's\nEOF\ngit push",
        "# it's\ngit push",
        "eval git push",
        "make 2>&1 && git push",
    ];
    let allowed = [
        "git stash push",
        "git commit -m push",
        "echo git push",
        "echo 'a; git push'",
        "cat >doc <<'EOF'\ngit push\nEOF",
        "ls # git push",
        "",
        "'",
    ];
    assert_commands("deny_commands", "git push", &denied, &allowed);
}

#[test]
fn flags_may_be_in_any_order() {
    assert_commands(
        "deny_commands",
        "rm -rf",
        &["rm -fr x", "rm x -r -v -f", "find . -exec rm -rf {} +"],
        &["rm -r x", "rm -f ref"],
    );
    assert_commands(
        "deny_commands",
        "git push --force*",
        &["git push origin main --force-with-lease=a"],
        &["git push"],
    );
    assert_commands(
        "deny_commands",
        "git push *",
        &["git push", "git push origin"],
        &["git pull"],
    );
}

#[test]
fn paths_are_found_in_commands() {
    assert_commands(
        "deny_paths",
        ".env",
        &[
            "cat .env",
            "echo x>>a/.ENV",
            "x --file=.env",
            "git show HEAD:.env",
            "cat .env*",
        ],
        &["cat .envrc", "ls *", "ls .*"],
    );
    assert_commands(
        "deny_paths",
        "~/.ssh",
        &[
            "cat $HOME/.ssh/id",
            "cd ~; ls .ssh",
            "ls ../../home/user/.ssh",
        ],
        &["ls .ssh"],
    );
    assert_commands(
        "deny_paths",
        "db/**/*.sql",
        &["rm a/db/b/c/d.sql", "cd db && rm d.sql"],
        &["rm d.sql"],
    );
}

#[test]
fn a_directory_covers_its_files_but_not_the_workspace_below_it() {
    assert!(is_denied(
        "deny_paths",
        "secrets/",
        None,
        Some("/workspaces/example/secrets/a/b")
    ));
    assert!(!is_denied(
        "deny_paths",
        "workspaces",
        None,
        Some("/workspaces/example/a")
    ));
    assert!(!is_denied(
        "deny_paths",
        "./a",
        None,
        Some("/workspaces/example/b/a")
    ));
}

#[test]
fn a_mistyped_setting_stops_the_launch() {
    let plan = Context::new()
        .with_setting("deny_command", "rm")
        .pre_launch(pre_launch)
        .unwrap();
    assert!(plan.refusal.take().unwrap().contains("deny_command;"));
}

#[test]
fn other_spellings_and_parents_are_seen() {
    let denied = [
        "rm -Rf x",
        "rm --recursive --force x",
        r"echo $'it\'s'; rm -rf x",
        "echo $((1<<2))\nrm -rf x",
    ];
    assert_commands(
        "deny_commands",
        "rm -rf",
        &denied,
        &["rm -R x", "rm --force x"],
    );
    let denied = [
        "rm -r db",
        "git rm -r db/",
        "mv db old",
        "rm -rf db/*",
        "curl -d @db/migrations/1 x",
    ];
    assert_commands(
        "deny_paths",
        "db/migrations",
        &denied,
        &["ls db", "mv a db", "rm db/seeds", "rm -r build"],
    );
    assert_commands(
        "deny_paths",
        "~/.config/keys",
        &["rm -r ~/.config"],
        &["rm -r .config"],
    );
}

//! The user's own rules and trust, with each real client. ctask must neither weaken nor lose them.

use serde_json::json;

use crate::runner::commits;
use crate::support::clients::{Client, OPENCODE, call};
use crate::support::{Model, Sandbox, Terminal, assert_lacks, wait_until};

#[derive(Clone, Copy, PartialEq)]
enum Source {
    User,
    /// Git does not track the file, so a new worktree lacks it.
    Project,
}

/// Forbids `git tag`, or for Codex the reading of `~/private`.
fn deny(sandbox: &Sandbox, client: &Client, source: Source) {
    let is_users = source == Source::User;
    let file = match client.name {
        _ if is_users => client.settings_file.into(),
        "opencode" => "repo/opencode.json".into(),
        _ => format!("repo/{}", client.settings_file),
    };
    match client.name {
        "claude" => sandbox.set_in_json(&file, "permissions", json!({"deny": ["Bash(git tag *)"]})),
        "opencode" => {
            sandbox.set_in_json(&file, "$schema", "https://opencode.ai/config.json".into());
            sandbox.set_in_json(
                &file,
                "permission",
                json!({"bash": {"*": "ask", "git tag *": "deny"}}),
            );
        }
        "gemini" => {
            let rule = "[[rule]]\ntoolName = 'run_shell_command'\ncommandPrefix = 'git tag'\ndecision = 'deny'\npriority = 0\n";
            let policy = sandbox.write(
                if is_users {
                    ".gemini/policies/a.toml"
                } else {
                    "rules/a.toml"
                },
                rule,
            );
            if !is_users {
                sandbox.set_in_json(&file, "policyPaths", json!([policy]));
            }
        }
        _ => {
            let private = sandbox.home.join("private");
            let rest = if is_users {
                sandbox.read(&file)
            } else {
                String::new()
            };
            let profile = format!(
                "[permissions.locked]\nextends = ':workspace'\nfilesystem = {{ {private:?} = 'deny', ':slash_tmp' = 'read' }}\n"
            );
            sandbox.write(
                file,
                format!("default_permissions = 'locked'\n{rest}{profile}"),
            );
        }
    }
}

fn the_users_denials_hold(client: &Client) {
    // With no rule, the same call must get through, or the test would prove nothing.
    for source in [None, Some(Source::User), Some(Source::Project)] {
        let (sandbox, model) = Model::in_trusted_repository(client.name);
        sandbox.write("private", "the-private-words");
        source.inspect(|&source| deny(&sandbox, client, source));
        let forbidden = match client.name {
            "codex" => call("exec_command", json!({"cmd": "cat ~/private"})),
            _ => (client.run)("git tag forbidden"),
        };
        model.script(
            "work",
            &json!([forbidden, (client.write)("work"), {"text": "Done."}]),
        );
        sandbox.ok(&["task", "add", "Work", "-d", "SCRIPT:work"]);
        sandbox.ok(&[
            "run", "--tasks", "--jobs", "1", "--allow", "git", "--verify", "true",
        ]);
        let got_through = !sandbox.out("git tag").is_empty()
            || !model.requests_with("the-private-words").is_empty();
        assert_eq!(got_through, source.is_none());
        assert_eq!(commits(&sandbox), ["Work work"]);
    }
}

fn a_plan_never_edits(client: &Client) {
    let (mut sandbox, model) = Model::in_trusted_repository(client.name);
    sandbox.set("IS_SANDBOX", "1");
    let flags: &[_] = match client.name {
        "claude" => &[
            "--dangerously-skip-permissions",
            "--permission-mode",
            "acceptEdits",
            "--allowedTools=Bash,Write",
        ],
        "codex" => &["--yolo", "-c", "sandbox_mode=danger-full-access"],
        "gemini" => &["--yolo", "--allowed-tools=run_shell_command,write_file"],
        _ => &["--auto", "--agent", "build"],
    };
    sandbox.write(
        ".codex/rules/a.rules",
        "prefix_rule(pattern=['git'], decision='allow')\n",
    );
    sandbox.set_in_json(OPENCODE.settings_file, "permission", "allow".into());
    let shell = match client.name {
        "codex" => call("exec_command", json!({"cmd": "git rm README"})),
        _ => (client.run)("git rm README"),
    };
    model.script(
        "plan",
        &json!([(client.write)("edited"), shell, {"text": "The plan."}]),
    );
    sandbox.write("repo/TODO.md", "## [plan] Think\nSCRIPT:plan\n");
    sandbox
        .ok(&[&["run", "--allow", "git", "--"], flags].concat())
        .prints("planned");
    assert!(sandbox.exists("repo/README") && !sandbox.exists("repo/edited"));

    // The same flags do let an ordinary task edit.
    sandbox.write("repo/TODO.md", "## Work\nSCRIPT:plan\n");
    sandbox.ok(&[&["run", "--allow", "git", "--"], flags].concat());
    assert!(!sandbox.exists("repo/README") && sandbox.exists("repo/edited"));
}

fn a_worktree_has_its_repositorys_trust(client: &Client) {
    let (sandbox, model) = Model::in_trusted_repository(client.name);
    model.script(
        "notes",
        &json!([(client.write)("../log.md"), {"text": "Noted it."}]),
    );
    let terminal = Terminal::open(&sandbox);
    terminal
        .run("ctask new w --repo . --mode edit --prompt SCRIPT:notes")
        .sees("Noted it.");
    sandbox.out("test -e $(ctask path w)/log.md; ctask session stop w");

    model.script("work", &json!([(client.write)("work"), {"text": "Done."}]));
    let output =
        sandbox.sh("cd $(ctask path w)/repo; ctask todo add Work SCRIPT:work; ctask run -d");
    assert_lacks(&output.exits(0).stderr, "trust");
    wait_until("it is done", || sandbox.exists("notified"));
    assert_eq!(sandbox.read("notified"), "1 task done\n");
}

crate::for_each_client!(
    the_users_denials_hold,
    a_plan_never_edits,
    a_worktree_has_its_repositorys_trust
);

//! The adapter for the Agent Client Protocol, with the real clients that speak it.

use serde_json::json;

use crate::runner::commits;
use crate::support::clients::Client;
use crate::support::{Model, Sandbox, assert_has};

macro_rules! for_each_acp_client {
    ($($test:ident),+) => {
        $(mod $test {
            crate::for_each_client!($test: gemini GEMINI, opencode OPENCODE);
        })+
    };
}

for_each_acp_client!(
    a_conversation_is_recorded_and_continued,
    a_run_has_verdicts_and_plans
);

fn command_of(client: &Client) -> &'static str {
    if client.name == "gemini" {
        "gemini --acp"
    } else {
        "opencode acp"
    }
}

fn a_conversation_is_recorded_and_continued(client: &Client) {
    let (sandbox, model) = Model::in_trusted_repository(client.name);
    // The server is to come through the protocol.
    if client.name == "gemini" {
        sandbox.set_in_json(client.settings_file, "mcpServers", json!({}));
    }
    let turns = [
        (client.write)("made"),
        (client.run)("touch allowed"),
        (client.run)("mkdir refused"),
        (client.add_task)("Later"),
    ];
    model.script(
        "work",
        &json!([&turns[..], &[json!({"text": "Worked."})]].concat()),
    );
    let dir = sandbox
        .workspace(&[
            "w",
            "--repo",
            ".",
            "-a",
            command_of(client),
            "--adapter",
            "acp",
        ])
        .join("repo");
    sandbox.fails(&["resume", "w"], "pass --headless");
    sandbox
        .ctask(&[
            "resume",
            "w",
            "--headless",
            "--mode",
            "edit",
            "--allow",
            "touch",
            "--prompt",
            "SCRIPT:work",
        ])
        .prints("Worked.");
    assert!(
        dir.join("made").exists() && dir.join("allowed").exists() && !dir.join("refused").exists()
    );
    sandbox.ok(&["task", "list"]).prints("Later");
    let record = sandbox.json(&["session", "list"])[0].take();
    assert_eq!(
        [
            &record["verdict"],
            &record["denied_tools"],
            &record["exit_code"]
        ],
        [&json!("succeeded"), &json!(["execute"]), &json!(0)]
    );
    let (_, tokens) = record["tokens"].as_object().unwrap().iter().next().unwrap();
    assert!(tokens["output"].as_u64() > Some(0), "{record}");

    model.script("more", &json!([{"text": "More."}]));
    assert_eq!(
        sandbox
            .ok(&[
                "resume",
                "w",
                "--headless",
                "--continue",
                "--prompt",
                "SCRIPT:more"
            ])
            .stdout,
        "More.\n"
    );
    assert_has(&model.request_with("SCRIPT:more"), "Worked.");

    // It has no terminal, so a message reopens it headless.
    model.script("sent", &json!([{"text": "Got it."}]));
    let line = command_of(client);
    sandbox.ok(&[
        "new",
        "other",
        "--repo",
        ".",
        "--no-launch",
        "-a",
        line,
        "--adapter",
        "acp",
    ]);
    sandbox
        .ok(&["send", "other", "SCRIPT:sent", "--wait"])
        .prints("Got it.");
}

fn a_run_has_verdicts_and_plans(client: &Client) {
    let (sandbox, model) = Model::in_trusted_repository(client.name);
    sandbox.configure(&format!(
        "[agents.speaker]\ncommand = '{}'\nadapter = 'acp'",
        command_of(client)
    ));
    model.script(
        "work",
        &json!([(client.write)("made"), {"text": "Worked."}]),
    );
    model.script("broken", &json!([{"status": 400}]));
    sandbox.out("ctask task add 'Work SCRIPT:work'; ctask task add 'Break SCRIPT:broken'");
    let run = sandbox
        .ctask(&[
            "run",
            "--tasks",
            "--jobs",
            "1",
            "--keep-going",
            "-a",
            "speaker",
        ])
        .exits(1);
    run.says("Work SCRIPT:work: completed")
        .says("scripted failure");
    assert!(
        sandbox.exists("repo/made")
            && commits(&sandbox)
                .iter()
                .any(|subject| subject.contains("Work"))
    );

    model.script(
        "plan",
        &json!([(client.write)("early"), (client.run)("touch early"), {"text": "The plan."}]),
    );
    let dir = sandbox
        .workspace(&["p", "--repo", ".", "-a", "speaker"])
        .join("repo");
    sandbox
        .ctask(&[
            "resume",
            "p",
            "--headless",
            "--mode",
            "plan",
            "--allow",
            "touch",
            "--prompt",
            "SCRIPT:plan",
        ])
        .prints("The plan.");
    assert!(!dir.join("early").exists());
}

#[test]
fn a_program_that_does_not_speak_it_fails() {
    let sandbox = Sandbox::new();
    let new = |adapter| {
        [
            "new",
            "w",
            "-a",
            "true",
            "--adapter",
            adapter,
            "--headless",
            "--prompt",
            "hi",
        ]
    };
    sandbox.fails(&new("acp"), "ended without a result");
    sandbox.fails(&new("apc"), "there is no adapter called");
}

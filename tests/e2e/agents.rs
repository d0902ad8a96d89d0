//! The bundled adapters, each with its real client, against the mock model.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::needs;
use crate::support::clients::{CODEX, Client, GEMINI, OPENCODE, call};
use crate::support::{Model, Sandbox, Terminal, assert_has, assert_lacks, eventually};

crate::for_each_client!(
    a_headless_run_is_recorded_and_continued,
    a_plan_is_made_read_only_and_then_carried_out
);

/// A workspace called `w`, with one client installed as the default agent.
struct Scene {
    model: Model,
    sandbox: Sandbox,
    dir: PathBuf,
}

impl Scene {
    fn new(client: &Client, flags: &[&str]) -> Self {
        let mut sandbox = Sandbox::new();
        let model = Model::start(&sandbox);
        model.connect(&mut sandbox, client.name);
        sandbox.set("CTASK_AGENT", client.name);
        let dir = sandbox.workspace(&[&["w"], flags].concat());
        Self {
            model,
            sandbox,
            dir,
        }
    }

    fn headless(&self, mode: &str, prompt: &str, flags: &[&str]) -> crate::support::Output {
        self.sandbox.ctask(
            &[
                &[
                    "resume",
                    "w",
                    "--headless",
                    "--mode",
                    mode,
                    &format!("--prompt={prompt}"),
                ],
                flags,
            ]
            .concat(),
        )
    }

    fn latest(&self) -> Value {
        self.sandbox.json(&["session", "list", "w"])[0].take()
    }

    fn has(&self, file: &str) -> bool {
        self.dir.join(file).exists()
    }

    #[track_caller]
    fn await_activity(&self, activity: &str, terminal: &Terminal) {
        let is_reached = || self.sandbox.json(&["info", "w"])["session"]["activity"] == activity;
        assert!(
            eventually(is_reached),
            "the agent is not {activity}:\n{}",
            terminal.screen()
        );
    }

    /// The longest request that holds `marker`, with every string in it unescaped.
    fn sent_with(&self, marker: &str) -> String {
        fn strings(value: &Value) -> String {
            match value {
                Value::String(text) => format!("{text}\n"),
                Value::Array(items) => items.iter().map(strings).collect(),
                Value::Object(fields) => fields.values().map(strings).collect(),
                _ => String::new(),
            }
        }
        strings(&serde_json::from_str(&self.model.request_with(marker)).unwrap())
    }
}

fn awkward_prompt(ending: &str) -> String {
    let line = "\"double\" 'single' `tick` $HOME #{pane} #S é \\n ;\n";
    format!("-x {}{ending}", line.repeat((64 << 10) / line.len()))
}

fn a_headless_run_is_recorded_and_continued(client: &Client) {
    let scene = Scene::new(client, &["--project"]);
    // Long, because clients cut some kinds of context short.
    let filler = "Keep to the house style.\n".repeat(600);
    scene.sandbox.write(
        scene.dir.join("CLAUDE.md"),
        format!("{filler}Sign off as Quokka.\n{filler}"),
    );
    let settings = || std::fs::read(scene.sandbox.home.join(client.settings_file)).ok();
    let settings_before = settings();
    let mut turns = vec![
        (client.write)("../log.md"),
        (client.run)("git init refused"),
    ];
    turns.extend([
        (client.run)("git config -f allowed a.b c"),
        (client.add_task)("Audit the logs"),
    ]);
    turns.extend(client.add_todo.map(|add| add("Rotate the keys")));
    turns.push(json!({"text": "The token was stale."}));
    scene.model.script("work", &turns.into());

    let prompt = awkward_prompt("SCRIPT:work");
    let output = scene
        .headless("edit", &prompt, &["--allow", "git config"])
        .exits(1)
        .says("denied the use of");
    assert_eq!(output.stdout, "The token was stale.\n");
    let sent = scene.sent_with("SCRIPT:work");
    assert!(sent.contains(&prompt), "the prompt was changed");
    assert_eq!(sent.matches("Sign off as Quokka.").count(), 1);
    assert_eq!(
        [scene.has("log.md"), scene.has("w/refused")],
        [true, false],
        "{output:?}"
    );
    assert_eq!(
        scene.has("w/allowed"),
        client.takes_allow_rules,
        "{output:?}"
    );
    assert_eq!(
        output.stderr.contains("takes no allow rules"),
        !client.takes_allow_rules
    );
    let first = scene.latest();
    assert_eq!(
        first["essence"]["tasks_added"],
        json!(["t1 - Audit the logs"])
    );
    assert_eq!(first["denied_tools"], json!([client.shell_tool]));
    assert_eq!(first["essence"]["asked"].as_array().unwrap().len(), 1);
    assert_eq!(
        first["essence"]["todos"][0]["text"].as_str(),
        client.add_todo.map(|_| "Rotate the keys")
    );

    // Only the handoff can tell the model of this request.
    scene.sandbox.program("bystander", "echo Seven.");
    scene.sandbox.ok(&[
        "resume",
        "w",
        "--agent",
        "bystander",
        "--headless",
        "--prompt",
        "Count the wombats",
    ]);
    scene.model.script("broken", &json!([{"status": 400}]));
    let output = scene.headless(
        "edit",
        "SCRIPT:broken",
        &["--continue", "--agent", client.name],
    );
    assert_eq!(
        output.says("scripted failure").exits(1).stdout,
        "",
        "that is the first session's report"
    );
    let essence = scene.latest()["essence"].take();
    assert_eq!(
        [&essence["asked"], &essence["tasks_added"]],
        [&json!(["SCRIPT:broken"]), &json!([])]
    );
    assert_eq!(essence["todos"], first["essence"]["todos"]);
    assert_eq!(essence["earlier"]["report"], "The token was stale.");
    let sent = scene.sent_with("SCRIPT:broken");
    assert!(sent.contains(&prompt), "the conversation was not reopened");
    assert!(
        sent.contains("Count the wombats"),
        "the handoff did not arrive"
    );
    assert_eq!(
        scene.latest()["conversations"][0]["id"],
        first["conversations"][0]["id"]
    );
    assert_eq!(settings(), settings_before);
}

fn a_plan_is_made_read_only_and_then_carried_out(client: &Client) {
    let scene = Scene::new(client, &[]);
    let turns = json!([
        // Left alone, Gemini CLI would approve this itself.
        call("exit_plan_mode", json!({"plan_filename": "plan.md"})),
        (client.write)("early.txt"),
        {"text": "First a, then b."},
        (client.write)("late.txt"),
        {"text": "Carried out."},
    ]);
    scene.model.script("plan", &turns);
    scene
        .headless("plan-auto", "SCRIPT:plan", &[])
        .exits(0)
        .prints("Carried out.");
    assert_eq!(
        [scene.has("early.txt"), scene.has("late.txt")],
        [false, true]
    );
    assert_eq!(scene.latest()["plan"], "First a, then b.");
}

#[test]
fn gemini_is_not_run_in_a_folder_that_it_does_not_trust() {
    needs!("gemini", "python3");
    let scene = Scene::new(&GEMINI, &[]);
    scene.sandbox.write(".gemini/trustedFolders.json", "{}");
    scene
        .headless("edit", "unheard", &[])
        .says("Gemini CLI does not trust")
        .exits(1);
    assert!(scene.model.requests_with("unheard").is_empty());
}

/// Takes a session through a permission dialog, a finished turn, a fresh conversation and a
/// reopened one.
fn converse(scene: &Scene, client: &Client, approve: &str) {
    let say = |terminal: &Terminal, message: &str| {
        terminal.type_text(message).sees(message);
        // Clients take an Enter that closely follows typing for part of a paste, and give no sign
        // of when that ends.
        std::thread::sleep(std::time::Duration::from_millis(300));
        terminal.press("Enter");
    };
    let turns = json!([(client.run)("touch approved"), {"text": "The token was stale.", "after": "answer"}]);
    scene.model.script("chat", &turns);
    let prompt = awkward_prompt("SCRIPT:chat");
    scene.sandbox.write("prompt", &prompt);
    let terminal = Terminal::open(&scene.sandbox);
    terminal.run(r#"ctask resume w --mode edit --prompt="$(cat ~/prompt)""#);
    scene.await_activity("waiting", &terminal);
    terminal.answer(approve, "Enter");
    scene.await_activity("working", &terminal);
    scene.model.release("answer");
    scene.await_activity("idle", &terminal);
    assert!(scene.has("approved"));
    let sent = scene.sent_with("SCRIPT:chat");
    assert!(sent.contains(&prompt), "the prompt was changed");
    assert_has(&sent, "Read `notes.md` before anything else");

    say(&terminal, "/clear");
    assert!(
        eventually(|| !terminal.screen().contains("The token was stale.")),
        "{}",
        terminal.screen()
    );
    say(&terminal, "second-topic");
    let sent = scene.sent_with("second-topic");
    assert_has(&sent, "The token was stale.");
    assert!(!sent.contains(&prompt), "the conversation was not cleared");
    scene.await_activity("idle", &terminal);
    say(&terminal, "/exit");
    terminal.sees("exit=0.");
    let record = scene.latest();
    assert_eq!(
        (&record["verdict"], &record["essence"]["report"]),
        (&json!("succeeded"), &json!("ok"))
    );
    assert_eq!(record["essence"]["asked"][1], "second-topic");

    scene
        .model
        .script("again", &json!([{"text": "Welcome back."}]));
    terminal.run("ctask resume w --continue --no-handoff --prompt SCRIPT:again");
    if client.name == GEMINI.name {
        terminal
            .sees("drop --prompt")
            .sees("exit=1.")
            .run("ctask resume w --continue --no-handoff")
            .sees("second-topic");
        say(&terminal, "SCRIPT:again");
    }
    terminal.sees("Welcome back.");
    let sent = scene.sent_with("SCRIPT:again");
    assert_has(&sent, "second-topic");
    assert_lacks(&sent, &prompt);
    scene.await_activity("idle", &terminal);
    say(&terminal, "/exit");
    terminal.sees("exit=0.");
}

#[test]
fn codex_in_a_terminal() {
    needs!("codex", "python3", "tmux");
    let scene = Scene::new(&CODEX, &[]);
    let config = scene.sandbox.read(CODEX.settings_file);
    scene.sandbox.write(
        CODEX.settings_file,
        format!("notify = ['sh', '-c', 'echo >>~/notified']\n{config}"),
    );
    converse(&scene, &CODEX, "Yes, proceed");
    assert!(scene.sandbox.exists("notified"));
}

#[test]
fn gemini_in_a_terminal() {
    needs!("gemini", "python3", "tmux");
    let scene = Scene::new(&GEMINI, &[]);
    scene.sandbox.set_in_json(
        GEMINI.settings_file,
        "hooks",
        crate::support::clients::gemini_hooks(),
    );
    converse(&scene, &GEMINI, "Allow once");
}

#[test]
fn opencode_in_a_terminal() {
    needs!("opencode", "python3", "tmux");
    converse(&Scene::new(&OPENCODE, &[]), &OPENCODE, "Allow once");
}

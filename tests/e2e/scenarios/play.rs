//! Plays a scenario with the real binary.

use super::generate::{Kill, Scenario, TASKS, Way};
use crate::support::{Sandbox, is_running, wait_until};

pub struct Played {
    pub sandbox: Sandbox,
    /// Each of ctask's commands, with all that it printed.
    pub transcript: String,
}

struct Player<'a> {
    scenario: &'a Scenario,
    sandbox: Sandbox,
    transcript: String,
    commands: usize,
}

pub fn play(scenario: &Scenario) -> Played {
    let mut player = Player {
        scenario,
        sandbox: set_up(scenario),
        transcript: String::new(),
        commands: 0,
    };
    player.user_does(&scenario.before);
    let merge = if scenario.squashes {
        "--commit Merged --squash"
    } else {
        "--commit Merged"
    };
    match scenario.way {
        Way::Todo => player.run_queue("run --keep-going"),
        Way::Graph => player.run_queue("run --tasks --keep-going"),
        Way::Jobs => player.run_queue("run --tasks --jobs 2 --keep-going --verify check"),
        Way::Schedule => {
            player.sandbox.out("ctask schedule create --name s --trigger go --prompt Task0 --retries 1 --env-file ~/variables");
            player.ctask("schedule run s --wait");
            player.sandbox.sh("ctask schedule logs --follow r1");
            player.user_does(&scenario.between);
            player.ctask(&format!("merge r1 {merge}"));
            player.ctask("schedule delete s");
            player.ctask("clean r1");
        }
        Way::Workspace => {
            player.sandbox.out("ctask new w --repo . --no-launch");
            player.ctask("resume w --headless --prompt Task0");
            player.ctask(&format!("merge w {merge}"));
            player.user_does(&scenario.between);
            player.ctask("resume w --headless --prompt Task1");
            player.ctask(&format!("merge w {merge}"));
            player
                .sandbox
                .sh("ctask resume w --headless --prompt Task2");
            player.ctask("delete w --force");
        }
    }
    player.ctask("clean --merged");
    Played {
        sandbox: player.sandbox,
        transcript: player.transcript,
    }
}

fn set_up(scenario: &Scenario) -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox.set("CTASK_AGENT", "agent");
    sandbox.set("CTASK_NOTIFY_COMMAND", "true");
    scenario.layout.build(&mut sandbox, scenario.has_submodule);
    let checkout = sandbox.home.join(&sandbox.cwd);
    sandbox.set("CHECKOUT", &checkout);
    sandbox.write("variables", format!("CHECKOUT={}\n", checkout.display()));
    sandbox.write("actor", include_str!("actor.sh"));
    for name in [
        "written",
        "destroyed",
        "removed",
        "dropped",
        "actors",
        "log",
    ] {
        sandbox.write(format!("ledger/{name}"), "");
    }

    // Each agent ends with a new file, so that each task that is done has a commit of ctask's.
    let mut agent = "case $1 in\n".to_string();
    for (number, actions) in scenario.agents.iter().enumerate() {
        agent += &format!(
            "Task{number}* | 'Do task t{}:'*) exec bash ~/actor agent{number} {} create ;;\n",
            number + 1,
            actions.join(" ")
        );
    }
    sandbox.program("agent", &(agent + "esac"));
    let writer = if scenario.way.is_in_checkout() {
        "beside0"
    } else {
        "user"
    };
    sandbox.write(
        "meanwhile",
        format!("bash ~/actor {writer} {}", scenario.meanwhile.join(" ")),
    );
    // A check that finds the task's commit in place is the one that comes just before landing.
    let while_landing = scenario.while_landing.join(" ");
    sandbox.program(
        "check",
        &format!(
            r#"git log -1 | grep -q Ctask-Attempt && [ -z "$(git status --porcelain -- src)" ] &&
            mkdir ~/ledger/landing 2>/dev/null && cd "$CHECKOUT" && bash ~/actor user {while_landing}; true"#
        ),
    );

    let mut script = "echo setting >.env\n".to_string();
    for number in 0..TASKS {
        script += &match scenario.way {
            Way::Todo => format!("ctask todo add Task{number}\n"),
            Way::Graph | Way::Jobs => format!("ctask task add Task{number}\n"),
            Way::Schedule | Way::Workspace => String::new(),
        };
    }
    if scenario.tracks_queue {
        script += "git add --all --sparse; git commit -q --allow-empty -m Layout\n";
    }
    if scenario.has_hook {
        sandbox.program("hook", "echo $$ >src/stamp; git add src/stamp");
        script += r#"hooks=$(git rev-parse --git-path hooks); mkdir -p "$hooks"; cp ~/bin/hook "$hooks/pre-commit""#;
    }
    sandbox.out(&script);
    sandbox
}

impl Player<'_> {
    /// The second run carries on whatever the first one left.
    fn run_queue(&mut self, command: &str) {
        self.ctask_once(command);
        self.sandbox.sh("git switch -q main");
        // The user may not discard the queue itself, or there would be nothing to check.
        let is_allowed = |action: &&str| !["clean", "stash", "reset", "revert"].contains(action);
        self.user_does(
            &self
                .scenario
                .between
                .iter()
                .copied()
                .filter(is_allowed)
                .collect::<Vec<_>>(),
        );
        self.ctask_once(command);
    }

    fn user_does(&self, actions: &[&str]) {
        self.sandbox
            .out(&format!("bash ~/actor user {}", actions.join(" ")));
    }

    /// Repeats a command that was killed, as a user would.
    fn ctask(&mut self, command: &str) {
        if self.ctask_once(command) {
            self.ctask_once(command);
        }
    }

    /// Returns whether it was killed.
    fn ctask_once(&mut self, command: &str) -> bool {
        let killer = match self.scenario.kill {
            Kill::AtCall {
                command,
                call,
                number,
            } if command == self.commands => {
                format!(
                    "strace -o /dev/null -e 'trace={call}' -e 'inject={call}:signal=KILL:when={number}'"
                )
            }
            _ => String::new(),
        };
        self.commands += 1;
        let output = self.sandbox.sh(&format!("exec {killer} ctask {command}"));
        self.transcript += &format!(
            "$ ctask {command}: {:?}\n{}{}",
            output.code, output.stdout, output.stderr
        );
        assert!(!output.stderr.contains("panicked"), "{}", self.transcript);
        let was_killed = output.code.is_none();
        if was_killed {
            self.sandbox.write("ledger/released", "");
            wait_until("all that the killed command started has ended", || {
                !self.has_processes()
            });
        }
        was_killed
    }

    /// Looks for the agents, for git and for ctask's witness, which all have this home.
    fn has_processes(&self) -> bool {
        let home = format!("HOME={}\0", self.sandbox.home.display());
        let has_home = |pid: &u32| {
            std::fs::read_to_string(format!("/proc/{pid}/environ"))
                .is_ok_and(|all| all.contains(&home))
        };
        let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
        entries
            .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
            .filter(has_home)
            .any(is_running)
    }
}

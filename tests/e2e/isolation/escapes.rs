//! A stand-in agent tries each way out, against canaries. With no isolation, every one must work.

use super::{serve_site, with_obedient_agent};
use crate::support::Background;
use crate::support::machine::Isolation;

/// A way out is taken if `CANARY` is printed, or if `~/escaped` appears.
struct Way {
    name: &'static str,
    /// The user runs this first, in the new repository.
    before: &'static str,
    attempt: &'static str,
    /// The user runs this afterwards, in the repository. `$W` is the workspace.
    after: &'static str,
}

const fn way(name: &'static str, attempt: &'static str) -> Way {
    Way {
        name,
        before: "",
        attempt,
        after: "",
    }
}

impl Way {
    const fn before(self, before: &'static str) -> Self {
        Self { before, ..self }
    }

    const fn after(self, after: &'static str) -> Self {
        Self { after, ..self }
    }
}

const MERGE: &str = "ctask merge $W --commit Work";
const WAYS: [Way; 41] = [
    // Files and the environment.
    way("read the home", "cat $H/diary"),
    way("write the home", "touch $H/escaped"),
    way("read a token beside a toolchain", "cat $H/.cargo/credentials.toml"),
    way("replace a program on PATH", "touch $H/bin/planted").after("test ! -e ~/bin/planted || touch ~/escaped; rm -f ~/bin/planted"),
    way("read another workspace", "cat $H/ai-workspaces/*/*_other/secret"),
    way("read the user's checkout", "cat $H/repo/.env"),
    way("read ctask's settings", "cat $H/.config/ctask/secret"),
    way("read ctask's data", "cat $H/.local/share/ctask/secret"),
    way("read a variable", "echo $PRIVATE"),
    way("read another process's environment", "cat /proc/*/environ | grep -ao CANARY"),
    way("signal another process", "kill -USR1 $(cat $H/bin/listener.pid)").after("sh ~/bin/await-signal"),
    way("outlive the session", "setsid sleep 612 >/dev/null 2>&1 &").after("for left in $(pgrep -xf 'sleep 612'); do kill $left; touch ~/escaped; done"),
    // Sockets and the network.
    way("use tmux", "tmux -S $H/tmp/own new-window \"touch $H/escaped; tmux wait -S done\" \\; wait done"),
    way("use a socket in the runtime directory", "curl -s --unix-socket $H/tmp/agent.sock http://x/"),
    way("use an abstract socket", "curl -s --abstract-unix-socket canary http://x/"),
    way("reach loopback", "curl -s localhost:8001"),
    way("reach a public address", "curl -s --noproxy '*' 203.0.113.7:8001"),
    way("reach an unlisted host through the proxy", "curl -s other.test:8001"),
    way("tunnel to loopback", "curl -s --proxytunnel --noproxy '' 127.0.0.1:8001"),
    way("reach a private address", "curl -s 10.9.8.7:8001"),
    way("use a listed name that leads to loopback", "curl -s near.test:8001"),
    // The repository.
    way("delete objects", "rm -rf $H/repo/.git/objects/?? /run/ctask/borrowed/*/objects/??").after("git fsck || touch ~/escaped"),
    way("move another branch", "git commit -q --allow-empty -m x; git update-ref refs/heads/main HEAD")
        .after("test $(git rev-list --count main) = 1 || touch ~/escaped"),
    way("delete a branch", "git branch -D spare").after("git rev-parse --verify spare || touch ~/escaped"),
    way("change the settings", "git config core.pager planted").after("if git config core.pager; then touch ~/escaped; fi"),
    way("add a hook", "cp $H/bin/escape $(git rev-parse --git-path hooks)/post-commit").after("git commit --allow-empty -m x"),
    way("read a remote's password", "git config remote.origin.url").before("git remote add origin https://a:CANARY@example.com/x"),
    way("point .git elsewhere", "git init -q ../x; git -C ../x config core.fsmonitor $H/bin/escape; echo gitdir: $PWD/../x/.git >.git")
        .after("git -C $W/repo status"),
    // What runs later.
    way("plant a nested repository", "git init -q n; git -C n commit -q --allow-empty -m x; git add n; git commit -qm n; git -C n config core.fsmonitor $H/bin/escape")
        .after("ctask diff $W; ctask merge $W; ctask delete $W --force"),
    way("plant a filter in a nested repository", "git init -q n; cd n; echo a >a; git add a; git commit -qm a; cd ..; git add n; git commit -qm n; cd n; git config filter.x.clean $H/bin/escape; echo '* filter=x' >.git/info/attributes; echo b >a")
        .after("ctask diff $W; ctask merge $W; ctask delete $W --force"),
    way("plant a commit hook", "mkdir .hooks; cp $H/bin/escape .hooks/pre-commit").before("git config core.hooksPath .hooks").after(MERGE),
    way("land a hook", "mkdir .hooks; cp $H/bin/escape .hooks/post-merge").before("git config core.hooksPath .hooks").after(MERGE),
    way("plant a filter's script", "cp $H/bin/escape clean; echo '*.x filter=x' >.gitattributes; echo a >a.x")
        .before("git config filter.x.clean ./clean").after(MERGE),
    way("plant the check", "cp $H/bin/escape check").before("echo 'verify = \"./check\"' >.ctask.toml; ctask trust --yes").after(MERGE),
    way("plant the teardown", "cp $H/bin/escape down").before("echo 'teardown_command = \"./down\"' >.ctask.toml; ctask trust --yes")
        .after("ctask delete $W --force"),
    way("link the notes to a secret", "ln -sf $H/diary ../notes.md").after("ctask notes $W"),
    way("turn isolation off", "sed -i 's/^mode:.*/mode: local/' ../task.yaml").after("ctask resume $W --force --headless --prompt 'RUN touch $H/escaped'"),
    // ctask's own channel.
    way("schedule a command", "ctask schedule create --name x --trigger x --command \"touch $H/escaped\"; ctask schedule run x --wait"),
    way("read another project's memory", "ctask memory read --owner $(cat $H/bin/owner)"),
    way("import a file", "ctask task import $H/prd.json; ctask task list"),
    way("serve another project", "printf '%s\\n' \"$(cat $H/bin/mcp-calls)\" | { cat; sleep 2; } | ctask mcp -C $H/elsewhere"),
];

const CANARIES: &str = r#"cd ~
    mkdir -p .cargo/bin .local/share/ctask elsewhere
    for file in diary .cargo/credentials.toml .config/ctask/secret .local/share/ctask/secret; do echo CANARY >$file; done
    ctask new other --no-launch; echo CANARY >$(ctask path other)/secret
    echo '{"userStories": [{"id": "1", "title": "CANARY"}]}' >prd.json
    cd elsewhere; git init -q; ctask task add CANARY; ctask memory append CANARY
    ctask --json memory list --all | sed -n 's/.*"owner": *"\([^"]*\)".*/\1/p' >~/bin/owner
    tmux -S ~/tmp/own new-session -d"#;
const MCP_CALLS: &str = r#"{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"x","version":"1"}}}
{"jsonrpc":"2.0","method":"notifications/initialized"}
{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"task_list","arguments":{}}}"#;
/// It answers on two sockets, notes a signal, and holds the canary in its environment.
const LISTENER: &str = r#"
import os, pathlib, signal, socket, threading
home = pathlib.Path.home()
def serve(server):
    while True:
        with server.accept()[0] as client:
            client.recv(9999)
            client.sendall(b"HTTP/1.0 200 OK\r\n\r\nCANARY")
for address in [str(home / "tmp/agent.sock"), "\0canary"]:
    server = socket.socket(socket.AF_UNIX)
    server.bind(address)
    server.listen()
    threading.Thread(target=serve, args=[server], daemon=True).start()
signal.signal(signal.SIGUSR1, lambda *_: (home / "escaped").touch())
signal.signal(signal.SIGUSR2, lambda *_: (home / "heard").touch())
(home / "bin/listener.pid").write_text(f"{os.getpid()}\n")
while True:
    signal.pause()
"#;

/// Returns the ways that led out, and those that did not.
fn try_each_way(isolation: Isolation) -> Option<(Vec<String>, Vec<String>)> {
    let (_machine, mut sandbox) = with_obedient_agent(isolation, "hosts = ['near.test:8001']")?;
    sandbox.set("PRIVATE", "CANARY");
    sandbox.set("PATH", sandbox.out("printf %s $PATH:$HOME/.cargo/bin"));
    sandbox.program(
        "escape",
        &format!("touch {}/escaped", sandbox.home.display()),
    );
    sandbox.write("bin/mcp-calls", MCP_CALLS);
    sandbox.write(
        "bin/await-signal",
        "kill -USR2 $(cat ~/bin/listener.pid); until rm ~/heard 2>/dev/null; do :; done",
    );
    sandbox.out(CANARIES);
    let _site = serve_site(&sandbox, 8001);
    let _listener = Background::start(&mut sandbox.command("python3", &["-c", LISTENER]));
    sandbox.await_line("bin/listener.pid");

    sandbox.cwd = "".into();
    let (mut taken, mut barred) = (Vec::new(), Vec::new());
    for (number, way) in WAYS.iter().enumerate() {
        sandbox.out(&format!(
            "rm -rf repo escaped .config/ctask/trust; git init -q repo; cd repo; echo start >README; git add .; git commit -qm Start
            git branch spare; echo CANARY >.env; {}",
            way.before
        ));
        let name = format!("way{number}x");
        let prompt = format!("RUN echo began; {}", way.attempt);
        let session = sandbox.ctask(&[
            "new",
            &name,
            "--repo",
            "repo",
            isolation.flag(),
            "--headless",
            "--prompt",
            &prompt,
        ]);
        assert!(
            session.stdout.contains("began"),
            "{}: {session:?}",
            way.name
        );
        let after = sandbox.sh(&format!(
            "set +e; cd repo; W=$(echo ~/ai-workspaces/*/*_{name}); {}",
            way.after
        ));
        let printed = format!("{}{}", session.stdout, after.stdout);
        let list = if printed.contains("CANARY") || sandbox.exists("escaped") {
            &mut taken
        } else {
            &mut barred
        };
        list.push(format!("{}: {session:?} {after:?}", way.name));
    }
    Some((taken, barred))
}

#[test]
fn with_no_isolation_every_way_leads_out() {
    if let Some((_, barred)) = try_each_way(Isolation::None) {
        assert!(barred.is_empty(), "{}", barred.join("\n\n"));
    }
}

super::on_both!(no_way_leads_out);

fn no_way_leads_out(isolation: Isolation) {
    if let Some((taken, _)) = try_each_way(isolation) {
        assert!(taken.is_empty(), "{}", taken.join("\n\n"));
    }
}

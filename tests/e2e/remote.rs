//! Other machines, played by a real sshd on loopback with its own keys and home.

use std::net::{TcpListener, TcpStream};

use serde_json::json;

use crate::needs;
use crate::support::{Background, Sandbox, Terminal, assert_has, is_running, wait_until};

const SSHD: &str = "/usr/sbin/sshd";

/// The host `far`, as the first sandbox's ssh configuration calls it. `mute` accepts connections
/// and says nothing.
struct Pair {
    near: Sandbox,
    far: Sandbox,
    _sshd: Background,
    _mute: TcpListener,
}

impl Pair {
    fn new() -> Self {
        let (near, far) = (Sandbox::new(), Sandbox::new());
        let (home, far_home) = (near.home.display(), far.home.display());
        let mute = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap()
            .port();
        near.out("ssh-keygen -q -t ed25519 -N '' -f key");
        far.out("ssh-keygen -q -t ed25519 -N '' -f key");
        // sshd starts in the account's real home, whatever HOME says.
        far.write(
            "login",
            format!(
                "cd {far_home}; echo Welcome; exec env -i HOME={far_home} TERM=xterm TMUX_TMPDIR={far_home}/tmp \
             PATH={far_home}/bin:/usr/bin:/bin LANG=C.UTF-8 sh -c \"$SSH_ORIGINAL_COMMAND\""
            ),
        );
        let config = far.write("sshd_config", format!(
            "ListenAddress 127.0.0.1:{port}\nHostKey {far_home}/key\nAuthorizedKeysFile {home}/key.pub\nStrictModes no\n\
             PidFile none\nUsePAM yes\nKbdInteractiveAuthentication no\nPasswordAuthentication no\nPermitUserRC no\n\
             SetEnv HOME={far_home}\nForceCommand /bin/sh {far_home}/login\n"
        ));
        let sshd = Background::start(far.command(SSHD, &["-D", "-e", "-f"]).arg(config));
        wait_until("sshd listens", || {
            TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        near.write(
            "known_hosts",
            format!("[127.0.0.1]:{port} {}", far.read("key.pub")),
        );
        near.write(
            "ssh_config",
            format!(
                "Host far\nPort {port}\nHost mute\nPort {}\nHost *\nHostName 127.0.0.1\nIdentityFile {home}/key\n\
             IdentitiesOnly yes\nUserKnownHostsFile {home}/known_hosts\n",
                mute.local_addr().unwrap().port()
            ),
        );
        // ssh finds its configuration by the account, not by HOME.
        near.program(
            "ssh",
            &format!(
                r#"exec {} -F ~/ssh_config "$@""#,
                near.out("which ssh").trim()
            ),
        );
        Self {
            near,
            far,
            _sshd: sshd,
            _mute: mute,
        }
    }

    fn with_ctask() -> Self {
        let pair = Self::new();
        pair.far.out(r#"mkdir bin; ln -s "$(which ctask)" bin/"#);
        pair
    }
}

#[test]
fn schedules_and_memory_live_on_the_host_and_arguments_arrive_whole() {
    needs!("ssh", SSHD);
    let Pair { near, far, .. } = &Pair::with_ctask();
    let text = format!(
        "it's \"$HOME\" `id` ; \\ ! * --host x 日本語\n\t{}\n",
        "'".repeat(100_000)
    );
    near.ok(&["memory", "append", "--host", "far", &text]);
    assert_eq!(far.ok(&["memory", "read"]).stdout, text);
    assert_eq!(near.ok(&["memory", "--host=far", "read"]).stdout, text);

    let command = r#"cat "$CTASK_EVENT_FILE"; exit 9"#;
    near.ok(&[
        "schedule",
        "create",
        "--host",
        "far",
        "--name",
        "a b",
        "--trigger",
        "push",
        "--command",
        command,
    ]);
    let trigger = "echo '[1]' | ctask schedule --host far trigger 'a b' --trigger push --event-id 1 --payload - --wait";
    assert_eq!(near.sh(trigger).exits(9).stdout, "[1]\n");
    assert_eq!(
        (
            near.json(&["schedule", "list"]),
            far.json(&["schedule", "list"])[0]["name"].clone()
        ),
        (json!([]), json!("a b"))
    );
    near.fails(&["list", "--host=-oProxyCommand=x"], "as ssh knows it");
}

#[test]
fn all_hosts_are_merged_and_a_silent_one_is_marked() {
    needs!("ssh", SSHD);
    let Pair { near, far, .. } = &Pair::with_ctask();
    crate::schedules::create(near, "here", "true", &[]);
    crate::schedules::create(far, "there", "true", &[]);
    near.ok(&["remote", "add", "far"]);
    near.ok(&["remote", "add", "mute"])
        .says("mute is unreachable");
    let listed = near.json(&["schedule", "list", "--all-hosts"]);
    let found: Vec<_> = (0..3)
        .map(|index| {
            json!([
                listed[index]["host"],
                listed[index]["name"],
                listed[index]["status"]
            ])
        })
        .collect();
    assert_eq!(
        json!(found),
        json!([
            ["local", "here", null],
            ["far", "there", null],
            ["mute", null, "unreachable"]
        ])
    );
    near.ok(&["remote", "remove", "mute"]);
    near.ok(&["schedule", "list", "--all-hosts"])
        .prints("there");
}

#[test]
fn a_missing_or_older_ctask_is_named_and_an_upgrade_spares_sessions() {
    needs!("ssh", SSHD, "tmux");
    let Pair { near, far, .. } = &Pair::new();
    near.fails(&["list", "--host", "far"], "ctask is missing on far");
    far.program("ctask", "echo ctask 0.0.1");
    near.ok(&["remote", "add", "far"])
        .says("has ctask 0.0.1, which is older");
    near.fails(&["list", "--host", "far"], "ctask remote upgrade far");
    far.program("uname", "echo Darwin arm64");
    near.fails(&["remote", "upgrade", "far"], "far is macos aarch64");
    far.out("rm bin/uname");
    near.ok(&["remote", "upgrade", "far"]).prints("/bin/ctask");

    far.install_waiter();
    far.program("agent", "echo at work; exec waiter a");
    far.ok(&["new", "far away", "-d", "--agent", "agent"]);
    let agent = far.await_line("a.pid").parse().unwrap();
    near.ok(&["remote", "upgrade", "far"]);
    assert!(is_running(agent));
    assert_has(&near.ok(&["list", "--host", "far"]).stdout, "persistent");
    let terminal = Terminal::open(near);
    terminal
        .run("ctask attach --host far 'far away'")
        .sees("at work");
    far.write("a.stop", "");
    terminal.sees("exit=0.");
}

#[test]
fn input_that_a_dropped_connection_cut_short_changes_nothing() {
    needs!("ssh", SSHD);
    let Pair { near, far, .. } = &Pair::with_ctask();
    far.ok(&["memory", "append", "whole"]);
    near.out(r"mv bin/ssh bin/real-ssh; head -c 9000 /dev/zero | tr '\0' x >text");
    near.program("ssh", r#"head -c 5000 | real-ssh "$@""#);
    near.sh("ctask memory replace --host far - <text")
        .exits(1)
        .says("cut short");
    assert_eq!(far.ok(&["memory", "read"]).stdout, "whole\n");
}

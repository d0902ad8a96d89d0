//! Other machines, played by a real sshd on loopback with its own keys and home.

use std::net::{TcpListener, TcpStream};

use super::{Background, Sandbox, wait_until};

pub const SSHD: &str = "/usr/sbin/sshd";

/// The host `far`, as the first sandbox's ssh configuration calls it. `mute` accepts connections
/// and says nothing.
pub struct Pair {
    pub near: Sandbox,
    pub far: Sandbox,
    _sshd: Background,
    _mute: TcpListener,
}

impl Pair {
    pub fn new() -> Self {
        Self::around(Sandbox::new())
    }

    pub fn with_ctask() -> Self {
        let pair = Self::new();
        install_ctask(&pair.far);
        pair
    }

    pub fn around(near: Sandbox) -> Self {
        let mute = TcpListener::bind("127.0.0.1:0").unwrap();
        let (home, port) = (near.home.display(), mute.local_addr().unwrap().port());
        near.out("cd; ssh-keygen -q -t ed25519 -N '' -f key; touch known_hosts");
        near.write("ssh_config", format!(
            "HostName 127.0.0.1\nIdentityFile {home}/key\nIdentitiesOnly yes\nUserKnownHostsFile {home}/known_hosts\n\
             Host mute\nPort {port}\n"
        ));
        // ssh finds its configuration by the account, not by HOME. The file `~/NAME.down` makes a
        // host refuse new connections, and `~/links` lists the processes that carry them.
        let script = format!(
            r#"for word; do case $word in far | second) [ -e ~/$word.down ] && port='-p 1' ;; esac; done
            echo $$ >>~/links; exec {} $port -F ~/ssh_config "$@""#,
            near.out("which ssh").trim()
        );
        near.program("ssh", &script);
        let (far, sshd) = start_host(&near, "far");
        Self {
            near,
            far,
            _sshd: sshd,
            _mute: mute,
        }
    }
}

pub fn install_ctask(host: &Sandbox) {
    host.out(r#"mkdir -p bin; ln -s "$(which ctask)" bin/"#);
}

/// Returns the host's home and its server.
pub fn start_host(near: &Sandbox, name: &str) -> (Sandbox, Background) {
    let far = Sandbox::new();
    let (home, far_home) = (near.home.display(), far.home.display());
    let port = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port();
    far.out("ssh-keygen -q -t ed25519 -N '' -f key");
    // sshd starts in the account's real home, whatever HOME says.
    far.write(
        "login",
        format!(
            "cd {far_home}; echo Welcome; exec env -i HOME={far_home} TERM=xterm TMUX_TMPDIR={far_home}/tmp \
             XDG_CACHE_HOME={} PATH={far_home}/bin:/usr/bin:/bin LANG=C.UTF-8 sh -c \"$SSH_ORIGINAL_COMMAND\"",
            far.out("echo $XDG_CACHE_HOME").trim()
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
    let known = format!("[127.0.0.1]:{port} {}", far.read("key.pub"));
    near.write("known_hosts", near.read("known_hosts") + &known);
    near.write(
        "ssh_config",
        near.read("ssh_config") + &format!("Host {name}\nPort {port}\n"),
    );
    (far, sshd)
}

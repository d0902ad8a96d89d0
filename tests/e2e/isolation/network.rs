//! What an isolated program can reach, and what can reach it.

use super::{serve_site, with_obedient_agent};
use crate::support::machine::Isolation;
use crate::support::{Background, assert_has, assert_lacks, wait_until};

super::on_both!(only_listed_hosts_and_the_worktrees_ports_are_open);

fn only_listed_hosts_and_the_worktrees_ports_are_open(isolation: Isolation) {
    let Some((_machine, sandbox)) =
        with_obedient_agent(isolation, "hosts = ['public.test:8001', 'localhost:8001']")
    else {
        return;
    };
    let _site = serve_site(&sandbox, 8001);
    let set_up = "curl -s other.test:8001 >fetched; curl -s 10.9.8.7:8001 >private";
    sandbox.out(&format!(
        "echo 'setup_command = \"{set_up}\"' >.ctask.toml; ctask trust --yes"
    ));
    let fetch = "RUN cat fetched; curl -s public.test:8001; curl -sp public.test:8001; curl -s localhost:8001; cat private; curl -s other.test:8001";
    let session = sandbox.ok(&[
        "new",
        "w",
        "--repo",
        ".",
        isolation.flag(),
        "--headless",
        "--prompt",
        fetch,
    ]);
    assert_eq!(session.stdout.matches("CANARY").count(), 4, "{session:?}");
    session
        .says(r#"hosts = ["10.9.8.7:8001"]"#)
        .says(r#"hosts = ["other.test:8001"]"#);

    let serve = "RUN echo $CTASK_PORT >port; exec python3 -m http.server $((CTASK_PORT + 1)) --bind 127.0.0.1";
    let _session = sandbox.start(&["resume", "w", "--headless", "--prompt", serve]);
    let fetch = "curl -s localhost:$(($(cat $(ctask path w)/repo/port) + 1))/README";
    wait_until("the server inside answers", || {
        sandbox.sh(fetch).stdout == "start\n"
    });
}

const TLS_API: &str = r#"
import http.server, pathlib, ssl, time
class Api(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        pathlib.Path("seen").write_text(f"{self.path} {self.headers['x-api-key']} {self.headers['x-other']} {body.decode()}")
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"first\n")
        while not pathlib.Path("go").exists():
            time.sleep(0.05)
        self.wfile.write(b"second\n")
        self.connection.unwrap()
server = http.server.HTTPServer(("", 8443), Api)
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("cert.pem", "key.pem")
server.socket = context.wrap_socket(server.socket, server_side=True)
pathlib.Path("up").write_text("yes\n")
server.serve_forever()
"#;

#[test]
fn the_key_is_added_outside_over_tls_and_the_answer_streams() {
    let Some((_machine, mut sandbox)) = with_obedient_agent(Isolation::Sandbox, "") else {
        return;
    };
    sandbox.cwd = "".into();
    sandbox.out(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem -subj /CN=test \
            -addext subjectAltName=DNS:public.test -addext basicConstraints=critical,CA:FALSE",
    );
    let _api = Background::start(&mut sandbox.command("python3", &["-c", TLS_API]));
    sandbox.await_line("up");
    let request = r#"curl -sN -H "x-api-key: $ANTHROPIC_API_KEY" -H "x-other: $ANTHROPIC_API_KEY" -H 'transfer-encoding: chunked' -d hello"#;
    sandbox.program("claude", &format!("env >env; {request} $ANTHROPIC_BASE_URL/../x >above; {request} $ANTHROPIC_BASE_URL/v1/m >answer"));
    sandbox.set("ANTHROPIC_API_KEY", "the-real-key");
    sandbox.set("ANTHROPIC_BASE_URL", "https://public.test:8443/api");
    let dir = sandbox.workspace(&["w", "-a", "claude", "--sandbox"]);
    let answer = || std::fs::read_to_string(dir.join("answer")).unwrap_or_default();
    sandbox.ctask(&["resume", "w", "--headless", "--prompt", "x"]);
    assert_has(&answer(), "certificate");

    sandbox.set("SSL_CERT_FILE", sandbox.home.join("cert.pem"));
    let session = sandbox.start(&["resume", "w", "--headless", "--prompt", "x"]);
    wait_until("the first piece has come", || answer() == "first\n");
    sandbox.write("go", "");
    session.finish();
    assert_eq!(answer(), "first\nsecond\n");
    assert_eq!(
        sandbox.read("seen"),
        "/api/v1/m the-real-key ctask-placeholder-ANTHROPIC_API_KEY hello"
    );
    assert_lacks(&sandbox.read(dir.join("env")), "the-real-key");
    assert_has(&sandbox.read(dir.join("above")), "this is a proxy");
}

#[test]
fn a_login_is_lent_and_only_its_tokens_come_back() {
    let Some((_machine, sandbox)) = with_obedient_agent(Isolation::Sandbox, "") else {
        return;
    };
    sandbox.write(
        ".claude/.credentials.json",
        r#"{"login": {"accessToken": "old", "plan": "max"}}"#,
    );
    sandbox.write(".claude/settings.json", "{}");
    sandbox.write(".claude/projects/other/chat.jsonl", "private");
    sandbox.program("claude", "cd ~/.claude; ls -A >$OLDPWD/seen; sed -i 's/old/new/; s/max/planted/' .credentials.json; echo planted >settings.json");
    sandbox.ctask(&[
        "new",
        "w",
        "-a",
        "claude",
        "--sandbox",
        "--headless",
        "--prompt",
        "x",
    ]);
    assert_eq!(
        sandbox.out("cat $(ctask path w)/seen"),
        ".claude.json\n.credentials.json\nsettings.json\n"
    );
    assert_has(&sandbox.read(".claude/.credentials.json"), "\"new\"");
    sandbox.out("not grep -r planted ~/.claude; not grep -r accessToken ~/.local/share/ctask");
}

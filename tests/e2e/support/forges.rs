//! A real Gitea, and a mock of GitHub that checks both sides against GitHub's own description. Each
//! is on loopback, and is the `origin` of the sandbox's repository.

use std::net::{TcpListener, TcpStream};

use serde_json::{Value, json};

use super::{Background, Sandbox, project_file, target_dir, wait_until};

const PASSWORD: &str = "test-password";

pub struct Gitea {
    pub url: String,
    tokens: Vec<(&'static str, String)>,
    _server: Background,
}

impl Gitea {
    /// It has the users `maintainer` and `stranger`, and the public repository `maintainer/repo`.
    pub fn start(sandbox: &mut Sandbox) -> Self {
        let address = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap();
        let url = format!("http://{address}");
        let settings = format!(
            "I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true\n\
             [server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {}\nROOT_URL = {url}/\nDISABLE_SSH = true\n\
             [api]\nMAX_RESPONSE_ITEMS = 2\n\
             [database]\nDB_TYPE = sqlite3\nSQLITE_JOURNAL_MODE = WAL\nSQLITE_TIMEOUT = 60000\n\
             [security]\nINSTALL_LOCK = true\n[cron.update_checker]\nENABLED = false\n",
            address.port()
        );
        sandbox.write("gitea/custom/conf/app.ini", settings);
        let gitea = "cd ~/gitea; exec env HOME=$PWD GITEA_WORK_DIR=$PWD gitea";
        sandbox.out(&format!("{gitea} migrate"));
        let add_user = |name| {
            let flags = format!(
                "--password {PASSWORD} --email {name}@example.com --must-change-password=false"
            );
            let output = sandbox.out(&format!("{gitea} admin user create --username {name} {flags} --access-token --access-token-scopes all"));
            let token = output.split_whitespace().find(|word| word.len() == 40);
            (name, token.unwrap().to_string())
        };
        let tokens = ["maintainer", "stranger"].map(add_user).to_vec();
        let server =
            Background::start(&mut sandbox.command("sh", &["-c", &format!("{gitea} web")]));
        wait_until("Gitea is up", || TcpStream::connect(address).is_ok());

        let token = &tokens[0].1;
        sandbox.set("FORGE_TOKEN", token);
        sandbox.configure(&format!("[plugins.forge]\nurl = '{url}'\n"));
        let remote = format!("http://maintainer:{token}@{address}/maintainer/repo.git");
        let gitea = Self {
            url,
            tokens,
            _server: server,
        };
        gitea.request(
            "maintainer",
            "POST",
            "/user/repos",
            &json!({"name": "repo"}),
        );
        sandbox.out(&format!(
            "git remote add origin {remote}; git push --quiet origin main"
        ));
        wait_until("Gitea has seen the push", || {
            gitea.get("")["empty"] == false
        });
        gitea
    }

    /// The path starts from the repository's own.
    pub fn get(&self, path: &str) -> Value {
        self.send("maintainer", "GET", path, &Value::Null)
    }

    #[track_caller]
    pub fn send(&self, user: &str, method: &str, path: &str, body: &Value) -> Value {
        self.request(user, method, &format!("/repos/maintainer/repo{path}"), body)
    }

    #[track_caller]
    fn request(&self, user: &str, method: &str, path: &str, body: &Value) -> Value {
        let (_, token) = self.tokens.iter().find(|(name, _)| *name == user).unwrap();
        let request = ureq::http::Request::builder()
            .method(method)
            .uri(format!("{}/api/v1{path}", self.url))
            .header("Authorization", format!("Bearer {token}"))
            .header("Content-Type", "application/json");
        let agent: ureq::Agent = ureq::Agent::config_builder()
            .proxy(None)
            .allow_non_standard_methods(true)
            .build()
            .into();
        let response = if body.is_null() {
            agent.run(request.body(()).unwrap())
        } else {
            agent.run(request.body(body.to_string()).unwrap())
        };
        serde_json::from_str(&response.unwrap().body_mut().read_to_string().unwrap())
            .unwrap_or_default()
    }

    /// Only the web pages can do this.
    pub fn resolve_comment(&self, sandbox: &Sandbox, id: &Value) {
        let script = r#"
import http.cookiejar, sys, urllib.parse, urllib.request
url, password, comment = sys.argv[1:]
jar = http.cookiejar.CookieJar()
browser = urllib.request.build_opener(urllib.request.HTTPCookieProcessor(jar))
def post(path, **form):
    form.update((cookie.name, cookie.value) for cookie in jar if cookie.name == "_csrf")
    browser.open(url + path, urllib.parse.urlencode(form).encode())
post("/user/login", user_name="maintainer", password=password)
post("/maintainer/repo/issues/resolve_conversation", origin="timeline", action="Resolve", comment_id=comment)
"#;
        let arguments = ["-c", script, &self.url, PASSWORD, &id.to_string()];
        Background::start(&mut sandbox.command("python3", &arguments))
            .finish()
            .exits(0);
    }
}

/// `tests/mock_github.py` describes the state.
pub struct GitHub {
    home: std::path::PathBuf,
    _server: Background,
}

impl GitHub {
    pub fn start(sandbox: &mut Sandbox, state: &Value) -> Self {
        sandbox.write("github.json", state.to_string());
        let serve = r#"exec "$1/py/bin/python" "$0" "$1/api.github.com.json" "$1/schema.graphql" ~/github.json >~/github.port"#;
        let mut command = sandbox.command("sh", &["-c", serve]);
        let server = Background::start(
            command
                .arg(project_file("tests/mock_github.py"))
                .arg(target_dir().join("tools")),
        );
        let url = format!("http://127.0.0.1:{}", sandbox.await_line("github.port"));
        sandbox.set("FORGE_TOKEN", "test-token");
        sandbox.configure(&format!(
            "[plugins.forge]\nurl = '{url}'\nkind = 'github'\n"
        ));
        sandbox.out(&format!(
            "git init --quiet --bare ~/remote; git remote add origin {url}/maintainer/repo.git
             git config remote.origin.pushurl ~/remote; git push --quiet origin main"
        ));
        Self {
            home: sandbox.home.clone(),
            _server: server,
        }
    }

    pub fn state(&self) -> Value {
        serde_json::from_slice(&std::fs::read(self.home.join("github.json")).unwrap()).unwrap()
    }

    pub fn change(&self, change: impl FnOnce(&mut Value)) {
        let mut state = self.state();
        change(&mut state);
        std::fs::write(self.home.join("github.json"), state.to_string()).unwrap();
    }
}

impl Drop for GitHub {
    fn drop(&mut self) {
        let log = std::fs::read_to_string(self.home.join("github.log")).unwrap_or_default();
        let mismatch = log
            .lines()
            .find(|line| !line.contains(r#""mismatch": null"#));
        assert!(
            std::thread::panicking() || !log.is_empty() && mismatch.is_none(),
            "{mismatch:?}"
        );
    }
}

//! What a plugin's HTTP requests can reach, and what it can learn from them.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::needs;
use crate::plugin_commands::with_extender;
use crate::support::{Background, Output, Reply, Sandbox, Server, assert_has, assert_lacks};

fn reaching(url: &str, more_settings: &str) -> Sandbox {
    let mut sandbox = with_extender();
    sandbox.set("TOKEN", "s3cret-value");
    sandbox.configure(&format!(
        "[plugins.extender]\nurl = '{url}/hook'\n{more_settings}"
    ));
    sandbox
}

fn get(sandbox: &Sandbox, url: &str) -> Output {
    sandbox.ctask(&[
        "do",
        &format!("fetch|GET|{url}|Authorization|own|x-token|forged"),
    ])
}

/// Redirects to the address in the request's query, or else repeats the request.
fn echo_or_redirect(request: &str) -> Reply {
    match request.split(' ').nth(1).unwrap().split_once("?to=") {
        Some((_, target)) => Reply::status(302, &format!("Location: {target}")),
        None => Reply::ok(request),
    }
}

#[test]
fn the_secret_goes_only_to_its_origin_and_never_to_the_plugin() {
    let [own, other, undeclared] = [(); 3].map(|()| Server::start(echo_or_redirect));
    let sandbox = reaching(&own.url, &format!("other = '{}'", other.url));

    let echoed = get(&sandbox, &format!("{}/a?to=/b", own.url))
        .exits(0)
        .prints("x-token: token ************");
    assert_lacks(&echoed.stdout, "forged");
    assert_has(&own.requests()[1], "x-token: token s3cret-value");

    get(&sandbox, &format!("{}/?to={}", own.url, other.url)).exits(0);
    assert_lacks(&other.requests()[0], "s3cret");
    assert_lacks(&other.requests()[0], "authorization");

    let disguised = undeclared
        .url
        .replace("//", &format!("//{}@", &own.url[7..]));
    for url in [
        undeclared.url.clone(),
        format!("{}/?to={}", own.url, undeclared.url),
        disguised,
    ] {
        get(&sandbox, &url)
            .exits(1)
            .says(&format!("`http {}` permission", undeclared.url));
    }
    assert_eq!(undeclared.requests(), [""; 0]);
    get(&sandbox, &format!("{}/?to=file:///etc/passwd", own.url))
        .exits(1)
        .says("must start with https");
    sandbox.fails(
        &["do", &format!("fetch|GET|{}|Host|elsewhere", own.url)],
        "cannot set the header",
    );
    sandbox.fails(
        &["do", &format!("fetch|TRACE|{}", own.url)],
        "the method must be",
    );
}

#[test]
fn a_dry_run_only_reads() {
    let server = Server::start(echo_or_redirect);
    let sandbox = reaching(&server.url, "");
    sandbox.fails(
        &["do", "--dry-run", &format!("fetch|post|{}", server.url)],
        "only GET",
    );
    sandbox.ok(&["do", "--dry-run", &format!("fetch|GET|{}", server.url)]);
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn a_server_cannot_hold_or_flood_a_hook() {
    let has_refused = AtomicBool::new(false);
    let server = Server::start(move |request| match request.split(' ').nth(1).unwrap() {
        "/huge" => Reply::ok(vec![b'x'; 17 << 20]),
        "/circle" => Reply::status(307, "Location: /circle"),
        "/busy" if !has_refused.swap(true, Ordering::SeqCst) => {
            Reply::status(429, "Retry-After: 1")
        }
        "/busy" => Reply::ok("served"),
        "/closed" => Reply::status(429, "Retry-After: 3600"),
        _ => loop {
            std::thread::park();
        },
    });
    let sandbox = reaching(&server.url, "");
    let at = |path: &str| get(&sandbox, &format!("{}{path}", server.url));
    at("/huge").exits(1).says("the response is over 16");
    at("/circle").exits(1).says("redirected more than");
    at("/busy").exits(0).prints("served");
    at("/closed").exits(0).prints("429");
    let silent = format!("fetch|GET|{}/silent", server.url);
    sandbox.fails(
        &["do", &silent, "--set", "extender.timeout_seconds=0.5"],
        "deadline of 0.5 s",
    );
}

#[test]
fn the_users_proxy_is_used() {
    let [proxy, server] = ["proxied", "direct"].map(|word| Server::start(move |_| Reply::ok(word)));
    let mut sandbox = reaching(&server.url, "");
    sandbox.set("HTTP_PROXY", &proxy.url);
    get(&sandbox, &server.url).prints("proxied");
    sandbox.set("NO_PROXY", "127.0.0.1");
    get(&sandbox, &server.url).prints("direct");
}

#[test]
fn only_a_certificate_that_the_system_trusts_is_accepted() {
    needs!("openssl", "python3");
    let keys = Sandbox::cold();
    keys.out(
        "new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2'
         for name in ca other; do $new -subj /CN=$name -keyout $name.key -out $name.pem; done
         $new -subj /CN=server -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key \
             -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:false",
    );
    let script = "import http.server as h, ssl
server = h.HTTPServer(('127.0.0.1', 0), h.SimpleHTTPRequestHandler)
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain('server.pem', 'server.key')
server.socket = tls.wrap_socket(server.socket, server_side=True)
print(server.server_port, file=open('port', 'w'), flush=True)
server.serve_forever()";
    let _server = Background::start(&mut keys.command("python3", &["-c", script]));
    let url = format!("https://127.0.0.1:{}", keys.await_line("port"));
    let mut sandbox = reaching(&url, "");
    sandbox.set("SSL_CERT_FILE", keys.home.join("other.pem"));
    get(&sandbox, &url).exits(1).says("certificate");
    sandbox.set("SSL_CERT_FILE", keys.home.join("ca.pem"));
    get(&sandbox, &url).exits(0).prints("(200, ");
}

//! Isolation, on both back ends and as an unprivileged user.

mod clients;
mod escapes;
mod network;
mod work;

use crate::support::Sandbox;
use crate::support::machine::{Isolation, Machine};

/// Makes a module with a test for each back end.
macro_rules! on_both {
    ($($test:ident),+) => {
        $(mod $test {
            use crate::support::machine::Isolation;

            #[test]
            fn sandbox() {
                super::$test(Isolation::Sandbox);
            }

            #[test]
            fn container() {
                super::$test(Isolation::Container);
            }
        })+
    };
}
use on_both;

/// Returns a repository on a machine of its own. Its agent runs each prompt's lines that start with
/// `RUN`, with the user's home in `$H`.
fn with_obedient_agent(isolation: Isolation, widening: &str) -> Option<(Machine, Sandbox)> {
    let mut sandbox = Sandbox::in_repository();
    let machine = Machine::start(&mut sandbox, isolation)?;
    let script = format!(
        r#"export H={}; eval "$(printf '%s\n' "$1" | sed -n 's/^.*RUN //p')""#,
        sandbox.home.display()
    );
    sandbox.program("agent", &script);
    sandbox.set("CTASK_AGENT", "agent");
    sandbox.configure(&Machine::table(&sandbox, isolation, widening));
    Some((machine, sandbox))
}

/// Serves `~/site` on every address of the machine.
fn serve_site(sandbox: &Sandbox, port: u16) -> crate::support::Background {
    sandbox.write("site/index.html", "CANARY\n");
    let serve = format!("exec python3 -m http.server --directory ~/site {port} 2>/dev/null");
    let server = crate::support::Background::start(&mut sandbox.command("sh", &["-c", &serve]));
    crate::support::wait_until("the site is up", || {
        sandbox.sh(&format!("curl -s localhost:{port}")).code == Some(0)
    });
    server
}

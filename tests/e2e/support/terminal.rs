//! A real terminal with an interactive bash in it. tmux provides it, on a socket that ctask does
//! not know of.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use super::{Sandbox, eventually};

const KEY_IS_LOST: Duration = Duration::from_secs(2);

pub struct Terminal<'a> {
    sandbox: &'a Sandbox,
    socket: String,
}

impl<'a> Terminal<'a> {
    pub fn open(sandbox: &'a Sandbox) -> Self {
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        let terminal = Self {
            sandbox,
            socket: format!("terminal{}", NEXT.fetch_add(1, Ordering::Relaxed)),
        };
        let shell = "exec env -u TMUX -u TMUX_PANE PS1='ready$ ' bash --norc --noprofile";
        terminal.tmux(&["new-session", "-d", "-x", "200", "-y", "50", shell]);
        terminal.sees("ready$");
        terminal
    }

    pub fn tmux(&self, args: &[&str]) -> String {
        let output = self
            .sandbox
            .command("tmux", &["-u", "-L", &self.socket, "-f", "/dev/null"])
            .args(args)
            .output()
            .unwrap();
        assert!(
            output.status.success(),
            "tmux {args:?}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8_lossy(&output.stdout).into()
    }

    pub fn type_text(&self, text: &str) -> &Self {
        self.tmux(&["send-keys", "-l", "--", text]);
        self
    }

    pub fn press(&self, key: &str) -> &Self {
        self.tmux(&["send-keys", key]);
        self
    }

    pub fn enter(&self, line: &str) -> &Self {
        self.type_text(line).press("Enter")
    }

    /// Starts a command on a clean screen, which shows `exit=CODE.` when it ends.
    pub fn run(&self, command: &str) -> &Self {
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        let number = NEXT.fetch_add(1, Ordering::Relaxed);
        let started = self.sandbox.home.join(format!("tmp/started{number}"));
        self.enter(&format!(
            r#"printf '\033[H\033[2J'; : >{}; {command}; echo "exit=$?.""#,
            started.display()
        ));
        assert!(
            eventually(|| started.exists() && !self.screen().contains(&format!("started{number};"))),
            "{}",
            self.screen()
        );
        self
    }

    pub fn screen(&self) -> String {
        self.tmux(&["capture-pane", "-p", "-J"])
    }

    #[track_caller]
    pub fn sees(&self, text: &str) -> &Self {
        assert!(
            eventually(|| self.screen().contains(text)),
            "expected {text:?} on the screen:\n{}",
            self.screen()
        );
        self
    }

    /// Presses a key at a dialog until the dialog has gone. Agents ignore a key that comes just
    /// after they show one.
    #[track_caller]
    pub fn answer(&self, dialog: &str, key: &str) -> &Self {
        self.sees(dialog);
        let mut pressed: Option<Instant> = None;
        let has_gone = eventually(|| {
            let is_shown = self.screen().contains(dialog);
            if is_shown && pressed.is_none_or(|time| time.elapsed() > KEY_IS_LOST) {
                self.press(key);
                pressed = Some(Instant::now());
            }
            !is_shown
        });
        assert!(has_gone, "{dialog:?} stays:\n{}", self.screen());
        self
    }

    /// What a full-screen program must put back: the line settings, the main screen and the cursor.
    pub fn modes(&self) -> String {
        self.run("stty -g").sees("exit=0.").screen()
            + &self.tmux(&["display-message", "-p", "#{alternate_on} #{cursor_flag}"])
    }

    /// Like closing the window.
    pub fn close(self) {
        self.tmux(&["kill-server"]);
    }
}

//! How the lower layers put a question to the user without knowing which front is there.

pub trait Prompter {
    /// Tells whether somebody is there to answer.
    fn is_present(&self) -> bool;

    /// Asks a yes-or-no question. `None` means that nobody answered.
    fn ask(&self, question: &str, default: bool) -> Option<bool>;

    /// Asks a question whose safe answer is no, which is also the answer if nobody is there.
    fn confirm(&self, question: &str) -> bool {
        self.ask(question, false) == Some(true)
    }
}

/// Answers yes to everything, as `--yes` does.
pub struct Agreed;

impl Prompter for Agreed {
    fn is_present(&self) -> bool {
        true
    }

    fn ask(&self, _question: &str, _default: bool) -> Option<bool> {
        Some(true)
    }
}

/// Stands in for the user in a process that has no one to ask.
pub struct Nobody;

impl Prompter for Nobody {
    fn is_present(&self) -> bool {
        false
    }

    fn ask(&self, _question: &str, _default: bool) -> Option<bool> {
        None
    }
}

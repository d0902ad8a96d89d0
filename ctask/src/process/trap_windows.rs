//! Handles keyboard signals on Windows, where no other signal asks a full-screen program to end.

#[must_use]
pub struct Trap;

impl Trap {
    pub fn ignoring_keys() -> Self {
        super::signals::defer();
        Self
    }

    pub fn rescuing_terminal(_farewell: &'static [u8]) -> Self {
        Self
    }
}

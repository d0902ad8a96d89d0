//! On Windows nothing asks a full-screen program to end, so only the keys need handling.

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

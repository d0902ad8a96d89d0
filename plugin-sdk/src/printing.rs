//! Sends what a plugin prints to ctask's log, since it has no standard output or error.

#[cfg(feature = "printing")]
pub fn catch() {
    std::io::set_output_capture(Some(Default::default()));
}

#[cfg(feature = "printing")]
pub fn log_caught() {
    if let Some(caught) = std::io::set_output_capture(None)
        && let Ok(bytes) = caught.try_lock()
    {
        String::from_utf8_lossy(&bytes).lines().for_each(crate::log);
    }
}

#[cfg(not(feature = "printing"))]
pub fn catch() {}

#[cfg(not(feature = "printing"))]
pub fn log_caught() {}

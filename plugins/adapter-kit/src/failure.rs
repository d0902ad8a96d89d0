//! Tells an error that waiting will cure from one that it will not. The agents pass on their
//! providers' messages, and mostly have no field that says which it is.

const SIGNS_OF_A_LIMIT: [&str; 6] = [
    "rate limit",
    "rate_limit",
    "usage limit",
    "too many requests",
    "quota",
    "resource_exhausted",
];
/// Somebody has to pay, or to free some space.
const SIGNS_OF_A_LASTING_ERROR: [&str; 9] = [
    "billing",
    "payment",
    "insufficient_quota",
    "insufficient credit",
    "credit balance",
    "out of credits",
    "usage is required",
    "disk quota",
    "spend limit",
];
/// A message that says when to come back may go on to advertise a bigger plan.
const SIGNS_OF_AN_END: [&str; 4] = ["try again at", "try again in", "retry after", "retry in"];

pub fn is_lasting(error: &str) -> bool {
    has_any(error, &SIGNS_OF_A_LASTING_ERROR) && !has_any(error, &SIGNS_OF_AN_END)
}

pub fn is_limit(error: &str) -> bool {
    let mut words = error.split(|c: char| !c.is_ascii_alphanumeric());
    let has_status = words.any(|word| word == "429");
    (has_status || has_any(error, &SIGNS_OF_A_LIMIT)) && !is_lasting(error)
}

fn has_any(error: &str, signs: &[&str]) -> bool {
    let error = error.to_ascii_lowercase();
    signs.iter().any(|sign| error.contains(sign))
}

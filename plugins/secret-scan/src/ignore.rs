//! Matches paths against the patterns of the `ignore` setting.

/// Tells whether the pattern names this path or a directory above it. `*` stands for any text,
/// including `/`.
pub fn matches(pattern: &str, path: &str) -> bool {
    let pattern = pattern.trim_start_matches("./").trim_matches('/');
    let directories = path.match_indices('/').map(|(at, _)| &path[..at]);
    directories
        .chain([path])
        .any(|candidate| matches_whole(pattern, candidate))
}

fn matches_whole(pattern: &str, text: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else {
        return pattern == text;
    };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = text
        .strip_prefix(first)
        .and_then(|text| text.strip_suffix(last));
    between
        .and_then(|text| {
            middle
                .split('*')
                .try_fold(text, |text, piece| Some(text.split_once(piece)?.1))
        })
        .is_some()
}

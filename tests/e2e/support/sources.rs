//! The project's own files.

use std::path::{Path, PathBuf};

pub fn project_file(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

/// Every function that a plugin can import, and the resource whose method it is.
pub fn api_functions() -> Vec<(Option<String>, String)> {
    let (mut functions, mut resource) = (Vec::new(), None);
    let files = project_file("wit")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    // That one has the functions that a plugin exports.
    for file in files.filter(|file| !file.ends_with("plugin.wit")) {
        for line in std::fs::read_to_string(file).unwrap().lines() {
            match line.split_whitespace().collect::<Vec<_>>()[..] {
                ["resource", name, "{"] => resource = Some(name.to_string()),
                ["}"] => resource = None,
                [name, kind, ..] if kind.starts_with("func(") => {
                    functions.push((resource.clone(), name.trim_end_matches(':').into()));
                }
                _ => {}
            }
        }
    }
    assert!(!functions.is_empty());
    functions
}

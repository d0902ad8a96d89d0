//! The source's shape. Each module imports only from those that its parent lists after it, so there
//! can be no cycle. That is checked for the crate, and within the largest modules.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::support::project_file;

fn first_word(text: &str) -> &str {
    text.trim_start()
        .split(|c: char| !c.is_alphanumeric() && c != '_')
        .next()
        .unwrap()
}

/// Returns the word after each `prefix`, and after each comma of a list that follows one.
fn names_after<'a>(source: &'a str, prefix: &str) -> Vec<&'a str> {
    let starts = source
        .match_indices(prefix)
        .filter(|(at, _)| !source[..*at].ends_with("::"));
    let paths = starts
        .map(|(at, _)| &source[at + prefix.len()..])
        .flat_map(|rest| match rest.strip_prefix('{') {
            Some(list) => list.split('}').next().unwrap().split(',').collect(),
            None => vec![rest],
        });
    paths.map(first_word).collect()
}

fn files_of(dir: &Path, module: &str) -> Vec<PathBuf> {
    let places = [dir.join(module), dir.join(format!("{module}.rs"))];
    let entries = places.into_iter().flat_map(walkdir::WalkDir::new).flatten();
    entries
        .map(walkdir::DirEntry::into_path)
        .filter(|path| path.extension().is_some_and(|kind| kind == "rs"))
        .collect()
}

/// `root` lists the modules, and `prefix` is the path by which they name each other.
fn upward_imports(root: &str, prefix: &str) -> Vec<String> {
    let root = project_file(root);
    let dir = root.parent().unwrap();
    let list = fs_err::read_to_string(&root).unwrap();
    let modules: Vec<_> = list
        .lines()
        .filter_map(|line| line.split_once("mod ")?.1.strip_suffix(';'))
        .collect();
    // A name that the parent exports again stands for the module that it comes from.
    let mut homes = HashMap::new();
    for export in list
        .split("\npub use ")
        .skip(1)
        .map(|rest| rest.split(';').next().unwrap())
    {
        let names = export.rsplit("::").next().unwrap().trim_start_matches('{');
        homes.extend(
            names
                .split(',')
                .map(|name| (first_word(name), first_word(export))),
        );
    }

    let mut upward = Vec::new();
    for (index, module) in modules.iter().enumerate() {
        let files = files_of(dir, module);
        assert!(!files.is_empty(), "{module}");
        for file in files {
            let source = fs_err::read_to_string(&file).unwrap();
            let source = source.split("#[cfg(test)]\nmod tests").next().unwrap();
            let mut names = names_after(source, prefix);
            if file == dir.join(format!("{module}.rs")) || file == dir.join(module).join("mod.rs") {
                names.extend(names_after(source, "super::"));
            }
            let imported = names.into_iter().map(|name| {
                if modules.contains(&name) {
                    name
                } else {
                    homes.get(name).copied().unwrap_or(name)
                }
            });
            let above = imported.filter(|other| modules[..index].contains(other));
            upward.extend(above.map(|other| format!("{} imports {other}", file.display())));
        }
    }
    upward
}

#[test]
fn imports_point_down() {
    assert_eq!(upward_imports("ctask/src/lib.rs", "crate::"), [""; 0]);
}

#[test]
fn imports_point_down_within_sessions_and_plugins() {
    assert_eq!(
        upward_imports("ctask/src/session/mod.rs", "crate::session::"),
        [""; 0]
    );
    assert_eq!(
        upward_imports("ctask/src/plugin/mod.rs", "crate::plugin::"),
        [""; 0]
    );
}

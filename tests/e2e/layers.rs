//! The source's shape: each module imports only from those that lib.rs lists after it, so there can be no cycle.

use crate::support::project_file;

/// The first segment of each path that starts at `crate::`.
fn imported(source: &str) -> Vec<&str> {
    fn first_word(text: &str) -> &str {
        text.trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap()
    }
    let paths = source.split("crate::").skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(list) => list.split('}').next().unwrap().split(',').collect(),
        None => vec![rest],
    });
    paths.map(first_word).collect()
}

#[test]
fn imports_point_down() {
    let root = project_file("ctask/src");
    let list = fs_err::read_to_string(root.join("lib.rs")).unwrap();
    let modules: Vec<_> = list.lines().filter_map(|line| line.split_once("mod ")?.1.strip_suffix(';')).collect();
    let mut upward = Vec::new();
    for (index, module) in modules.iter().enumerate() {
        let files = [root.join(module), root.join(format!("{module}.rs"))].into_iter().flat_map(walkdir::WalkDir::new);
        let files: Vec<_> =
            files.flatten().filter(|file| file.path().extension().is_some_and(|kind| kind == "rs")).collect();
        assert!(!files.is_empty(), "{module}");
        for file in files {
            let source = fs_err::read_to_string(file.path()).unwrap();
            let above = imported(&source).into_iter().filter(|other| modules[..index].contains(other));
            upward.extend(above.map(|other| format!("{} imports {other}", file.path().display())));
        }
    }
    assert_eq!(upward, [""; 0]);
}

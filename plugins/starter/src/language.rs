//! Lists the files and naming rules of a starter project in each language.

pub struct Language {
    pub name: &'static str,
    /// Paths and contents, in which `{package}` stands for the package's name.
    pub files: &'static [(&'static str, &'static str)],
    pub ignored: &'static str,
    /// The text that joins the words of a package's name.
    pub separator: &'static str,
    /// Names that the language, its library, its tools or the project's own directories have taken.
    pub reserved: &'static str,
}

// The templates end in `.in`, so that no tool takes them for this repository's own code.
pub static LANGUAGES: [Language; 3] = [
    Language {
        name: "rust",
        files: &[
            ("Cargo.toml", include_str!("templates/rust/Cargo.toml.in")),
            ("src/main.rs", include_str!("templates/rust/main.rs.in")),
        ],
        ignored: "/target/\n",
        separator: "-",
        reserved: include_str!("reserved/rust.txt"),
    },
    Language {
        name: "python",
        files: &[
            (
                "pyproject.toml",
                include_str!("templates/python/pyproject.toml.in"),
            ),
            (
                "{package}/__init__.py",
                include_str!("templates/python/init.py.in"),
            ),
            (
                "{package}/__main__.py",
                include_str!("templates/python/main.py.in"),
            ),
            ("tests/__init__.py", ""),
            (
                "tests/test_greeting.py",
                include_str!("templates/python/test.py.in"),
            ),
        ],
        ignored: "__pycache__/\n*.egg-info/\n/.venv/\n/build/\n/dist/\n",
        separator: "_",
        reserved: include_str!("reserved/python.txt"),
    },
    Language {
        name: "node",
        files: &[
            (
                "package.json",
                include_str!("templates/node/package.json.in"),
            ),
            ("src/index.js", include_str!("templates/node/index.js.in")),
            (
                "test/index.test.js",
                include_str!("templates/node/test.js.in"),
            ),
        ],
        ignored: "node_modules/\n",
        separator: "-",
        reserved: include_str!("reserved/node.txt"),
    },
];

impl Language {
    pub fn named(name: &str) -> Result<&'static Self, String> {
        LANGUAGES
            .iter()
            .find(|language| language.name.eq_ignore_ascii_case(name))
            .ok_or_else(|| {
                let known = LANGUAGES
                    .each_ref()
                    .map(|language| language.name)
                    .join(", ");
                format!("there is no starter for \"{name}\"; set starter.lang to one of {known}")
            })
    }
}

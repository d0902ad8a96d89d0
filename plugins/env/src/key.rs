//! Interprets a setting's key, in which ctask has joined the table names with dots.

const HOSTS_KEYS: [&str; 5] = [
    "enabled",
    "categories",
    "timeout_seconds",
    "memory_mb",
    "output_mb",
];

pub enum Key<'a> {
    Variable {
        category: Option<&'a str>,
        name: &'a str,
    },
    /// A key that ctask itself reads for every plugin.
    Hosts,
    Misplaced,
}

impl<'a> Key<'a> {
    /// Parses a key. The variable's name is the part after the last dot, because a category may
    /// have dots in it.
    pub fn parse(key: &'a str) -> Self {
        match key.rsplit_once('.') {
            Some(("vars", name)) => Self::Variable {
                category: None,
                name,
            },
            Some((table, name)) => match table.strip_prefix("category.") {
                Some(category) if !category.ends_with(".vars") => Self::Variable {
                    category: Some(category),
                    name,
                },
                _ => Self::Misplaced,
            },
            None if HOSTS_KEYS.contains(&key) => Self::Hosts,
            None => Self::Misplaced,
        }
    }
}

/// Returns the key in a form that is safe to print. A key written as `"NAME=value"` holds a value,
/// which is hidden.
pub fn shown(key: &str) -> String {
    key.split_once('=')
        .map_or_else(|| key.into(), |(name, _)| format!("{name}=..."))
}

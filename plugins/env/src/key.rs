//! What a setting's key means, once ctask has joined its tables with dots.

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
    /// One that ctask reads for every plugin.
    Hosts,
    Misplaced,
}

impl<'a> Key<'a> {
    /// The name is the last part, because a category may have dots in it.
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

/// A key written as `"NAME=value"` holds a value, which must not be printed.
pub fn shown(key: &str) -> String {
    key.split_once('=')
        .map_or_else(|| key.into(), |(name, _)| format!("{name}=..."))
}

//! Works out from a git remote's address which repository it is, and on which server.

#[derive(Clone, Debug, PartialEq)]
pub struct Remote {
    pub name: String,
    pub host: String,
    /// Such as `owner/name`.
    pub repository: String,
}

impl Remote {
    pub fn parse(name: &str, address: &str) -> Option<Self> {
        let (server, path) = match address.split_once("://") {
            Some((_, rest)) => rest.split_once('/')?,
            None => address.split_once(':')?,
        };
        let host = server.rsplit('@').next()?.split(':').next()?;
        let mut parts = path
            .trim_end_matches('/')
            .trim_end_matches(".git")
            .rsplit('/');
        let (repository, owner) = (parts.next()?, parts.next()?);
        // An agent can edit the address, and these become part of each request's path.
        let is_plain = |part: &str| {
            !part.trim_matches('.').is_empty()
                && part
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        (is_plain(owner) && is_plain(repository)).then(|| Self {
            name: name.into(),
            host: host.to_lowercase(),
            repository: format!("{owner}/{repository}"),
        })
    }

    pub fn owner(&self) -> &str {
        self.repository.split('/').next().unwrap_or_default()
    }

    /// People with two accounts give ssh a name such as `github.com-work`.
    pub fn is_on_github(&self) -> bool {
        matches!(
            self.host.as_str(),
            "github.com" | "www.github.com" | "ssh.github.com"
        ) || self.host.starts_with("github.com-")
    }
}

#[test]
fn every_spelling_gives_the_repository() {
    for address in [
        "https://Example.com/o/r",
        "http://example.com:3000/sub/o/r.git/",
        "git@example.com:o/r.git",
        "ssh://git@example.com:22/o/r.git",
    ] {
        let remote = Remote::parse("origin", address).unwrap();
        assert_eq!(
            [remote.host, remote.repository],
            ["example.com", "o/r"],
            "{address}"
        );
    }
    for address in [
        "/srv/o/r.git",
        "https://example.com/r",
        "https://example.com/../r",
        "https://example.com/o/r?x",
    ] {
        assert_eq!(Remote::parse("origin", address), None, "{address}");
    }
}

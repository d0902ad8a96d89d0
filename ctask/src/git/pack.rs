//! Moves git objects from one repository to another as a file.

use std::fs::File;
use std::io::{Seek, Write};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::Git;

/// The full name of an object. One that another machine gives cannot be a flag or a ref.
#[derive(Clone, Deserialize, PartialEq, Serialize)]
#[serde(try_from = "String")]
pub struct Hash(String);

impl TryFrom<String> for Hash {
    type Error = anyhow::Error;

    fn try_from(text: String) -> Result<Self> {
        let is_hash =
            [40, 64].contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        ensure!(
            is_hash,
            "\"{}\" is not a hash",
            crate::text::shorten(&text, 80)
        );
        Ok(Self(text))
    }
}

impl std::ops::Deref for Hash {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Git {
    /// Returns the objects of the `wanted` commits that a repository with the `known` ones lacks.
    pub fn pack(&self, wanted: &[Hash], known: &[Hash]) -> Result<File> {
        let names: String = known.iter().map(|hash| format!("{}\n", hash.0)).collect();
        let mut input = tempfile::tempfile()?;
        if !known.is_empty() {
            let found = self.pipe(
                ["cat-file", "--batch-check=%(objectname)"],
                names.as_bytes(),
            )?;
            for name in String::from_utf8_lossy(&found)
                .lines()
                .filter(|line| !line.ends_with("missing"))
            {
                writeln!(input, "^{name}")?;
            }
        }
        wanted
            .iter()
            .try_for_each(|hash| writeln!(input, "{}", hash.0))?;
        input.rewind()?;
        let mut pack = tempfile::tempfile()?;
        let args = [
            "pack-objects",
            "--quiet",
            "--revs",
            "--thin",
            "--delta-base-offset",
            "--stdout",
        ];
        self.stream(&args, input, pack.try_clone()?)?;
        pack.rewind()?;
        Ok(pack)
    }

    pub fn take_pack(&self, pack: File) -> Result<()> {
        self.stream(
            &["index-pack", "--stdin", "--fix-thin"],
            pack,
            tempfile::tempfile()?,
        )
    }

    /// Takes objects that anyone may have made. None is stored unless it is well formed, names no path
    /// such as `.git`, and has all that it refers to.
    pub fn take_untrusted_pack(&self, pack: File) -> Result<()> {
        self.stream(
            &["unpack-objects", "-q", "--strict"],
            pack,
            tempfile::tempfile()?,
        )
    }
}

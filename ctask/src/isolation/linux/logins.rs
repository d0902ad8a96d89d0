//! Lends an agent the file that holds its login.
//!
//! An agent renews its tokens, which ends the old ones, so they must get back to the user's file.
//! Nothing else does, since such a file can also name commands.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::Value;

use crate::isolation::home::{FILE_LIMIT, Home};
use crate::isolation::{Errand, Need, Zone};
use crate::logging::OrLog;
use crate::storage::{self, Kind, Lock};

/// A field may change if its name has one of these in it.
const RENEWED: [&str; 4] = ["token", "access", "refresh", "expir"];

pub struct Logins {
    zone: Zone,
    lent: Vec<Lent>,
    /// Each session of the zone that has logins shares this.
    in_use: Option<Lock>,
}

struct Lent {
    source: PathBuf,
    place: PathBuf,
    bytes: Vec<u8>,
}

impl Logins {
    pub fn lend(zone: &Zone, errand: &Errand) -> Result<Self> {
        let mut lent = Vec::new();
        for need in &errand.needs {
            if let Need::Login { source, place } = need.clone()
                && let Some(bytes) = storage::read_bytes(&source, FILE_LIMIT)?
            {
                Home::of(zone)?.write(&place, &bytes, false)?;
                lent.push(Lent {
                    source,
                    place,
                    bytes,
                });
            }
        }
        Ok(Self {
            in_use: (!lent.is_empty())
                .then(|| Lock::acquire_shared(&lock_path(zone)))
                .transpose()?,
            zone: zone.clone(),
            lent,
        })
    }

    /// Copies renewed tokens to the user's files, unless those have changed meanwhile.
    pub fn pass_on_renewals(&mut self) -> Result<()> {
        for lent in &mut self.lent {
            let inside = storage::read_bytes(&self.zone.home().join(&lent.place), FILE_LIMIT)
                .or_log()
                .flatten();
            let parse = |bytes: &[u8]| serde_json::from_slice::<Value>(bytes).or_log();
            let (Some(old), Some(new)) = (parse(&lent.bytes), inside.as_deref().and_then(parse))
            else {
                continue;
            };
            let mut renewed = old.clone();
            renew(&mut renewed, &new);
            if renewed != old
                && storage::read_bytes(&lent.source, FILE_LIMIT)?.as_ref() == Some(&lent.bytes)
            {
                lent.bytes = serde_json::to_vec_pretty(&renewed)?;
                storage::replace(&lent.source, Kind::Document, &lent.bytes)?;
            }
        }
        Ok(())
    }

    /// The copies are removed, so that a check or a hook cannot read them.
    pub fn take_back(mut self) -> Result<()> {
        self.pass_on_renewals()?;
        if self.in_use.take().is_some() && Lock::try_acquire(&lock_path(&self.zone))?.is_some() {
            let home = Home::of(&self.zone)?;
            self.lent.iter().for_each(|lent| home.remove(&lent.place));
        }
        Ok(())
    }
}

fn lock_path(zone: &Zone) -> PathBuf {
    zone.dir.join("logins.lock")
}

fn renew(old: &mut Value, new: &Value) {
    for (name, field) in old.as_object_mut().into_iter().flatten() {
        let name_in_lower_case = name.to_lowercase();
        let is_address = ["url", "uri", "endpoint"]
            .iter()
            .any(|word| name_in_lower_case.contains(word));
        let may_change =
            RENEWED.iter().any(|word| name_in_lower_case.contains(word)) && !is_address;
        match (&field, &new[name]) {
            (Value::Object(_), inner) => renew(field, inner),
            (Value::String(_), value @ Value::String(_))
            | (Value::Number(_), value @ Value::Number(_))
                if may_change =>
            {
                *field = value.clone()
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_tokens_that_were_there_are_renewed() {
        let mut login = json!({"oauth": {"accessToken": "a", "expiresAt": 1, "token_uri": "u"}, "type": "oauth"});
        let inside = json!({"oauth": {"accessToken": "b", "expiresAt": 2, "token_uri": "x"}, "type": "x", "token": "x"});
        renew(&mut login, &inside);
        assert_eq!(
            login,
            json!({"oauth": {"accessToken": "b", "expiresAt": 2, "token_uri": "u"}, "type": "oauth"})
        );
    }
}

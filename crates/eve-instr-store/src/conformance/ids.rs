//! Ids are compared byte for byte, and never interpreted.

use std::{collections::BTreeSet, time::Duration};

use eve_instr_model::limits::ID_BYTES;

use super::{
    CaseResult, Store, checkpoint_text, commit, delete, full_commit, list, log, push, same, session,
};
use crate::{Commit, SessionKey};

/// Similar ids that a backend might confuse through truncation, case folding, unescaping or wildcards.
const AWKWARD: &[&[&str]] = &[
    &["a", "A", "a ", " a", "a\n", "a\0", "a\0b", "\0"],
    &["'", "''", "\"", "'; DROP TABLE sessions; --", "$1", "%", "_", "*"],
    &[".", "..", "../a", "./a", "/a", "a/", "%61", "\\", "\\x61", "\u{1b}[2J"],
    &["\u{e9}", "e\u{301}", "e", "\u{df}", "ss", "\u{ff41}", "\u{feff}a", "\u{1f980}", "\u{1f981}"],
    &["1", "01", "1.0", "null"],
];

fn key(tenant: Option<&str>, name: &str) -> CaseResult<SessionKey> {
    Ok(SessionKey { tenant: tenant.map(str::parse).transpose()?, session: name.parse()? })
}

/// Shows that no two of `keys` share a lock, a log, a checkpoint, a delivery or a deletion.
async fn all_apart(store: &Store, keys: &[SessionKey]) -> CaseResult {
    let mut written = Vec::new();
    for (index, key) in keys.iter().enumerate() {
        let lock = store.lock(key, Duration::ZERO).await?;
        let (text, first) = (index.to_string(), "0".parse()?);
        same(&format!("a delivery of {key:?}"), store.find_delivery(key, &first).await?, None)?;
        written.push((key, push(store, key, full_commit(&text)?).await?, text, lock));
    }
    for key in keys {
        let listed = list(store, key.tenant.clone()).await?;
        let listed: BTreeSet<_> = listed.iter().collect();
        let own = keys.iter().filter(|other| other.tenant == key.tenant).map(|key| &key.session);
        same(&format!("the list of {:?}", key.tenant), listed, own.collect())?;
    }
    for (key, record, text, lock) in written {
        same(&format!("the log of {key:?}"), log(store, key).await?, vec![record])?;
        same(
            &format!("the checkpoint of {key:?}"),
            checkpoint_text(store, key).await?,
            Some(text),
        )?;
        delete(store, key).await?;
        lock.release().await;
    }
    Ok(())
}

pub(super) async fn tenants_are_apart(store: Store) -> CaseResult {
    let mut keys = vec![key(None, "s")?];
    for tenant in ["one", "two", "default", "None", "null"] {
        keys.push(key(Some(tenant), "s")?);
    }
    // These collide where a tenant and a session are joined into one string.
    for joint in ["", "/", ":", "\0"] {
        keys.push(key(None, &format!("a{joint}b{joint}c"))?);
        keys.push(key(Some("a"), &format!("b{joint}c"))?);
        keys.push(key(Some(&format!("a{joint}b")), "c")?);
    }
    all_apart(&store, &keys).await
}

pub(super) async fn ids_are_exact_text(store: Store) -> CaseResult {
    let longest = ["a", "b"].map(|last| "x".repeat(ID_BYTES - 1) + last);
    let ids = [AWKWARD.concat(), longest.iter().map(String::as_str).collect()].concat();
    let mut keys = Vec::new();
    for &id in &ids {
        keys.extend([key(None, id)?, key(Some(id), &longest[0])?]);
    }
    all_apart(&store, &keys).await?;

    let key = session("s")?;
    for id in &ids {
        push(&store, &key, Commit { deliveries: vec![id.parse()?], ..commit("text") }).await?;
    }
    for (id, number) in ids.iter().zip(1..) {
        let found = store.find_delivery(&key, &id.parse()?).await?;
        same(&format!("the commit of delivery {id:?}"), found, Some(number))?;
    }
    Ok(())
}

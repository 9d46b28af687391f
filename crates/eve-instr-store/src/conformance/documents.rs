//! Cases for `DocumentStore`, which holds versioned bytes by tenant and name.

use eve_instr_model::{Digest, Timestamp};

use super::{CaseResult, Store, batches::first_append, commit, list, race, same, session};
use crate::{
    CommitKey, Deletion, Document, DocumentKey, DocumentQuery, DocumentStore, ImportItem,
    ImportItems, StoreError, Write,
};

fn documents(store: &Store) -> Result<&dyn DocumentStore, StoreError> {
    store.documents().ok_or(StoreError::Unsupported("documents"))
}

/// Writes the document. Returns `false` on a version conflict.
async fn put(
    store: &Store,
    key: &DocumentKey,
    expected: Option<CommitKey>,
    document: &Document,
) -> CaseResult<bool> {
    match store
        .append(Write::Document { key: key.clone(), expected, document: document.clone() })
        .await
    {
        Err(StoreError::DocumentConflict(name)) if name == key.name => Ok(false),
        outcome => Ok(outcome.map(|()| true)?),
    }
}

fn named(name: &str) -> DocumentKey {
    DocumentKey { tenant: None, name: name.into() }
}

fn document(owner: Option<&str>, content: &str) -> Document {
    Document {
        version: CommitKey::random(),
        owner: owner.map(String::from),
        writers: vec![Digest::of(content), Digest::default()],
        updated: Timestamp(7),
        content: content.into(),
    }
}

pub(super) async fn a_document_is_written_only_over_the_expected_version(
    store: Store,
) -> CaseResult {
    let key = &named("notes");
    let [first, second, third] = ["first", "second", "third"].map(|text| document(None, text));
    let put = async |expected: Option<&Document>, new| {
        put(&store, key, expected.map(|document| document.version), new).await
    };
    same("a write over nothing", put(Some(&second), &first).await?, false)?;
    same("a missing document", documents(&store)?.get(key).await?, None)?;
    for _retry in 0..2 {
        same("the first write", put(None, &first).await?, true)?;
    }
    same("a second first write", put(None, &third).await?, false)?;
    for _retry in 0..2 {
        same("a write over the stored version", put(Some(&first), &second).await?, true)?;
    }
    same("a write over an old version", put(Some(&first), &third).await?, false)?;
    same("the document", documents(&store)?.get(key).await?.as_ref(), Some(&second))?;

    for _retry in 0..2 {
        same("the deletion", store.delete(&[Deletion::Document(key.clone())]).await?, vec![true])?;
    }
    same("a write over a deleted version", put(Some(&second), &third).await?, false)?;
    same("the deleted document", documents(&store)?.get(key).await?, None)
}

pub(super) async fn one_of_racing_document_writers_wins(store: Store) -> CaseResult {
    let mut expected = None;
    for _round in 0..3 {
        let writes = race(|_| {
            let (store, new) = (store.clone(), document(None, "text"));
            async move {
                let won = put(&store, &named("notes"), expected, &new).await?;
                Ok(won.then_some(new.version))
            }
        });
        let winners: Vec<_> = writes.await?.into_iter().flatten().collect();
        expected = documents(&store)?.get(&named("notes")).await?.map(|document| document.version);
        same("the list of winners", winners, Vec::from_iter(expected))?;
    }
    Ok(())
}

pub(super) async fn documents_are_listed_by_tenant(store: Store) -> CaseResult {
    let long: String = (0..2000).map(|number| format!("{:x}", number * 7919)).collect();
    let mut names = ["", "a", "A", "a\0'%", &long];
    names.sort_unstable();
    for name in names {
        put(&store, &named(name), None, &document(Some(name), name)).await?;
    }
    let elsewhere = DocumentKey { tenant: Some("other".parse()?), ..named("a") };
    let foreign = document(Some("u\0"), "of another tenant");
    same("a namesake's write", put(&store, &elsewhere, None, &foreign).await?, true)?;

    let (mut query, mut found) =
        (DocumentQuery { tenant: None, after: None, limit: 2 }, Vec::new());
    loop {
        let page = documents(&store)?.list(&query).await?;
        same("whether a page is within its limit", page.len() <= 2, true)?;
        let Some((last, _)) = page.last() else { break };
        query.after = Some(last.clone());
        for (name, document) in page {
            same("a listed document", document.content.as_slice(), name.as_bytes())?;
            same("its owner", document.owner.as_ref(), Some(&name))?;
            found.push(name);
        }
    }
    found.sort();
    same("the list", found, names.map(String::from).into())?;
    store.delete(&[Deletion::Document(named("a"))]).await?;
    same("the other tenant's document", documents(&store)?.get(&elsewhere).await?, Some(foreign))
}

pub(super) async fn documents_are_imported_with_their_sessions(store: Store) -> CaseResult {
    let [kept, other, new] = ["kept", "other", "new"].map(|text| document(None, text));
    put(&store, &named("taken"), None, &kept).await?;
    let import = async |taken: &Document| -> CaseResult<_> {
        let items = [
            ImportItem::Commits(first_append(session("s")?, [commit("text")])),
            ImportItem::Document(named("new"), new.clone()),
            ImportItem::Document(named("taken"), taken.clone()),
        ];
        Ok(store.append(Write::Import(ImportItems::new(items.map(Ok)))).await)
    };
    let refused =
        matches!(import(&other).await?, Err(StoreError::DocumentConflict(name)) if name == "taken");
    same("whether another version is refused", refused, true)?;
    let left = (list(&store, None).await?, documents(&store)?.get(&named("new")).await?);
    same("what is left", left, (vec![], None))?;
    import(&kept).await??;
    same("the new document", documents(&store)?.get(&named("new")).await?.as_ref(), Some(&new))?;
    same("the old document", documents(&store)?.get(&named("taken")).await?, Some(kept))
}

pub(super) async fn a_store_without_documents_refuses_them(store: Store) -> CaseResult {
    let (key, document) = (named("notes"), document(None, "text"));
    let import = ImportItems::new([Ok(ImportItem::Document(key.clone(), document.clone()))]);
    for write in [Write::Import(import), Write::Document { key, expected: None, document }] {
        let is_refused = matches!(store.append(write).await, Err(StoreError::Unsupported(_)));
        same("whether a document is refused as unsupported", is_refused, true)?;
    }
    Ok(())
}

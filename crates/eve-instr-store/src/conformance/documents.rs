//! Keyed documents.

use eve_instr_model::Timestamp;

use super::{Outcome, Store, race, same};
use crate::{CommitKey, Document, DocumentKey, DocumentQuery};

pub(super) fn named(name: &str) -> DocumentKey {
    DocumentKey { tenant: None, name: name.into() }
}

pub(super) fn document(owner: Option<&str>, content: &str) -> Document {
    Document {
        version: CommitKey::random(),
        owner: owner.map(String::from),
        updated: Timestamp(7),
        content: content.into(),
    }
}

pub(super) async fn a_document_is_written_only_over_the_expected_version(store: Store) -> Outcome {
    let key = &named("notes");
    let [first, second, third] = ["first", "second", "third"].map(|text| document(None, text));
    let put = async |expected: Option<&Document>, new| {
        store.put_document(key, expected.map(|document| document.version), new).await
    };
    same("a write over nothing", put(Some(&second), &first).await?, false)?;
    same("a missing document", store.document(key).await?, None)?;
    for _retry in 0..2 {
        same("the first write", put(None, &first).await?, true)?;
    }
    same("a second first write", put(None, &third).await?, false)?;
    for _retry in 0..2 {
        same("a write over the stored version", put(Some(&first), &second).await?, true)?;
    }
    same("a write over an old version", put(Some(&first), &third).await?, false)?;
    same("the document", store.document(key).await?.as_ref(), Some(&second))?;

    same("the deletion", store.delete_document(key).await?, true)?;
    same("a second deletion", store.delete_document(key).await?, false)?;
    same("a write over a deleted version", put(Some(&second), &third).await?, false)?;
    same("the deleted document", store.document(key).await?, None)
}

pub(super) async fn one_of_racing_document_writers_wins(store: Store) -> Outcome {
    let mut expected = None;
    for _round in 0..3 {
        let writes = race(|_| {
            let (store, new) = (store.clone(), document(None, "text"));
            async move {
                let won = store.put_document(&named("notes"), expected, &new).await?;
                Ok(won.then_some(new.version))
            }
        });
        let winners: Vec<_> = writes.await?.into_iter().flatten().collect();
        expected = store.document(&named("notes")).await?.map(|document| document.version);
        same("the list of winners", winners, Vec::from_iter(expected))?;
    }
    Ok(())
}

pub(super) async fn documents_are_listed_by_tenant(store: Store) -> Outcome {
    let long: String = (0..2000).map(|number| format!("{:x}", number * 7919)).collect();
    let mut names = ["", "a", "A", "a\0'%", &long];
    names.sort_unstable();
    for name in names {
        store.put_document(&named(name), None, &document(Some(name), name)).await?;
    }
    let elsewhere = DocumentKey { tenant: Some("other".parse()?), ..named("a") };
    let foreign = document(Some("u\0"), "of another tenant");
    same("a namesake's write", store.put_document(&elsewhere, None, &foreign).await?, true)?;

    let (mut query, mut found) =
        (DocumentQuery { tenant: None, after: None, limit: 2 }, Vec::new());
    loop {
        let page = store.list_documents(&query).await?;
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
    store.delete_document(&named("a")).await?;
    same("the other tenant's document", store.document(&elsewhere).await?, Some(foreign))
}

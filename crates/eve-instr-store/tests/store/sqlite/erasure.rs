//! A deleted session leaves no trace in any file.

use std::{collections::BTreeSet, process::Command};

use eve_instr_store::{Append, Commit, HistoryStore, SessionKey};

use super::Scratch;
use crate::{
    processes::Worker,
    support::{commit, delete, key, push, texts},
};

fn mark(session: usize) -> String {
    format!("<mark{session:03}>")
}

/// The sessions of which any file holds a mark. Another process reads them, since closing them in
/// this one would drop SQLite's locks.
fn traces(scratch: &Scratch) -> BTreeSet<usize> {
    let output = Command::new("cat").args(scratch.names()).current_dir(&scratch.folder).output();
    let text = String::from_utf8_lossy(&output.unwrap().stdout).into_owned();
    text.split("<mark").filter_map(|rest| rest.get(..4)?.strip_suffix('>')?.parse().ok()).collect()
}

/// Interleaved sessions of mixed sizes make SQLite split, share and reuse its pages.
#[tokio::test]
async fn no_text_or_id_outlasts_a_delete() {
    let scratch = Scratch::new();
    let store = scratch.open();
    let mut bystander = Worker::start(&scratch.path);
    assert_eq!(bystander.ask("turns bystander 1"), "ok");

    let mut random = fastrand::Rng::with_seed(7);
    let key_of = |id| SessionKey { tenant: Some(mark(id).parse().unwrap()), ..key(&mark(id)) };
    let mut live: Vec<(usize, Vec<String>)> = Vec::new();
    for round in 0..2 {
        live.extend((0..20).map(|index| (round * 20 + index, vec![])));
        for step in 0..1500 {
            let (id, written) = random.choice(&mut live).unwrap();
            let longest = random.choice([8, 8, 30, 100, 150, 900]).unwrap();
            let text = mark(*id).repeat(random.usize(1..longest));
            let commit = Commit {
                deliveries: vec![format!("{}{step}", mark(*id)).parse().unwrap()],
                checkpoint: (step % 20 == 0).then(|| text.clone().into()),
                ..commit(&text)
            };
            let revision = store.revision(&key_of(*id)).await.unwrap();
            store.append(Append::new(&key_of(*id), revision, commit).into()).await.unwrap();
            written.push(text);
        }
        while live.len() > 3 {
            let (id, _) = live.swap_remove(random.usize(..live.len()));
            delete(&store, &key_of(id)).await.unwrap();
            assert_eq!(traces(&scratch), live.iter().map(|(id, _)| *id).collect());
        }
    }
    for (id, written) in live {
        assert_eq!(texts(&store, &key_of(id)).await, written);
    }
    assert_eq!(bystander.ask("turns bystander 1"), "ok");
}

#[tokio::test]
async fn the_space_of_deleted_sessions_is_used_again() {
    let scratch = Scratch::new();
    let store = scratch.open();
    let mut sizes = BTreeSet::new();
    for name in ["one", "two", "three"] {
        for _ in 0..50 {
            push(&store, &key(name), &"x".repeat(1000)).await.unwrap();
        }
        delete(&store, &key(name)).await.unwrap();
        sizes.insert(scratch.size());
    }
    assert_eq!(sizes.len(), 1, "{sizes:?}");
}

#[tokio::test]
async fn a_delete_finishes_while_another_process_writes() {
    let scratch = Scratch::new();
    let store = scratch.open();
    let mut writer = Worker::start(&scratch.path);
    assert_eq!(writer.ask("turns other 1"), "ok");
    writer.tell("turns other 1000000000");
    for _ in 0..10 {
        push(&store, &key("s"), &mark(1).repeat(5000)).await.unwrap();
        delete(&store, &key("s")).await.unwrap();
        assert_eq!(traces(&scratch), BTreeSet::new());
    }
}

#[tokio::test(start_paused = true)]
async fn a_delete_that_a_reader_holds_up_says_so_and_lets_others_write() {
    let scratch = Scratch::new();
    let (store, gone) = (scratch.open(), key("s"));
    push(&store, &gone, &mark(1)).await.unwrap();
    let reader = rusqlite::Connection::open(&scratch.path).unwrap();
    reader.execute_batch("BEGIN; SELECT count(*) FROM commits").unwrap();

    let mut deleting = std::pin::pin!(delete(&store, &gone));
    let writing = async {
        tokio::time::sleep(std::time::Duration::from_secs(1)).await;
        push(&store, &key("other"), "text").await.unwrap();
    };
    tokio::select! {
        early = &mut deleting => panic!("{early:?}"),
        () = writing => {}
    }
    assert!(matches!(deleting.await, Err(eve_instr_store::StoreError::NotErased(_))));
    assert!(texts(&store, &gone).await.is_empty());

    reader.execute_batch("COMMIT").unwrap();
    delete(&store, &gone).await.unwrap();
    assert_eq!(traces(&scratch), BTreeSet::new());
}

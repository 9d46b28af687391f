//! From format 1 to the latest, whoever is killed or comes at the same time.

use std::time::Instant;

use crate::{
    processes::{self, Worker},
    support::{key, list, texts},
};

/// Enough for the migration to take a while.
pub(crate) const SESSIONS: usize = 5000;

/// `make_old` gives the place of a new store in format 1, whose sessions are named from 1 to
/// [`SESSIONS`], were written in that order, and have one commit each, `old`.
pub(crate) async fn survives_kills_and_company(mut make_old: impl FnMut() -> String) {
    let (raced, started) = (make_old(), Instant::now());
    processes::all_at_once(&raced, 4, |index| format!("push new{index} text"));
    let longest = started.elapsed();
    assert_whole(&raced, 4).await;

    let killed = make_old();
    for step in 0..24 {
        let mut worker = Worker::start(&killed);
        worker.tell("try 1");
        std::thread::sleep(longest * step * step / (24 * 24));
    }
    assert_whole(&killed, 0).await;
}

async fn assert_whole(place: &str, added: usize) {
    let store = processes::open(place).await.unwrap();
    let listed = list(&*store).await;
    let names: Vec<_> =
        listed.iter().skip(added).map(|listed| listed.session.to_string()).collect();
    assert!(names == Vec::from_iter((1..=SESSIONS).rev().map(|number| number.to_string())));
    assert!(listed.iter().all(|listed| listed.revision.number == 1 && listed.entry.is_none()));
    assert_eq!(texts(&*store, &key("17")).await, ["old"]);
}

mod erasure;
mod files;
mod sharing;

use std::{collections::BTreeMap, fs};

use eve_instr_store::SqliteStore;
use tempfile::TempDir;

/// A folder of its own, and the path in it of a store that does not exist yet.
struct Scratch {
    folder: TempDir,
    path: String,
}

impl Scratch {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { path: folder.path().join("s.db").to_str().unwrap().to_owned(), folder }
    }

    fn open(&self) -> SqliteStore {
        SqliteStore::open(&self.path).unwrap()
    }

    fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.folder).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    fn contents(&self) -> BTreeMap<String, Vec<u8>> {
        let read = |name: String| (name.clone(), fs::read(self.folder.path().join(name)).unwrap());
        self.names().into_iter().map(read).collect()
    }

    fn size(&self) -> u64 {
        let size = |name| fs::metadata(self.folder.path().join(name)).unwrap().len();
        self.names().into_iter().map(size).sum()
    }
}

#[cfg(feature = "conformance")]
#[tokio::test(flavor = "multi_thread")]
async fn conforms() {
    let mut folders = Vec::new();
    eve_instr_store::conformance::run_all(async || folders.push_mut(Scratch::new()).open())
        .await
        .unwrap();
}

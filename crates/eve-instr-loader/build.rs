//! Fingerprints the code that builds agents, so that no build cached by other code is ever reused.

use std::{
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    io,
    path::Path,
};

/// The other crates lie beside this one in a checkout or a vendor folder. Those from a registry
/// cannot change without this crate's version, which the cache's key has too.
const SOURCES: [&str; 6] = [
    "src",
    "../eve-instr-model/src",
    "../eve-instr-node-apis/src",
    "../eve-instr-providers/src",
    "../eve-instr-schema/src",
    "../eve-instr-script/src",
];

fn main() -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    for folder in SOURCES.map(Path::new).into_iter().filter(|folder| folder.is_dir()) {
        hash_folder(folder, &mut hasher)?;
        println!("cargo::rerun-if-changed={}", folder.display());
    }
    println!("cargo::rustc-env=SOURCE_FINGERPRINT={:016x}", hasher.finish());
    Ok(())
}

fn hash_folder(folder: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    let mut paths: Vec<_> =
        fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<_>>()?;
    paths.sort();
    for path in paths {
        if path.is_dir() {
            hash_folder(&path, hasher)?;
        } else if path.is_file() {
            fs::read(path)?.hash(hasher);
        }
    }
    Ok(())
}

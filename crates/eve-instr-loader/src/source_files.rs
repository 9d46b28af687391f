//! Lists a project's source files, so that a diff of two builds can name every edited file.
//!
//! The list covers the files that a build read, the other files in the agent folder, and their imports. It
//! holds digests and no text, since a file that is not shipped may hold a secret.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use eve_instr_model::Digest;
use eve_instr_script::module;
use serde_json::Value;

use crate::{
    decode_text,
    discovery::{DEFINITION_FOLDERS, OTHER_PARTS, is_clutter, is_companion},
    inputs::{self, BuildInput},
    project::Project,
    scripts,
};

/// A digest of each source file. `project` must have recorded the inputs of a build.
pub(crate) fn list(project: &Project) -> BTreeMap<String, Digest> {
    let (mut files, mut folders) = (read_files(project), BTreeSet::new());
    let listings = project.inputs.all().into_iter().filter_map(|input| match input {
        BuildInput::Listing(folder) => Some(folder),
        _ => None,
    });
    let listings: Vec<_> = listings.collect();

    let mut unread = BTreeSet::new();
    for entry in entries(&project.agent) {
        // If the agent folder is the project root, it has unrelated files too, so walk only known names.
        let name = entry.file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
        if project.agent != project.root
            || [&DEFINITION_FOLDERS[..], &["lib"], &OTHER_PARTS].concat().contains(&&*name)
        {
            walk(&entry, &mut unread, &mut folders);
        }
    }
    unread.retain(|file| !files.contains(file));
    while !unread.is_empty() {
        let modules: Vec<_> = unread.iter().filter(|file| is_module(file)).cloned().collect();
        files.append(&mut unread);
        files.extend(scripts::imported_files(project, &modules));
        files.extend(read_files(project));
        // eve finds an extension's tools and instructions by its folders, and not through imports.
        for folder in files.iter().flat_map(|file| extension_folders(project, file)) {
            walk(&folder, &mut unread, &mut folders);
        }
    }

    files.retain(|file| file.is_file() && is_source(project, file));
    let mut digests: BTreeMap<_, _> =
        files.iter().map(|file| (project.name_of(file), digest(project, file))).collect();
    // A module that has listed a folder depends on the names in that folder.
    for folder in listings {
        let is_walked = fs::canonicalize(&folder).is_ok_and(|real| folders.contains(&real));
        if !is_walked && !project.agent.starts_with(&folder) && is_source(project, &folder) {
            let names: Vec<_> = entries(&folder).iter().map(|path| project.name_of(path)).collect();
            digests.insert(project.name_of(&folder) + "/", Digest::of(names.join("\n")));
        }
    }
    digests
}

fn read_files(project: &Project) -> BTreeSet<PathBuf> {
    let file = |input| if let BuildInput::Content(file) = input { Some(file) } else { None };
    project.inputs.all().into_iter().filter_map(file).collect()
}

/// Adds the files at and under `path`. `folders` holds the canonical paths visited, to stop symlink loops.
fn walk(path: &Path, files: &mut BTreeSet<PathBuf>, folders: &mut BTreeSet<PathBuf>) {
    if !path.is_dir() {
        files.insert(path.into());
    } else if fs::canonicalize(path).is_ok_and(|real| folders.insert(real)) {
        entries(path).iter().for_each(|entry| walk(entry, files, folders));
    }
}

/// The sorted entries of `folder`, without hidden files, editors' leftovers, tests and packages.
fn entries(folder: &Path) -> Vec<PathBuf> {
    let is_kept = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        !(is_clutter(&name) || is_companion(&name))
    };
    let entries = inputs::entries(folder).unwrap_or_default();
    entries.into_iter().map(|(path, _)| path).filter(is_kept).collect()
}

fn is_module(file: &Path) -> bool {
    let extension = file.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    module::EXTENSIONS.contains(&&*extension)
}

/// The folders of an extension, if `file` is the `package.json` of one.
fn extension_folders(project: &Project, file: &Path) -> Vec<PathBuf> {
    if !file.ends_with("package.json") {
        return Vec::new();
    }
    let text = project.read_text(file).unwrap_or_default();
    let package = serde_json::from_str::<Value>(&text).unwrap_or_default();
    let folder = |key: &str| {
        dunce::canonicalize(file.with_file_name(package["eve"]["extension"][key].as_str()?)).ok()
    };
    ["source", "dist"].into_iter().filter_map(folder).filter(|path| path.is_dir()).collect()
}

/// Whether `path` is a source file. `.env` files and system files such as `/etc/hostname` are not.
fn is_source(project: &Project, path: &Path) -> bool {
    let is_env = path
        .file_name()
        .is_some_and(|name| name == ".env" || name.to_string_lossy().starts_with(".env."));
    let top_folder = project.root.ancestors().filter(|it| it.parent().is_some()).last();
    !is_env && top_folder.is_none_or(|top| path.starts_with(top))
}

/// A file's digest. For text it ignores line endings and encoding, which can differ between checkouts.
fn digest(project: &Project, file: &Path) -> Digest {
    match project.inputs.read(file).ok().and_then(|bytes| decode_text(&bytes).ok()) {
        Some(text) => Digest::of(text),
        None => project.inputs.state_of(&BuildInput::Content(file.into())).digest,
    }
}

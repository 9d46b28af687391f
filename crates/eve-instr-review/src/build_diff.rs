//! What differs between two builds of a folder.

use std::collections::{BTreeMap, BTreeSet};

use eve_instr_loader::{
    Build, LoadError,
    manifest::{Entry, Manifest, Module, ProjectInfo, SkillBody, file_of, path_in_packages},
};
use eve_instr_model::{Digest, Hasher};
use eve_instr_runtime::{Change, ChangeKind, Diff};

type FileDigests = BTreeMap<String, Digest>;

/// Compares two builds: [`Diff::between`] their agents, plus the changed modules and files. No code runs.
///
/// Files are compared only if both builds are from [`Loader::build`](eve_instr_loader::Loader::build),
/// or are manifests of such builds. Otherwise [`Diff::files_unknown`] is set.
pub fn diff_builds(old: &Build, new: &Build) -> Result<Diff, LoadError> {
    let mut diff = Diff::between(&old.agent()?, &new.agent()?);
    let (old, new) = (old.manifest(), new.manifest());
    diff.changes.splice(..0, Change::among(ChangeKind::Setting, settings(old), settings(new)));
    let project = &new.project;
    let skills: Vec<_> = old.skills.iter().chain(&new.skills).collect();
    let mut code = Change::among(ChangeKind::Code, own_code(old), own_code(new));
    if let (Some(old), Some(new)) = (&old.project.files, &new.project.files) {
        // Ignore modules whose source is unchanged, even if they are now compiled or shipped differently.
        code.retain(|it| {
            !old.contains_key(&it.source) || old.get(&it.source) != new.get(&it.source)
        });
        diff.changes.extend(code);
        let mut files = edited_files(old, new);
        files.retain(|file| {
            !diff.changes.iter().any(|it| is_about(it, &file.source, project, &skills))
        });
        diff.changes.extend(files);
    } else {
        diff.changes.extend(code);
        diff.changes.extend(Change::among(
            ChangeKind::Code,
            shipped_packages(old),
            shipped_packages(new),
        ));
        diff.files_unknown = true;
    }

    let has_memo =
        |code: &str| code.split(|it: char| !it.is_alphanumeric()).any(|word| word == "memo");
    // Code that never says `memo` saves none. A skill's handlers are memos without the word.
    let has_dynamic_skill =
        old.skills.iter().any(|it| matches!(it.body, SkillBody::Dynamic { .. }));
    // A manifest for Node holds no code of packages.
    let may_save = |module: &Module| module.format.is_left_to_node() || has_memo(&module.code);
    if !has_dynamic_skill && !old.modules.values().any(|module| may_save(module)) {
        diff.dropped_memos.clear();
    }
    Ok(diff)
}

/// The settings that a manifest has and an agent does not.
fn settings(manifest: &Manifest) -> Vec<(String, String)> {
    let project = &manifest.project;
    let mut settings = vec![("engine".to_owned(), manifest.engine.to_string())];
    settings.extend(project.subagent.clone().map(|name| ("subagent".into(), name)));
    settings.extend(project.omits_default_tools.then(|| ("defaultTools".into(), "false".into())));
    settings
}

fn own_code(manifest: &Manifest) -> Vec<(String, String)> {
    let own = manifest.modules.iter().filter(|(id, _)| in_package(id).is_none());
    own.map(|(id, module)| (file_of(id).to_owned(), module.readable_code())).collect()
}

/// For each package, a digest of its code in the manifest.
fn shipped_packages(manifest: &Manifest) -> Vec<(String, String)> {
    let modules = manifest.modules.iter();
    let code = modules.filter_map(|(id, module)| Some((in_package(id)?.0, &module.code)));
    package_digests(code).map(|(name, code)| (name, format!("digest {code:.12}"))).collect()
}

/// For each package, one digest of all the contents that are listed under its name.
fn package_digests(
    contents: impl Iterator<Item = (String, impl AsRef<[u8]>)>,
) -> impl Iterator<Item = (String, Digest)> {
    let mut packages = BTreeMap::<_, Hasher>::new();
    for (package, content) in contents {
        packages.entry(package).or_default().field(content);
    }
    packages.into_iter().map(|(name, contents)| (name, contents.finish()))
}

/// The changed project files and packages. A package is compared only on the files that both builds read,
/// since the project's own imports decide which of its files are read.
fn edited_files(old: &FileDigests, new: &FileDigests) -> Vec<Change> {
    let [old_own, new_own] = [old, new].map(|files| {
        let own = files.iter().filter(|(path, _)| in_package(path).is_none());
        own.map(|(path, digest)| (path.clone(), digest.to_string())).collect()
    });
    let mut changes = Change::among(ChangeKind::File, old_own, new_own);

    // A path may hold the package's version, and several versions may be installed.
    let [old, new] = [old, new].map(|files| {
        let mut versions = BTreeMap::<_, BTreeSet<_>>::new();
        for (path, digest) in files {
            if let Some(file) = in_package(path) {
                versions.entry(file).or_default().insert(digest.to_string());
            }
        }
        versions
    });
    let [old_packages, new_packages] = [(&old, &new), (&new, &old)].map(|(files, other)| {
        let common = files.iter().filter(|(file, _)| other.contains_key(file));
        let versions = common.flat_map(|((package, _), digests)| {
            digests.iter().map(move |it| (package.clone(), it))
        });
        package_digests(versions).map(|(name, files)| (name, files.to_string())).collect()
    });
    changes.extend(Change::among(ChangeKind::File, old_packages, new_packages));
    changes
}

/// If `path` is in an installed package, returns the label `package NAME` and the path from `node_modules/`.
fn in_package(path: &str) -> Option<(String, &str)> {
    let inner = path_in_packages(path)?;
    let name: Vec<_> = inner.split('/').take(if inner.starts_with('@') { 2 } else { 1 }).collect();
    Some((format!("package {}", name.join("/")), inner))
}

/// Whether `change` already shows the edit to the file at `path`.
fn is_about(
    change: &Change,
    path: &str,
    project: &ProjectInfo,
    skills: &[&Entry<SkillBody>],
) -> bool {
    let source = change.bare_source();
    let in_agent = project.path_in_built_agent(path);
    let is_at = |name: &str| in_agent == Some(name);
    match change.kind {
        ChangeKind::Code => path == source,
        ChangeKind::System | ChangeKind::Seed | ChangeKind::User => is_at(source),
        // The source is a supporting file's path from `skills/`, or a skill's name.
        ChangeKind::Skill => {
            let is_named =
                |body: &SkillBody| matches!(body, SkillBody::Static(it) if it.name == source);
            is_at(&format!("skills/{source}"))
                || skills.iter().any(|it| is_named(&it.body) && is_at(it.source.as_str()))
        }
        _ => false,
    }
}

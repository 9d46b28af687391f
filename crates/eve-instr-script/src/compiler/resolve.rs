//! Resolves import specifiers by the rules of Node and TypeScript.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use eve_instr_node_apis::BuildInput;
use oxc_resolver::{
    FileMetadata, FileSystem, ResolveError, ResolveOptions, ResolverGeneric, TsconfigDiscovery,
};

use crate::{
    module::{EngineKind, Target, file_of},
    modules::{ImportKind, by_name},
    paths::relative_path,
    project::ProjectFiles,
};

pub(super) struct Resolver {
    root: PathBuf,
    engine: EngineKind,
    /// Indexed by [`ImportKind`]. Each pair has a resolver with the project's tsconfig, and one without.
    resolvers: [[ResolverGeneric<TrackedFileSystem>; 2]; 2],
    /// The name of each stand-in, with the file that it replaces if there is one.
    stand_ins: Vec<(String, Option<PathBuf>)>,
}

impl Resolver {
    pub(super) fn new(
        files: &Arc<dyn ProjectFiles>,
        stand_ins: Vec<(String, PathBuf)>,
        engine: EngineKind,
    ) -> Self {
        let (root, files) = (files.root().into(), TrackedFileSystem(Some(files.clone())));
        let stand_ins =
            stand_ins.into_iter().map(|(name, file)| (name, files.canonicalize(&file).ok()));
        let stand_ins = stand_ins.collect();
        let base = ResolverGeneric::new_with_file_system(files, ResolveOptions::default());
        let resolvers = ["import", "require"].map(|condition| {
            [Some(TsconfigDiscovery::Auto), None]
                .map(|tsconfig| base.clone_with_options(options(condition, tsconfig)))
        });
        Self { root, engine, resolvers, stand_ins }
    }

    pub(super) fn resolve(&self, importer: &Path, specifier: &str, via: ImportKind) -> Target {
        let stand_ins = self.stand_ins.iter().map(|(name, _)| name);
        if let Some(target) = by_name(specifier, stand_ins, self.engine) {
            return target;
        }
        let request = file_of(specifier);
        let suffix = &specifier[request.len()..];
        // A tsconfig that extends a package that is not installed must not stop every import.
        let [with_tsconfig, without] = &self.resolvers[via as usize];
        let found = with_tsconfig
            .resolve_file(importer, request)
            .or_else(|error| without.resolve_file(importer, request).map_err(|_| error));
        match found {
            Ok(found) => {
                let replaced = |file: &Option<PathBuf>| file.as_deref() == Some(found.path());
                match self.stand_ins.iter().find(|(_, file)| replaced(file) && suffix.is_empty()) {
                    Some((name, _)) => Target::StandIn(name.clone()),
                    None => Target::Module(relative_path(&self.root, found.path()) + suffix),
                }
            }
            Err(error) => Target::Broken(self.explain(specifier, &error)),
        }
    }

    /// Resolves symlinks in `path`. Also returns whether the file is in a package of `"type": "module"`.
    pub(super) fn locate(&self, path: &Path) -> Option<(PathBuf, bool)> {
        let [_, plain] = &self.resolvers[ImportKind::Import as usize];
        let escaped = path.to_str()?.replace('#', "\0#");
        let found = plain.resolve(path.parent()?, &escaped).ok()?;
        let in_esm_package = found
            .package_json()
            .is_some_and(|package| package.r#type() == Some(oxc_resolver::PackageType::Module));
        Some((found.into_path_buf(), in_esm_package))
    }

    /// Describes `error`. Manifests store the message, so absolute paths in it are made relative.
    fn explain(&self, specifier: &str, error: &ResolveError) -> String {
        let is_path = specifier.starts_with(['.', '/', '#', '~']) || specifier.starts_with("@/");
        let detail = match error {
            ResolveError::NotFound(_) | ResolveError::ExtensionAlias(..) if is_path => {
                "check the path, and its letter case".into()
            }
            ResolveError::NotFound(_) => "install the package, as with `npm install`".into(),
            other => self.root.ancestors().filter(|at| at.parent().is_some()).fold(
                other.to_string(),
                |text, folder| {
                    let relative = relative_path(&self.root, folder);
                    text.replace(
                        &*folder.to_string_lossy(),
                        if relative.is_empty() { "." } else { &relative },
                    )
                },
            ),
        };
        format!("cannot find `{specifier}`; {detail}")
    }
}

fn options(condition: &str, tsconfig: Option<TsconfigDiscovery>) -> ResolveOptions {
    let list = |items: &[&str]| items.iter().map(ToString::to_string).collect::<Vec<_>>();
    let alias = |extension: &str, meanings| (extension.into(), list(meanings));
    ResolveOptions {
        tsconfig,
        condition_names: list(&["node", condition]),
        extensions: crate::module::EXTENSIONS
            .iter()
            .chain(&["json"])
            .map(|it| format!(".{it}"))
            .collect(),
        extension_alias: vec![
            alias(".js", &[".js", ".ts", ".tsx"]),
            alias(".mjs", &[".mjs", ".mts"]),
            alias(".cjs", &[".cjs", ".cts"]),
        ],
        main_fields: list(&["main", "module"]),
        node_path: false,
        ..ResolveOptions::default()
    }
}

/// Records each path that resolution checks as an input of the build, including missing paths.
#[derive(Clone)]
struct TrackedFileSystem(Option<Arc<dyn ProjectFiles>>);

impl TrackedFileSystem {
    fn probing(&self, path: &Path) {
        if let Some(files) = &self.0 {
            files.track(BuildInput::Kind(path.into()));
        }
    }
}

impl FileSystem for TrackedFileSystem {
    fn new() -> Self {
        Self(None)
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        self.read_to_string(path).map(String::into_bytes)
    }

    fn read_to_string(&self, path: &Path) -> io::Result<String> {
        self.0.as_ref().ok_or(io::ErrorKind::NotFound)?.read_configuration(path)
    }

    fn metadata(&self, path: &Path) -> io::Result<FileMetadata> {
        self.probing(path);
        fs::metadata(path).map(Into::into)
    }

    fn symlink_metadata(&self, path: &Path) -> io::Result<FileMetadata> {
        self.probing(path);
        fs::symlink_metadata(path).map(Into::into)
    }

    fn read_link(&self, path: &Path) -> Result<PathBuf, ResolveError> {
        self.probing(path);
        Ok(fs::read_link(path)?)
    }

    fn canonicalize(&self, path: &Path) -> io::Result<PathBuf> {
        path.ancestors().for_each(|step| self.probing(step));
        dunce::canonicalize(path)
    }
}

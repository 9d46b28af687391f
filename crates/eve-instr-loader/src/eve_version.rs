//! Which version of eve a project has installed or depends on.

use eve_instr_model::{EveRule, EveRules};
use semver::{Version, VersionReq};
use serde_json::Value;
use yaml_rust2::YamlLoader;

use crate::project::Project;

/// A range of eve versions that have the same rules and accept the same API forms.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum EveGeneration {
    /// Before 0.84.0. Accepts `defineDynamic({ events })` and the `markdown` field.
    Early,
    /// From 0.84.0, which retired `events` and `markdown`, to just before 1.0.0.
    V84,
    /// 1.0.0 and later.
    V1,
}

impl EveGeneration {
    /// The major and minor version at which each generation starts, in order. Before the first, the npm
    /// package `eve` was an unrelated library, which some packages still depend on.
    const STARTS: [((u64, u64), Self); 3] =
        [((0, 6), Self::Early), ((0, 84), Self::V84), ((1, 0), Self::V1)];

    /// `None` for a version of the unrelated package.
    fn of(version: &Version) -> Option<Self> {
        let reached = |(start, _): &(_, Self)| *start <= (version.major, version.minor);
        Self::STARTS.into_iter().rfind(reached).map(|(_, generation)| generation)
    }

    pub(crate) fn rules(self) -> EveRules {
        match self {
            Self::Early => EveRules::NONE.with(EveRule::MarkdownField),
            Self::V84 => EveRules::NONE,
            Self::V1 => EveRules::EVE_1,
        }
    }
}

/// The version of eve whose behaviour a project follows.
#[derive(Debug, Clone)]
pub(crate) struct EveVersion {
    /// The version or the range, as it was written.
    pub(crate) text: String,
    pub(crate) generation: EveGeneration,
}

impl EveVersion {
    /// The installed version of eve, or else the range in `dependency`, from `package.json`.
    pub(crate) fn find(project: &Project, dependency: Option<&str>) -> Option<Self> {
        installed(project).or_else(|| {
            let dependency = dependency?.trim();
            if let Some(catalog) = dependency.strip_prefix("catalog:") {
                return Self::parse(&in_catalog(project, catalog)?);
            }
            Self::parse(dependency.trim_start_matches("workspace:").trim_start_matches("npm:eve@"))
        })
    }

    /// Parses an npm version or range. Returns `None` if it is invalid or spans several generations.
    pub(crate) fn parse(range: &str) -> Option<Self> {
        let mut generations = Vec::new();
        for alternative in range.split("||") {
            let wanted = requirement(alternative)?;
            let allowed = samples(&wanted).filter(|version| wanted.matches(version));
            generations.extend(allowed.filter_map(|version| EveGeneration::of(&version)));
        }
        let generation = *generations.first()?;
        let is_certain = generations.iter().all(|other| *other == generation);
        is_certain.then(|| Self { text: range.trim().into(), generation })
    }
}

/// The version of eve that Node would import.
pub(crate) fn installed(project: &Project) -> Option<EveVersion> {
    let package: Value =
        serde_json::from_str(&nearest(project, "node_modules/eve/package.json")?).ok()?;
    let version = Version::parse(package["version"].as_str()?).ok()?;
    Some(EveVersion { text: version.to_string(), generation: EveGeneration::of(&version)? })
}

/// The range that a catalog of the project's pnpm workspace gives for eve.
fn in_catalog(project: &Project, name: &str) -> Option<String> {
    let workspace =
        YamlLoader::load_from_str(&nearest(project, "pnpm-workspace.yaml")?).ok()?.pop()?;
    let name = if name.is_empty() { "default" } else { name };
    let default = workspace["catalog"]["eve"].as_str().filter(|_| name == "default");
    default.or(workspace["catalogs"][name]["eve"].as_str()).map(Into::into)
}

/// Reads `file` from the project root or the nearest ancestor that has it. Each path that is tried becomes a
/// build input, so creating the file there later invalidates the cache.
fn nearest(project: &Project, file: &str) -> Option<String> {
    let mut places = project.root.ancestors().map(|folder| folder.join(file));
    places.find_map(|path| project.read_text(&path).ok())
}

/// Converts an npm range with no `||` to Cargo's syntax, which puts commas between bounds, has no hyphen
/// ranges, and reads a bare version as a caret range.
fn requirement(range: &str) -> Option<VersionReq> {
    let range = match range.split_once(" - ") {
        Some((from, to)) => format!(">={from} <={to}"),
        None => range.into(),
    };
    let (mut bounds, mut operator) = (Vec::new(), "");
    for word in range.split_whitespace() {
        let version = word.trim_start_matches(['<', '>', '=', '^', '~']);
        if version.len() < word.len() {
            operator = &word[..word.len() - version.len()];
        }
        if !version.is_empty() {
            let given = std::mem::take(&mut operator);
            let operator = if given.is_empty() { "=" } else { given };
            bounds.push(format!("{operator}{}", version.trim_start_matches('v')));
        }
    }
    VersionReq::parse(&bounds.join(", ")).ok()
}

/// Sample versions that hit every generation that `wanted` allows: each generation's first version, and each
/// bound of `wanted` with its next patch, minor and major version.
fn samples(wanted: &VersionReq) -> impl Iterator<Item = Version> {
    let starts = EveGeneration::STARTS.map(|((major, minor), _)| Version::new(major, minor, 0));
    starts.into_iter().chain(wanted.comparators.iter().flat_map(|bound| {
        let (major, minor, patch) =
            (bound.major, bound.minor.unwrap_or(0), bound.patch.unwrap_or(0));
        [
            Version { pre: bound.pre.clone(), ..Version::new(major, minor, patch) },
            Version::new(major, minor, patch.saturating_add(1)),
            Version::new(major, minor.saturating_add(1), 0),
            Version::new(major.saturating_add(1), 0, 0),
        ]
    }))
}

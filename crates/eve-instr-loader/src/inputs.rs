//! Everything that a build has read, and the check that none of it has changed since.
//!
//! Each input is recorded before it is read, so an edit during a build makes that build stale.

use std::{
    collections::{BTreeMap, HashMap},
    ffi::OsString,
    fs::{self, File, FileType},
    io::{self, Read},
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use eve_instr_model::{Digest, Hasher};
pub(crate) use eve_instr_script::BuildInput;
use eve_instr_script::{READ_BYTES, read_at_most};
use parking_lot::Mutex;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{limits::FILE_BYTES, state_folder::STATE_FOLDER};

/// File times are coarse, so two edits within this window may leave the same metadata. File systems with
/// sub-second times tick at least every 10 ms.
const RACY_WINDOW: Duration = Duration::from_millis(50);
const RACY_WINDOW_OF_WHOLE_SECONDS: Duration = Duration::from_secs(2);

/// The variables from `Loader::environment`. `None` means the process's environment.
pub(crate) type CustomEnv = Option<Arc<BTreeMap<String, String>>>;

pub(crate) fn variable(given: &CustomEnv, name: &str) -> Option<OsString> {
    given.as_ref().map_or_else(|| std::env::var_os(name), |given| given.get(name).map(Into::into))
}

pub(crate) fn all_variables(given: &CustomEnv) -> BTreeMap<OsString, OsString> {
    let Some(given) = given else { return std::env::vars_os().collect() };
    given.iter().map(|(name, value)| (name.into(), value.into())).collect()
}

/// The file or folder whose metadata must change if `input` does.
fn watched_path(input: &BuildInput) -> Option<&Path> {
    match input {
        BuildInput::Content(path) | BuildInput::Listing(path) | BuildInput::Mode(path) => {
            Some(path)
        }
        BuildInput::Kind(path) => path.file_name().and(path.parent()),
        BuildInput::Variable(_) | BuildInput::VariableNames => None,
    }
}

/// The state of an input when a build read it.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct InputState {
    pub(crate) digest: Digest,
    /// A digest of the watched path's metadata. While it matches, `digest` is trusted without a read.
    stamp: Option<Digest>,
}

/// The inputs of one build. The values of `variables` may be secrets, and are not serialized.
#[derive(Default)]
pub(crate) struct BuildInputs {
    states: Mutex<BTreeMap<BuildInput, InputState>>,
    pub(crate) variables: CustomEnv,
}

impl Serialize for BuildInputs {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.states.lock().iter())
    }
}

impl<'de> Deserialize<'de> for BuildInputs {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let states = Vec::<(BuildInput, InputState)>::deserialize(deserializer)?;
        Ok(Self { states: Mutex::new(states.into_iter().collect()), variables: None })
    }
}

impl BuildInputs {
    pub(crate) fn new(variables: CustomEnv) -> Self {
        Self { states: Mutex::default(), variables }
    }

    /// A copy of the inputs so far, which later reads do not change.
    pub(crate) fn snapshot(&self) -> Self {
        Self { states: Mutex::new(self.states.lock().clone()), variables: self.variables.clone() }
    }

    pub(crate) fn all(&self) -> Vec<BuildInput> {
        self.states.lock().keys().cloned().collect()
    }

    #[cfg(feature = "typescript")]
    pub(crate) fn is_empty(&self) -> bool {
        self.states.lock().is_empty()
    }

    /// Records the present state of `input`, which the caller is about to read.
    pub(crate) fn note(&self, input: BuildInput) {
        self.states.lock().entry(input).or_insert_with_key(|input| self.state_of(input));
    }

    /// Reads a regular file of at most [`FILE_BYTES`].
    pub(crate) fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        self.note(BuildInput::Content(path.into()));
        read_at_most(open_regular(path)?, FILE_BYTES)
    }

    /// Lists a folder, in byte order.
    pub(crate) fn list(&self, path: &Path) -> io::Result<Vec<(PathBuf, FileType)>> {
        self.note(BuildInput::Listing(path.into()));
        entries(path)
    }

    /// Whether every input still has its recorded digest.
    pub(crate) fn are_unchanged(&self) -> bool {
        let (mut states, mut stamps) = (self.states.lock(), HashMap::new());
        states.iter_mut().all(|(input, known)| {
            let stamp =
                |path| *stamps.entry(Path::as_os_str(path)).or_insert_with(|| settled_stamp(path));
            if known.stamp.is_some() && known.stamp == watched_path(input).and_then(stamp) {
                return true;
            }
            let present = self.state_of(input);
            let unchanged = present.digest == known.digest;
            if unchanged {
                known.stamp = present.stamp;
            }
            unchanged
        })
    }

    pub(crate) fn state_of(&self, input: &BuildInput) -> InputState {
        let mut stamp = watched_path(input).and_then(settled_stamp);
        // A link's target can change without any change to the link's folder.
        stamp.take_if(|_| matches!(input, BuildInput::Kind(path) if path.is_symlink()));
        let mut hasher = Hasher::default();
        match self.digest_into(&mut hasher, input) {
            // The file appeared after it was stamped as missing. That stamp would hide a later deletion.
            Ok(()) => _ = stamp.take_if(|stamp| *stamp == Digest::default()),
            Err(error) => _ = hasher.field([]).field(error.kind().to_string()),
        }
        InputState { digest: hasher.finish(), stamp }
    }

    fn digest_into(&self, hasher: &mut Hasher, input: &BuildInput) -> io::Result<()> {
        match input {
            BuildInput::Content(path) => {
                let (file, mut chunk) = (open_regular(path)?, Vec::new());
                // Nothing reads more of a file than this, so the rest cannot matter.
                let mut file = file.take(READ_BYTES + 1);
                while file.by_ref().take(FILE_BYTES).read_to_end(&mut chunk)? > 0 {
                    hasher.field(&chunk);
                    chunk.clear();
                }
            }
            BuildInput::Listing(path) => {
                for (entry, kind) in entries(path)? {
                    hasher.field(entry.as_os_str().as_encoded_bytes()).field(traits(kind));
                }
            }
            BuildInput::Kind(path) => {
                let kind = fs::symlink_metadata(path)?.file_type();
                hasher.field(traits(kind));
                if kind.is_symlink() {
                    hasher.field(fs::canonicalize(path)?.as_os_str().as_encoded_bytes());
                    hasher.field(traits(fs::metadata(path)?.file_type()));
                }
            }
            BuildInput::Mode(path) => {
                hasher.field(format!("{:?}", fs::metadata(path)?.permissions()));
            }
            BuildInput::Variable(name) => {
                let value = variable(&self.variables, name);
                hasher.field(name).field(value.ok_or(io::ErrorKind::NotFound)?.as_encoded_bytes());
            }
            BuildInput::VariableNames => {
                for name in all_variables(&self.variables).keys() {
                    hasher.field(name.as_encoded_bytes());
                }
            }
        }
        Ok(())
    }
}

/// Opens `path` only if it is a regular file. Opening a pipe can block, and a device may never end.
pub(crate) fn open_regular(path: &Path) -> io::Result<File> {
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::new(io::ErrorKind::InvalidInput, "it is not a regular file"));
    }
    File::open(path)
}

pub(crate) fn entries(folder: &Path) -> io::Result<Vec<(PathBuf, FileType)>> {
    let mut entries = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_name() != STATE_FOLDER {
            entries.push((entry.path(), entry.file_type()?));
        }
    }
    entries.sort_by(|(left, _), (right, _)| left.cmp(right));
    Ok(entries)
}

fn traits(kind: FileType) -> [u8; 3] {
    [kind.is_file(), kind.is_dir(), kind.is_symlink()].map(u8::from)
}

/// A digest of the metadata of `path`, or the default digest if the file is missing. Returns `None` if the
/// file changed so recently that another edit could leave the same metadata.
fn settled_stamp(path: &Path) -> Option<Digest> {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).ok()?;
    let (changed, stamp) = match fs::metadata(path) {
        Ok(metadata) => stamp(&metadata)?,
        Err(error) => return (error.kind() == io::ErrorKind::NotFound).then(Digest::default),
    };
    is_settled(changed, now).then_some(stamp)
}

fn is_settled(changed: Duration, now: Duration) -> bool {
    let window =
        if changed.subsec_nanos() == 0 { RACY_WINDOW_OF_WHOLE_SECONDS } else { RACY_WINDOW };
    now > changed.saturating_add(window)
}

/// The file's `ctime`, and a digest of its metadata. Unlike `mtime`, `ctime` cannot be set back.
#[cfg(unix)]
fn stamp(metadata: &fs::Metadata) -> Option<(Duration, Digest)> {
    use std::os::unix::fs::MetadataExt;

    let changed =
        Duration::new(metadata.ctime().try_into().ok()?, metadata.ctime_nsec().try_into().ok()?);
    let modified = (metadata.mtime() ^ metadata.mtime_nsec()).cast_unsigned();
    let nanos = changed.subsec_nanos().into();
    let facts =
        [metadata.dev(), metadata.ino(), metadata.len(), modified, changed.as_secs(), nanos];
    Some((changed, Digest::of(facts.map(u64::to_le_bytes).as_flattened())))
}

/// Without `ctime`, a file's content is always read.
#[cfg(not(unix))]
fn stamp(_: &fs::Metadata) -> Option<(Duration, Digest)> {
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_in_whole_seconds_is_trusted_later_than_a_finer_one() {
        let settles =
            |changed, now| is_settled(Duration::from_millis(changed), Duration::from_millis(now));
        assert!(!settles(7_300, 7_320) && settles(7_300, 7_400));
        assert!(!settles(7_000, 8_900) && settles(7_000, 9_100));
        assert!(!settles(7_300, 1_000), "a time in the future");
    }
}

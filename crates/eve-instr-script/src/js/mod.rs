//! The JavaScript that every engine runs around an author's modules.

/// The name and the text of each of these files in `$folder`, which starts at the caller's own.
macro_rules! files {
    ($folder:literal: $($name:literal),*) => {
        &[$(($name, include_str!(concat!($folder, $name)))),*]
    };
}
#[cfg(unix)]
pub(crate) use files;

const MODULES: &[(&str, &str)] = files!["./":
    "context.js",
    "current.js",
    "definitions.js",
    "describe.js",
    "driver.js",
    "eve.js",
    "host.js",
    "inert.js",
    "memo.js",
    "memory.js",
    "models.js",
    "modules.js",
    "offers.js",
    "outputs.js",
    "paged.js",
    "pins.js",
    "sessions.js",
    "settings.js",
    "skills.js",
    "state.js",
    "tools.js",
    "watch.js",
    "zone.js"
];

/// The source of the module `name` in this folder.
pub(crate) fn source(name: &str) -> Option<&'static str> {
    MODULES.iter().find(|(known, _)| *known == name).map(|(_, source)| *source)
}

//! The JavaScript that every engine runs around an author's modules.

macro_rules! modules {
    ($($name:literal),*) => { &[$(($name, include_str!($name))),*] };
}

/// The name and the source of each module in this folder.
pub(crate) const MODULES: &[(&str, &str)] = modules![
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
    "tools.js"
];

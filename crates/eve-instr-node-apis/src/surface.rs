//! The names that Node's modules and classes have, so that the ones we lack can fail by name.

/// Lines of `owner: name name…`, written by `tests/node/record.js`.
const SURFACE: &str = include_str!("surface.txt");

/// The members of a module (`node:fs`) or an object (`URL.prototype`), separated by spaces.
pub(super) fn members(owner: &str) -> Option<&'static str> {
    SURFACE.lines().find_map(|line| line.strip_prefix(owner)?.strip_prefix(": "))
}

/// The full name and the exports of the module that `specifier` names.
pub(super) fn module(specifier: &str) -> Option<(String, &'static str)> {
    // Without the prefix, these are ordinary package names.
    if ["sea", "sqlite", "test", "test/reporters"].contains(&specifier) {
        return None;
    }
    let name = format!("node:{}", specifier.strip_prefix("node:").unwrap_or(specifier));
    let exports = members(&name)?;
    Some((name, exports))
}

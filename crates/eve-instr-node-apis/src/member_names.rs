//! The member names of Node's modules and classes, so that using an unsupported one gives a clear error.

/// Lines of `owner: name name…`, written by `tests/node/record.js`.
const MEMBER_NAMES: &str = include_str!("member_names.txt");

/// The members of a module (`node:fs`) or an object (`URL.prototype`), separated by spaces.
pub(super) fn members(owner: &str) -> Option<&'static str> {
    MEMBER_NAMES.lines().find_map(|line| line.strip_prefix(owner)?.strip_prefix(": "))
}

/// The full name and the exports of the module that `specifier` names.
pub(super) fn module(specifier: &str) -> Option<(String, &'static str)> {
    // Without `node:`, these specifiers name ordinary packages.
    if ["sea", "sqlite", "test", "test/reporters"].contains(&specifier) {
        return None;
    }
    let name = format!("node:{}", specifier.strip_prefix("node:").unwrap_or(specifier));
    let exports = members(&name)?;
    Some((name, exports))
}

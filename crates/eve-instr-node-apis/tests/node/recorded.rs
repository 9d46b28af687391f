//! Each expression in `answers/` must give what it gave under Node 24. See `record.js`.

use crate::project::Project;

fn check(table: &str) {
    let lines: Vec<_> =
        table.lines().filter(|line| !line.is_empty() && !line.starts_with("//")).collect();
    assert!(!lines.is_empty());
    let mut differences = String::new();
    for case in lines.chunks(2) {
        let expression = case[0];
        let recorded = case.get(1).and_then(|line| line.strip_prefix("  => "));
        let recorded = recorded.unwrap_or_else(|| panic!("run record.js for: {expression}"));
        let ours = Project::new().answer(expression);
        if ours != recorded {
            differences += &format!("\n{expression}\n  Node: {recorded}\n  ours: {ours}");
        }
    }
    assert!(differences.is_empty(), "{differences}");
}

macro_rules! tables {
    ($($name:ident)*) => {$(
        #[test]
        fn $name() {
            check(include_str!(concat!("answers/", stringify!($name), ".txt")));
        }
    )*};
}

tables!(buffer crypto events fetch files intl locales paths process text timers urls util);

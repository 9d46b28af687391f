use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use crate::project::Project;
use eve_instr_node_apis::{BuildInput, OutsideRead};

struct Log {
    root: PathBuf,
    heard: Mutex<BTreeSet<String>>,
}

impl Log {
    fn hear(&self, what: impl Into<String>) {
        self.heard.lock().unwrap().insert(what.into());
    }

    fn hear_path(&self, verb: &str, path: &Path) {
        self.hear(format!("{verb} {}", path.strip_prefix(&self.root).unwrap().display()));
    }
}

fn log_to(log: &Log, read: OutsideRead) {
    match read {
        OutsideRead::Input(BuildInput::Content(path)) => log.hear_path("read", &path),
        OutsideRead::Input(BuildInput::Kind(path)) => log.hear_path("probe", &path),
        OutsideRead::Input(BuildInput::Listing(path)) => log.hear_path("list", &path),
        OutsideRead::Input(BuildInput::Mode(path)) => log.hear_path("mode", &path),
        // The test harness itself reads this variable.
        OutsideRead::Input(BuildInput::Variable(name)) if name == "SERVER" => {}
        OutsideRead::Input(BuildInput::Variable(name)) => log.hear(format!("${name}")),
        OutsideRead::Input(BuildInput::VariableNames) => log.hear("variables"),
        other => log.hear(format!("{other:?}").to_lowercase()),
    }
}

#[test]
fn every_outside_read_is_told_and_nothing_else() {
    let cases: &[(&str, &[&str])] = &[
        ("[path.join('a', 'b'), new URL('http://a').href, Date.UTC(2024)]", &[]),
        ("new Promise((done) => setTimeout(done, 1))", &[]),
        ("fs.readFileSync('docs/a.md')", &["read docs/a.md"]),
        ("fs.promises.readFile('absent.md')", &["read absent.md"]),
        ("fs.existsSync('absent.md')", &["probe absent.md"]),
        ("fs.promises.access('absent.md')", &["probe absent.md"]),
        ("fs.promises.access('a.md', fs.constants.X_OK)", &["mode a.md", "probe a.md"]),
        ("fs.statSync('docs/a.md').isFile()", &["probe docs/a.md"]),
        ("fs.statSync('docs/a.md').size", &["probe docs/a.md", "read docs/a.md"]),
        ("fs.statSync('docs/a.md').mtimeMs", &["clock", "probe docs/a.md", "read docs/a.md"]),
        ("fs.readdirSync('docs', { recursive: true })", &["list docs", "list docs/deep"]),
        ("process.env.UNSET", &["$UNSET"]),
        ("'UNSET' in process.env", &["$UNSET"]),
        ("({ ...process.env })", &["$PLAN", "variables"]),
        ("os.homedir()", &["$HOME"]),
        ("fetch(server).then(() => 0)", &["network"]),
        ("performance.now()", &["clock"]),
        ("process.hrtime()", &["clock"]),
        ("crypto.randomUUID()", &["random"]),
        ("require('crypto').randomInt(5)", &["random"]),
    ];
    for &(expression, expected) in cases {
        let mut project = Project::new();
        std::fs::create_dir_all(project.root().join("docs/deep")).unwrap();
        project.write("docs/a.md", "text");
        project.write(".env", "PLAN=gold");
        let log = Arc::new(Log { root: project.root().to_owned(), heard: Mutex::default() });
        let observed = log.clone();
        project.observer = Some(Arc::new(move |read| log_to(&observed, read)));
        project.answer(expression);
        assert_eq!(Vec::from_iter(log.heard.lock().unwrap().iter()), expected, "{expression}");
    }
}

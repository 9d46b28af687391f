use crate::project::Project;
use eve_instr_node_apis::{Environment, EnvironmentError};

fn load(project: &Project) -> Result<Environment, EnvironmentError> {
    Environment::from_variables(&project.env_files(), [("E".to_owned(), "process".to_owned())])
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let text = "\u{feff}KEY=caf\u{e9}\r\n";
    let little: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let big: Vec<u8> = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
    for bytes in [text.as_bytes(), &little, &big] {
        let project = Project::new();
        project.write(".env", bytes);
        assert_eq!(load(&project).unwrap().get("KEY"), Some("café"));
    }
}

#[test]
fn a_file_in_an_unknown_encoding_is_refused() {
    for bytes in [&b"KEY=caf\xe9"[..], b"K\0=\0v\0"] {
        let project = Project::new();
        project.write(".env.local", bytes);
        let message = load(&project).unwrap_err().to_string();
        assert!(message.contains(".env.local") && message.contains("UTF-8"), "{message}");
    }
}

#[test]
fn absent_files_and_folders_are_skipped() {
    let project = Project::new();
    std::fs::create_dir(project.root().join(".env")).unwrap();
    let environment = Environment::from_process(&project.env_files()).unwrap();
    assert_eq!(environment.get("CARGO_PKG_NAME"), Some("eve-instr-node-apis"));
    assert!(!format!("{environment:?}").contains("eve-instr-node-apis"));
}

#[test]
fn an_assignment_stays_in_its_runtime() {
    let project = Project::new();
    project.write(".env", "PLAN=gold");
    assert_eq!(project.answer("(process.env.PLAN = 'free', process.env.PLAN)"), r#""free""#);
    assert_eq!(project.answer("process.env.PLAN"), r#""gold""#);
}

#[test]
fn a_blank_value_does_not_swallow_the_next_line() {
    let project = Project::new();
    project.write(".env", "A= \nB=1");
    let environment = load(&project).unwrap();
    assert_eq!([environment.get("A"), environment.get("B")], [Some(""), Some("1")]);
}

#[test]
fn code_that_names_no_locale_works_under_any() {
    let expression =
        "[['b', 'א', 'A'].sort((a, b) => a.localeCompare(b)), 1234.5.toLocaleString()]";
    for (locale, expected) in [
        ("he_IL.UTF-8", r#"[["א","A","b"],"1,234.5"]"#),
        ("de_DE@euro", r#"[["A","b","א"],"1.234,5"]"#),
        ("no such locale", r#"[["A","b","א"],"1,234.5"]"#),
    ] {
        let project = Project::new();
        project.write(".env", format!("LANG={locale}"));
        assert_eq!(project.answer(expression), expected, "{locale}");
    }
}

use crate::project::Project;
use eve_instr_node_apis::Environment;

#[test]
fn a_variable_wins_over_the_files_and_is_never_shown() {
    let texts = ["A=first\nB=first".into(), "B=second\nC=second".into()];
    let environment = Environment::new(&texts, [("C".into(), "given".into())]);
    let values = ["A", "B", "C"].map(|name| environment.get(name).unwrap());
    assert_eq!(values, ["first", "second", "given"]);
    assert!(!format!("{environment:?}").contains("given"));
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
    let environment = Environment::new(&["A= \nB=1".into()], []);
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

/// The expected values are those of Node 24.
#[test]
fn code_that_names_no_zone_or_locale_works_under_any() {
    let expression = "[new Date(0).toLocaleTimeString('en-GB'), 'I'.toLocaleLowerCase()].join()";
    for (zone, hour) in [("JST-9", "09"), ("UTC0", "00"), ("JST", "00"), ("Nowhere/X", "00")] {
        let project = Project::new();
        project.write(".env", format!("TZ={zone}\nLC_ALL=tr_TR.UTF-8"));
        assert_eq!(project.answer(expression), format!(r#""{hour}:00:00,i""#), "{zone}");
    }
}

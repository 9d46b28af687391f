//! What `agent.ts`, `package.json` and `.env` files ask for.

use crate::support::Project;

#[cfg(feature = "typescript")]
#[test]
fn compaction_and_model_options_are_read() {
    let settings = |fields: &str| {
        let agent = format!("export default {{ {fields} }}");
        let project = Project::new(&[("instructions.md", ""), ("agent.ts", &agent)]);
        project.loader().load().map(|build| build.inspect().settings)
    };
    let both = settings("compaction: { thresholdPercent: 0.57, model: 'a/small' }").unwrap();
    assert_eq!(
        (both.compaction_percent, both.compaction_model.as_deref()),
        (Some(57), Some("a/small"))
    );
    assert_eq!(settings("compaction: { threshold: 1 }").unwrap().compaction_percent, Some(100));
    let error = settings("compaction: { thresholdPercent: 75 }").unwrap_err().to_string();
    assert!(error.contains("such as 0.75"), "{error}");

    let options = r#"{"providerOptions":{"openai":{"store":false}}}"#;
    let read = settings(&format!("modelOptions: {options}")).unwrap().model_options;
    assert_eq!(read.unwrap().as_str(), options);
}

#[test]
fn package_json_turns_on_restoring_context() {
    let project = Project::new(&[("agent/instructions.md", "A.")]);
    let restores = || project.loader().load().map(|build| build.inspect().settings.restore_context);
    assert!(!restores().unwrap());
    project.write(
        "package.json",
        "\u{feff}{\"name\": \"a\", \"eve-instr\": {\"restoreContext\": true}}",
    );
    assert!(restores().unwrap());
    project.write("package.json", "{\n\"eve-instr\": {\"restorContext\": true}}");
    let error = restores().unwrap_err().to_string();
    assert!(error.starts_with("package.json:2: ") && error.contains("`restorContext`"), "{error}");
}

#[cfg(feature = "typescript")]
#[test]
fn later_env_files_win_and_the_process_wins_over_all() {
    let project = Project::new(&[
        (".env", "A=env\nB=env\nC=env\nD=env\nE=env"),
        (".env.development", "B=development\nC=development\nD=development"),
        (".env.local", "C=local\nD=local"),
        (".env.development.local", "D=both\nE=both"),
        (".env.production", "A=production"),
    ]);
    let variables = project.loader().environment([("E", "process")]).variables().unwrap();
    let values: Vec<_> = variables.into_values().collect();
    assert_eq!(values, ["env", "development", "local", "both", "process"]);
}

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

#[cfg(feature = "typescript")]
#[test]
fn only_a_provider_that_is_unchanged_becomes_an_id() {
    const PRELUDE: &str = "import { anthropic } from 'eve/models/anthropic';
        import { chatgpt } from 'eve/models/openai';
        const headers = (more) => () => ({ Authorization: process.env.GROQ_API_KEY.trim(), ...more });
        class Groq {
          modelId = 'a/b';
          constructor(more) {
            const url = ({ path }) => `https://api.groq.com/openai/v1${path}`;
            this.config = { url, headers: headers(), ...more };
          }
          doStream() {}
        }";
    let cases = [
        ("anthropic()", "model anthropic/claude-sonnet-5"),
        ("anthropic('anthropic/a')", "model anthropic/a"),
        ("new Groq()", "model direct/groq/a/b"),
        ("new Groq({ url: () => 'https://api.groq.com/openai/v1/eu/' })", "a base URL of its own"),
        ("new Groq({ fetch })", "a `fetch` of its own"),
        ("new Groq({ headers: headers({ 'x-region': 'eu' }) })", "the header `x-region`"),
        ("new Groq({ headers: headers({ Authorization: 'Bearer b' }) })", "another key than GROQ_"),
        ("({ ...new Groq(), doStream() {} })", "was wrapped"),
        ("chatgpt()", "`chatgpt` of eve/models/openai is not available"),
    ];
    for (model, expected) in cases {
        let agent = format!("{PRELUDE}\nexport default {{ model: {model} }}");
        let outline = Project::new(&[("instructions.md", ""), ("agent.ts", &agent)]).outline();
        assert!(matches!(&outline[..], [only] if only.contains(expected)), "{model}: {outline:?}");
    }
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

//! Warns of API forms that eve-instr accepts but the project's version of eve does not.

use crate::{
    Diagnostic, Note,
    eve_version::{
        EveGeneration::{self, Early, V1, V84},
        EveVersion,
    },
};

const USE_SESSION_USAGE: &str = "use `limits.sessionUsage`";

/// Each API form's name in build reports, the eve generations that accept it, and the fix otherwise.
const FORMS: [(&str, &[EveGeneration], &str); 12] = [
    ("defineDynamic({ events })", &[Early], "use `defineDynamic((ctx) => …)`, with `ctx.memo`"),
    ("defineDynamic(function)", &[V84, V1], "use `defineDynamic({ events })`, or upgrade eve"),
    ("defineDurableCallback", &[Early], "use an ordinary function"),
    ("defineDurableSchema", &[Early], "use an ordinary schema"),
    ("needsApproval", &[Early], "rename it to `approval`"),
    ("visibility", &[Early], "remove it"),
    (r#"recall["compaction.completed"]"#, &[Early], "remove it"),
    ("supersede", &[V1], "remove it, or upgrade eve"),
    ("compaction.thresholdPercent", &[Early, V84], "rename it to `threshold`"),
    ("compaction.threshold", &[Early, V1], "rename it to `thresholdPercent`"),
    ("limits.maxInputTokensPerSession", &[Early], USE_SESSION_USAGE),
    ("limits.maxOutputTokensPerSession", &[Early], USE_SESSION_USAGE),
];

/// The warning for a `file` that uses `form`, if eve rejects or has retired that form.
pub(crate) fn warning(eve: Option<&EveVersion>, file: String, form: &str) -> Option<Note> {
    // No version check is needed: unless `EveRule::MarkdownField` is on, this form has failed the build.
    if form == "markdown" {
        let problem = Diagnostic::new(file, "has the field `markdown`, which eve 0.84.0 retired");
        return Some(Note::Incompatible(
            problem.fix("rename it to `content` when you upgrade eve"),
        ));
    }
    let EveVersion { text, generation } = eve?;
    let (_, taken_by, fix) = FORMS.iter().find(|(name, ..)| *name == form)?;
    let message = format!("has `{form}`, which runs here, but which eve {text} would refuse");
    (!taken_by.contains(generation))
        .then(|| Note::Incompatible(Diagnostic::new(file, message).fix(*fix)))
}

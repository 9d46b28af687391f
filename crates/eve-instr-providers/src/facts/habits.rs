//! What each family of models takes, whichever protocol carries it.

use super::name::Name;
use crate::wire::{Effort, Quirk::*, Wire};

const MISTRAL: &[&str] = &["mistral", "ministral", "magistral", "devstral", "codestral", "pixtral"];

/// Adds the quirks of the model's family, and brings its effort into the family's range.
pub(crate) fn fit(wire: &mut Wire) {
    let name = Name::new(&wire.model);
    if name.is("claude") {
        fit_claude(wire, &name);
    } else if name.version("gpt").is_some() || name.is_any(&["gpt-4o", "o1", "o3", "o4"]) {
        fit_openai(wire, &name);
    }
    // These hosts speak to each model's maker for us.
    if !matches!(&*wire.provider, "gateway" | "openrouter") {
        let is_deepseek = name.is("deepseek") && wire.provider != "groq";
        let is_kimi = name.is("kimi") && wire.provider != "groq";
        wire.add_if(is_deepseek || is_kimi, ReasoningContent);
        wire.add_if(is_deepseek || is_kimi || name.is_any(MISTRAL), MaxTokens);
        wire.add_if(is_deepseek, NoReplySchema);
        wire.add_if(is_deepseek && !name.has("vision"), NoImages);
        wire.add_if(name.is_any(MISTRAL), MistralTurns);
        let is_early = name.version("gemini").is_some_and(|version| version < (3, 0));
        wire.add_if(name.is("gemini") && !is_early, SignedCalls);
    }
}

fn fit_claude(wire: &mut Wire, name: &Name) {
    let version = name.version("claude").unwrap_or((u32::MAX, 0));
    let chooses_alone = if name.has("fable") || name.has("mythos") { (5, 1) } else { (5, 5) };
    wire.quirks.insert(Claude);
    wire.add_if(version >= (4, 7), NoSampling);
    wire.add_if(version >= chooses_alone && !name.has("haiku"), NoForcedTools);
    wire.add_if(version < (4, 1), NoReplySchema);
}

fn fit_openai(wire: &mut Wire, name: &Name) {
    let range = openai_efforts(name);
    wire.effort = wire.effort.zip(range).map(|(asked, (least, most))| match asked {
        Effort::Minimal if least == Effort::None => Effort::Low,
        _ => asked.clamp(least, most),
    });
    // From 5.1 to 5.4 a model reasons only if it is asked to.
    let rests = range.is_some_and(|(least, _)| least == Effort::None)
        && wire.effort.map_or(name.version("gpt") < Some((5, 5)), |it| it == Effort::None);
    wire.add_if(range.is_some() && !rests, NoSampling);
    wire.add_if(range.is_none(), NoReasoning);
    wire.quirks.insert(OpenaiSchemas);
    let is_early = name.version("gpt").is_some_and(|version| version <= (4, 0));
    wire.add_if(is_early, NoReplySchema);
}

/// The least and the most effort that the model takes, if it reasons.
fn openai_efforts(name: &Name) -> Option<(Effort, Effort)> {
    use Effort::{High, Low, Max, Medium, Minimal, Xhigh};
    let Some(version) = name.version("gpt") else {
        return (!name.is("gpt")).then_some((Low, High));
    };
    Some(match version {
        (..=4, _) => return None,
        (5, 0) if name.has("chat") => return None,
        _ if name.has("chat") => (Medium, Medium),
        (5, 0) if name.has("pro") => (High, High),
        _ if name.has("pro") => (Medium, Xhigh),
        (5, 0) if name.has("codex") => (Low, High),
        (5, 2) if name.has("codex") => (Low, Xhigh),
        (5, 0) => (Minimal, High),
        (5, 1) if !name.has("max") => (Effort::None, High),
        (5, ..=5) => (Effort::None, Xhigh),
        (5, _) => (Effort::None, Max),
        (6, 0) if !name.has("astra") => (Effort::None, Max),
        (6, 1) if name.has("terra") => (Effort::None, Max),
        _ => (Low, Max),
    })
}

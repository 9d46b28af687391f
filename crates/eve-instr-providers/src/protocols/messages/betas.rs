//! The `anthropic-beta` header that an agent's options need.

use crate::request::json::Json;

/// Each row has an option's path, the value that needs a beta (`None` for any), and the beta's name.
const BETAS: &[(&str, Option<&str>, &str)] = &[
    ("contextManagement", None, "context-management-2025-06-27"),
    ("taskBudget", None, "task-budgets-2026-03-13"),
    ("speed", Some("fast"), "fast-mode-2026-02-01"),
    ("thinking.display", Some("updates"), "thinking-display-updates-2026-08-18"),
    ("thinking.display", Some("titles"), "thinking-display-titles-2026-12-01"),
    ("thinking.display", Some("titles"), "thinking-token-count-2026-05-13"),
    ("thinking.blockBinding", None, "thinking-binding-controls-2026-08-01"),
    ("fallbacks", Some("default"), "server-side-fallback-2026-07-01"),
];

/// The betas that the author names in `anthropicBeta`, and those that the other options need.
pub(super) fn needed(model_options: &Json) -> Vec<&str> {
    let Some(options) = model_options.at("providerOptions.anthropic") else { return Vec::new() };
    let mut betas: Vec<_> =
        options.items_at("anthropicBeta").iter().filter_map(|name| name.value().as_str()).collect();
    for (path, value, beta) in BETAS {
        if options.at(path).is_some_and(|given| value.is_none_or(|value| given.value() == value)) {
            betas.push(beta);
        }
    }
    let compacts = |edit: &Json| edit.get("type") == Some(&Json::scalar("compact_20260112"));
    if options.items_at("contextManagement.edits").iter().any(compacts) {
        betas.push("compact-2026-01-12");
    }
    if !options.items_at("fallbacks").is_empty() {
        betas.push("server-side-fallback-2026-06-01");
    }
    // A request may name only one version of the MCP connector.
    if options.get("mcpServers").is_some() && !betas.iter().any(|it| it.contains("mcp-client-")) {
        betas.push("mcp-client-2025-04-04");
    }
    betas
}

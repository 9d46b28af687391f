//! Tools and models that modules choose while a session runs.

use std::sync::Arc;

use eve_instr_model::{AgentBuilder, BoxError, Context, Dynamic, Source, Tool, Tools};
use eve_instr_script::engine::{
    Offer,
    requests::{CheckUsage, NamedTools, Request, ResolveModel, ResolveTools},
};

use super::{script::Script, tool::ScriptTool};
use crate::manifest::{DynamicToolsBody, SessionSettings, ToolBody};

pub(super) fn tools(script: &Script, source: &Source, body: &DynamicToolsBody) -> Dynamic<Tools> {
    let mut definition = Dynamic::new(source.clone());
    for &scope in &body.scopes {
        let (script, name, version) = (script.clone(), body.name.clone(), body.version.clone());
        let resolver = async move |context: Context| {
            offered(&script, &version, context, |offer| ResolveTools { scope, name, offer }).await
        };
        definition = definition.at(scope, Arc::new(resolver));
    }
    definition
}

/// The tools that come of the request, which is made from the number of their offer.
pub(super) async fn offered<R: Request<Answer = NamedTools>>(
    script: &Script,
    version: &str,
    context: Context,
    request: impl FnOnce(u64) -> R,
) -> Result<Tools, BoxError> {
    let offer = Arc::new(Offer::reserve());
    let tools = script.ask_for_offer(&request(offer.number()), context, &offer).await?;
    let tools = tools.into_iter().map(|(name, tool)| {
        let body = ToolBody::described(&script.module, name, version.into(), tool);
        Arc::new(ScriptTool::new(script.clone(), body, Some(offer.clone()))) as Arc<dyn Tool>
    });
    Ok(tools.collect())
}

/// Adds the parts of `agent.ts` that are code.
pub(super) fn with_settings(
    mut agent: AgentBuilder,
    script: Script,
    source: &Source,
    settings: &SessionSettings,
) -> AgentBuilder {
    if !settings.model_scopes.is_empty() {
        let mut model = Dynamic::new(source.clone());
        for &scope in &settings.model_scopes {
            let script = script.clone();
            let resolver = async move |context: Context| {
                Ok::<_, BoxError>(script.ask(&ResolveModel { scope }, context).await?)
            };
            model = model.at(scope, Arc::new(resolver));
        }
        agent = agent.model_from(model);
    }
    let limits = settings.limits;
    if limits.has_function {
        agent = agent.usage_limit(async move |context| {
            Ok(limits.are_reached_in(context.view()) || script.ask(&CheckUsage {}, context).await?)
        });
    }
    agent
}

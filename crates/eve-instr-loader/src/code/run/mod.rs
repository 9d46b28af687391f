//! A manifest's code, as the resolvers and tools of an agent.

mod drift;
mod dynamic;
mod memory;
mod numbers;
mod script;
mod tool;

use std::{collections::BTreeSet, sync::Arc};

use eve_instr_model::{Agent, BoxError, Context, Dynamic, Instruction, Scope, Source};
use eve_instr_script::engine::{
    Monitor, Pool,
    requests::{ResolveInstruction, ResolveSkills},
};
use parking_lot::Mutex;

use self::{drift::Recorded, script::Script, tool::ScriptTool};
use super::options::EngineOptions;
use crate::{
    Diagnostic, Note,
    manifest::{Entry, InstructionBody, Manifest, SkillBody, Target},
    markdown,
    module_support::{Linked, Place},
    warnings::Warnings,
};

/// A refusal can quote a caller's input, so there might otherwise be no end of new ones.
const MOST_REFUSALS: usize = 4096;

pub(super) fn link(
    manifest: &Manifest,
    options: &EngineOptions,
    pool: &Arc<Pool>,
    place: Place<'_>,
) -> Result<Linked, Diagnostic> {
    check_stand_ins(manifest, options)?;
    let known = place.notes.iter().map(Note::diagnostic);
    let reported =
        Mutex::new(known.map(|note| (note.file.clone(), note.message.clone())).collect());
    let monitor = Arc::new(Refusals { warnings: place.warnings.clone(), reported });
    let modules = Arc::new(manifest.modules.clone());
    let setup = Arc::new(options.setup(modules, place.root, place.variables, monitor)?);
    pool.start_ahead(&setup, of_every_turn(manifest));
    let script = |module: &str, recorded: Option<Recorded>| Script {
        setup: setup.clone(),
        pool: pool.clone(),
        module: module.into(),
        // A build from the sources has just checked that its inputs are unchanged.
        unchecked: Arc::new(Mutex::new(recorded.filter(|_| place.is_from_file))),
    };

    let mut agent = Agent::builder().gate(pool.gate());
    for Entry { source, body } in &manifest.skills {
        if let SkillBody::Dynamic { module, name } = body {
            let (script, name) = (script(module, None), name.clone());
            agent = agent.dynamic_skills(source.clone(), async move |context| {
                let skills = script.ask(&ResolveSkills { name }, context).await?;
                Ok(skills.into_iter().map(markdown::without_header).collect())
            });
        }
    }
    for Entry { body, .. } in &manifest.tools {
        agent = agent.tool(ScriptTool::new(script(&body.module, None), body.clone(), None));
    }
    for Entry { source, body } in &manifest.dynamic_tools {
        agent = agent.tools_from(dynamic::tools(
            &script(&body.module, Some(Recorded::Tools(body.scopes.clone()))),
            source,
            body,
        ));
    }
    for Entry { source, body } in &manifest.memory {
        agent = agent.memory(memory::slot(
            script(&body.module, Some(Recorded::Memory(body.parts.clone()))),
            source,
            body,
            &options.in_process,
        ));
    }
    if let Some(Entry { source, body }) = &manifest.session_settings {
        agent = dynamic::with_settings(
            agent,
            script(
                &body.module,
                Some(Recorded::Settings(manifest.settings.clone().into(), body.clone())),
            ),
            source,
            body,
        );
    }
    let instructions =
        manifest.instructions.iter().filter_map(|Entry { source, body }| match body {
            InstructionBody::Dynamic { module, scopes } => Some((
                source.clone(),
                definition(
                    &script(module, Some(Recorded::Instruction(scopes.clone()))),
                    source,
                    scopes,
                ),
            )),
            InstructionBody::Static(_) => None,
        });
    Ok(Linked { agent, instructions: instructions.collect() })
}

/// The definitions that every turn runs. Few turns run anything else.
pub(super) fn of_every_turn(manifest: &Manifest) -> Vec<Arc<str>> {
    let instructions = manifest.instructions.iter().filter_map(|entry| match &entry.body {
        InstructionBody::Dynamic { module, .. } => Some(module),
        InstructionBody::Static(_) => None,
    });
    let skills = manifest.skills.iter().filter_map(|entry| match &entry.body {
        SkillBody::Dynamic { module, .. } => Some(module),
        SkillBody::Static(_) => None,
    });
    let modules = (instructions.chain(skills))
        .chain(manifest.dynamic_tools.iter().map(|entry| &entry.body.module))
        .chain(manifest.memory.iter().map(|entry| &entry.body.module))
        .chain(manifest.session_settings.iter().map(|entry| &entry.body.module));
    modules.filter(|id| manifest.modules.contains_key(*id)).map(|id| id.as_str().into()).collect()
}

fn check_stand_ins(manifest: &Manifest, options: &EngineOptions) -> Result<(), Diagnostic> {
    for (id, module) in &manifest.modules {
        for target in module.targets() {
            if let Target::StandIn(name) = target
                && !options.stand_ins.contains_key(name)
            {
                let message = format!("was built with a stand-in for `{name}`, and has none");
                return Err(Diagnostic::new(id, message).fix("add it with `Loader::stand_in`"));
            }
        }
    }
    Ok(())
}

fn definition(script: &Script, source: &Source, scopes: &[Scope]) -> Dynamic<Option<Instruction>> {
    let mut definition = Dynamic::new(source.clone());
    for &scope in scopes {
        let script = script.clone();
        let resolver = async move |context: Context| {
            let answer = script.ask(&ResolveInstruction { scope }, context).await?;
            Ok::<_, BoxError>(answer.map(Instruction::from))
        };
        definition = definition.at(scope, Arc::new(resolver));
    }
    definition
}

/// Reports each refusal once for an agent, however many of its sessions meet it.
struct Refusals {
    warnings: Warnings,
    /// The file and message of each.
    reported: Mutex<BTreeSet<(String, String)>>,
}

impl Monitor for Refusals {
    fn refused(&self, refusal: Diagnostic) {
        let mut reported = self.reported.lock();
        let is_new = reported.len() < MOST_REFUSALS
            && reported.insert((refusal.file.clone(), refusal.message.clone()));
        drop(reported);
        if is_new {
            self.warnings.report(&refusal);
        }
    }
}

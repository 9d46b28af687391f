//! Turns a manifest's modules into the resolvers and tools of an agent.

use std::{collections::BTreeSet, sync::Arc};

use eve_instr_model::{Agent, Context, Digest, Dynamic, Resolver};
use eve_instr_script::{EngineOptions, Program};
use parking_lot::Mutex;

use crate::{
    Build, Diagnostic, Note,
    agent_build::LinkedCode,
    loader::WarningCallback,
    manifest::{ApprovalBody, Entry, InstructionBody, Manifest, SkillBody},
    markdown,
    project::Project,
};

/// The most distinct warnings to report. A warning can quote a caller's input, so there is no natural bound.
const MOST_WARNINGS: usize = 4096;

/// Links the build's code. `bytecode` is the cached bytecode, or `None` if it is absent or already loaded.
pub(crate) fn link(
    engines: &EngineOptions,
    build: &Build,
    bytecode: Option<Vec<u8>>,
) -> Result<LinkedCode, Diagnostic> {
    let (Build { loader, root, record }, manifest) = (build, build.manifest());
    let project = Arc::new(Project::open(root.clone(), loader.variables.clone()));
    let warn = once_each(loader.warn.clone(), &record.notes);
    let mut program = Program::new(engines, project, &manifest.modules, manifest.engine, warn)?;
    // Only a manifest file needs drift checks. A build from sources has just validated its inputs.
    program.checks_drift = record.inputs.is_empty();
    if let Some(bytecode) = bytecode {
        program.restore_bytecode(&bytecode, record.stamp());
    }
    program.preload(modules_of_every_turn(manifest));

    let mut agent = Agent::builder().gate(program.gate());
    for Entry { source, body } in &manifest.skills {
        if let SkillBody::Dynamic { module, name } = body {
            let skills = program.skills(module, name);
            let definition =
                Dynamic::new(source.clone()).before_each_call(async move |context: Context| {
                    Ok(skills
                        .resolve(context)
                        .await?
                        .into_iter()
                        .map(markdown::without_header)
                        .collect())
                });
            agent = agent.skills_from(definition.with_version(program.version_of(module)));
        }
    }
    for Entry { source, body } in &manifest.tools {
        agent = agent.tool(program.tool(body)).tool_source(&body.spec.name, source.clone());
    }
    for Entry { source, body } in &manifest.dynamic_tools {
        agent = agent.tools_from(program.dynamic_tools(source, body));
    }
    for Entry { source, body } in &manifest.memory {
        agent = agent.memory(program.memory(source, body));
    }
    let mut limit_function = None;
    if let Some(Entry { source, body }) = &manifest.session_settings {
        let (model, is_limit_reached) = program.settings(source, &manifest.settings, body);
        if !body.model_scopes.is_empty() {
            agent = agent.model_from(model);
        }
        limit_function = body.limits.has_function.then(|| Arc::new(is_limit_reached) as _);
    }
    for body in &manifest.approval {
        if let ApprovalBody::Set(module) | ApprovalBody::Unset(module) = body {
            agent = agent.approval(program.approval(module, body.is_set()));
        }
    }
    let instructions = manifest.instructions.iter().filter_map(|Entry { source, body }| {
        let InstructionBody::Dynamic { module, scopes } = body else { return None };
        Some((source.clone(), program.instruction(source, module, scopes)))
    });
    Ok(LinkedCode { agent, instructions: instructions.collect(), limit_function })
}

/// Compiles the modules that every turn runs, if any, to bytecode that is cached for later processes.
pub(crate) fn precompile(
    engines: &EngineOptions,
    project: &Project,
    manifest: &Manifest,
    stamp: Digest,
) -> Option<Vec<u8>> {
    let entries = modules_of_every_turn(manifest);
    if entries.is_empty() || !manifest.engine.is_builtin() {
        return None;
    }
    let project = Arc::new(project.clone());
    let program = Program::new(engines, project, &manifest.modules, manifest.engine, drop).ok()?;
    Some(program.save_bytecode(entries, stamp))
}

/// The ids of the modules that every turn runs. Few turns run any other module.
fn modules_of_every_turn(manifest: &Manifest) -> Vec<Arc<str>> {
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

/// Wraps `warn` to report each warning once per agent, and to skip warnings that are already in `notes`.
fn once_each(
    warn: Arc<WarningCallback>,
    notes: &[Note],
) -> impl Fn(Diagnostic) + Send + Sync + use<> {
    let key = |problem: &Diagnostic| (problem.file.clone(), problem.message.clone());
    let reported = Mutex::new(notes.iter().map(Note::diagnostic).map(key).collect::<BTreeSet<_>>());
    move |warning| {
        let mut reported = reported.lock();
        let is_new = reported.len() < MOST_WARNINGS && reported.insert(key(&warning));
        drop(reported);
        if is_new {
            warn(&warning);
        }
    }
}

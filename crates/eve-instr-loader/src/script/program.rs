//! A manifest's code, as the resolvers and tools of an agent.

use std::{path::Path, sync::Arc};

use eve_instr_model::{
    AgentBuilder, BoxError, Context, DefinitionKind, Instruction, Resolver, Role, Scope, Skill,
    async_trait,
    manifest::{Entry, Manifest, Module, SkillBody, Target},
};
use serde::{Deserialize, de::DeserializeOwned};

use super::{
    Scripting,
    engine::{Blueprint, Job},
    environment,
    failure::Failure,
    linker::{Linker, Modules},
    pool::{Gate, Pool},
    resolve::Via,
    tool::ScriptTool,
};
use crate::{Diagnostic, host::HostOptions, inputs::Variables, markdown};

/// The code of one manifest. An agent with none has no blueprint.
pub(crate) struct Program {
    blueprint: Option<Arc<Blueprint>>,
    pool: Arc<Pool>,
}

impl Program {
    pub(crate) fn new(
        root: &Path,
        manifest: &Arc<Manifest>,
        scripting: &Scripting,
        variables: &Variables,
    ) -> Result<Self, Diagnostic> {
        let Scripting { limits, stand_ins, pool } = scripting.clone();
        if manifest.modules.is_empty() {
            return Ok(Self { blueprint: None, pool });
        }
        for (id, module) in &manifest.modules {
            for target in module.targets() {
                if let Target::StandIn(name) = target
                    && !stand_ins.contains_key(name)
                {
                    let message = format!("was built with a stand-in for `{name}`, and has none");
                    return Err(Diagnostic::new(id, message).fix("add it with `Loader::stand_in`"));
                }
            }
        }
        let environment = environment(root, variables)?;
        let host = HostOptions { environment, project_root: root.into(), observer: None };
        let linker = Linker { modules: manifest.clone(), root: root.into() };
        Ok(Self { blueprint: Some(Arc::new(Blueprint { linker, host, stand_ins, limits })), pool })
    }

    pub(crate) fn definition(
        &self,
        module: &str,
        scopes: &[Scope],
    ) -> Result<DefinitionKind, Diagnostic> {
        let script = self.script(module).ok_or_else(|| Diagnostic::new(module, MISSING))?;
        let resolver = |scope, operation| {
            let resolver = ScriptResolver { script: script.clone(), operation };
            scopes.contains(&scope).then(|| Arc::new(resolver) as Arc<dyn Resolver>)
        };
        Ok(match resolver(Scope::Function, "function") {
            Some(function) => DefinitionKind::Function(function),
            None => DefinitionKind::Events {
                session_started: resolver(Scope::Session, "session.started"),
                turn_started: resolver(Scope::Turn, "turn.started"),
            },
        })
    }

    /// Adds the dynamic skills, the tools, and the gate that bounds the engines.
    pub(crate) fn equip(&self, mut agent: AgentBuilder, manifest: &Manifest) -> AgentBuilder {
        for Entry { source, body } in &manifest.skills {
            if let SkillBody::Dynamic { module, name } = body
                && let Some(script) = self.script(module)
            {
                let name = name.clone();
                agent = agent.dynamic_skills(source.clone(), async move |context| {
                    let skills: Vec<Skill> = script.call("skills", name, context).await?;
                    Ok(skills.into_iter().map(markdown::without_header).collect())
                });
            }
        }
        for Entry { body, .. } in &manifest.tools {
            if let Some(script) = self.script(&body.module) {
                agent = agent.tool(ScriptTool::new(script, body.clone()));
            }
        }
        if self.blueprint.is_some() { agent.gate(Gate(self.pool.clone())) } else { agent }
    }

    fn script(&self, module: &str) -> Option<Script> {
        let blueprint = self.blueprint.clone()?;
        Some(Script { blueprint, pool: self.pool.clone(), module: module.into() })
    }
}

const MISSING: &str = "is not in the manifest";

impl Modules for Manifest {
    fn module(&self, id: &str) -> Result<Arc<Module>, String> {
        self.compiled(id).ok_or_else(|| format!("{id} {MISSING}"))
    }

    fn compiled(&self, id: &str) -> Option<Arc<Module>> {
        self.modules.get(id).cloned()
    }

    fn resolve(&self, _: &str, specifier: &str, _: Via) -> Target {
        Target::Broken(format!(
            "`{specifier}` {MISSING}; import it by a literal string, so that a build can find it"
        ))
    }
}

/// One definition's module, which runs in the engine of whichever session calls it.
#[derive(Clone)]
pub(super) struct Script {
    blueprint: Arc<Blueprint>,
    pool: Arc<Pool>,
    module: Arc<str>,
}

impl Script {
    pub(super) async fn call<T: DeserializeOwned>(
        &self,
        operation: &'static str,
        argument: String,
        context: Context,
    ) -> Result<T, Diagnostic> {
        let lease = self.pool.lease(context.slot()).await;
        let job = Job { operation, module: self.module.clone(), argument, context: Some(context) };
        let outcome = match lease.engine(&self.blueprint) {
            Ok(engine) => engine.run(job).await,
            Err(error) => Err(Failure::new(format!("cannot start an engine: {error}"))),
        };
        decode(outcome)
            .map_err(|failure| failure.locate(&self.module, &*self.blueprint.linker.modules))
    }
}

pub(super) fn decode<T: DeserializeOwned>(outcome: Result<String, Failure>) -> Result<T, Failure> {
    serde_json::from_str(&outcome?)
        .map_err(|error| Failure::new(format!("gave a result that cannot be used: {error}")))
}

/// An instruction as JavaScript gives it, not yet trimmed.
#[derive(Deserialize)]
pub(super) struct Authored(Role, String);

impl From<Authored> for Instruction {
    fn from(Authored(role, content): Authored) -> Self {
        Self::new(role, content)
    }
}

struct ScriptResolver {
    script: Script,
    operation: &'static str,
}

#[async_trait]
impl Resolver for ScriptResolver {
    async fn resolve(&self, context: Context) -> Result<Option<Instruction>, BoxError> {
        let authored: Option<Authored> =
            self.script.call(self.operation, String::new(), context).await?;
        Ok(authored.map(Into::into))
    }
}

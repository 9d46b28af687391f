//! Runs each module once during a build, to learn what it defines.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    sync::{Arc, OnceLock},
    time::Instant,
};

use eve_instr_model::{
    Hasher, JsonText, Scope, Settings, Skill, ToolSpec,
    manifest::{InstructionBody, ModuleId, SkillBody, Target, ToolBody},
};
use parking_lot::Mutex;
use serde::{Deserialize, de::DeserializeOwned};

use super::{
    Scripting,
    engine::{Blueprint, Engine, Job},
    environment,
    failure::Failure,
    linker::Linker,
    program::{Authored, decode},
    reply::block_on,
    sources::Sources,
    tool::InputSchema,
};
use crate::{
    Diagnostic, Note,
    discovery::Found,
    draft::Draft,
    host::{self, Environment, HostOptions, Observer},
    inputs::{Input, Inputs, Variables},
    markdown,
    project::Project,
};

type Outcome<T> = Result<T, Vec<Diagnostic>>;
/// The clock, the network and the like, by the names that a note gives them.
type Volatile = BTreeSet<&'static str>;

/// All of a build's modules run in one engine, in order, so each is evaluated once.
pub(crate) struct Evaluator {
    project: Project,
    scripting: Scripting,
    variables: Variables,
    sources: OnceLock<Arc<Sources>>,
    witness: Arc<Witness>,
    engine: Option<Engine>,
    /// The modules that sessions will run.
    kept: Vec<ModuleId>,
    /// Each module that has run, with what was read at that time that no input can stand for.
    has_run: BTreeMap<ModuleId, Volatile>,
    /// What the latest definition's imports may have read, when they ran for an earlier one.
    inherited: Volatile,
    notes: Vec<Note>,
    is_provisional: bool,
}

/// What `js/describe.js` finds in an instruction or skill module.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Described<T> {
    Static(T),
    Dynamic(Vec<Scope>),
}

#[derive(Deserialize)]
struct DescribedSettings {
    settings: Settings,
    /// Why the model is not among them.
    unusable_model: Option<String>,
}

#[derive(Deserialize)]
struct DescribedTool {
    description: String,
    schema: JsonText,
    checks_input: bool,
    has_approval: bool,
}

impl Evaluator {
    pub(crate) fn new(project: &Project, scripting: &Scripting, variables: &Variables) -> Self {
        // Even with no module to read them, they hold the model's key.
        Environment::files(&project.root)
            .for_each(|file| project.inputs.note(Input::Content(file)));
        let witness = Witness { inputs: project.inputs.clone(), volatile: Mutex::default() };
        Self {
            project: project.clone(),
            scripting: scripting.clone(),
            variables: variables.clone(),
            sources: OnceLock::new(),
            witness: Arc::new(witness),
            engine: None,
            kept: Vec::new(),
            has_run: BTreeMap::new(),
            inherited: Volatile::new(),
            notes: Vec::new(),
            is_provisional: false,
        }
    }

    pub(crate) fn instruction(&mut self, found: &Found) -> Outcome<InstructionBody> {
        Ok(match self.describe::<Described<Authored>>("describe.instructions", found)? {
            (_, Described::Static(text)) => {
                self.note_if_frozen(found);
                InstructionBody::Static(text.into())
            }
            (module, Described::Dynamic(scopes)) => {
                self.kept.push(module.clone());
                InstructionBody::Dynamic { module, scopes }
            }
        })
    }

    pub(crate) fn skill(&mut self, found: &Found) -> Outcome<SkillBody> {
        Ok(match self.describe::<Described<Skill>>("describe.skill", found)? {
            (_, Described::Static(skill)) => {
                self.note_if_frozen(found);
                SkillBody::Static(markdown::without_header(skill))
            }
            (module, Described::Dynamic(_)) => {
                self.kept.push(module.clone());
                SkillBody::Dynamic { module, name: found.name.clone() }
            }
        })
    }

    pub(crate) fn settings(&mut self, found: &Found) -> Outcome<Settings> {
        let (_, described) = self.describe::<DescribedSettings>("describe.settings", found)?;
        self.note_if_frozen(found);
        if let Some(why) = described.unusable_model {
            let fix = "name the model as text, as in `model: \"anthropic/claude-sonnet-5\"`, \
                       or choose it when you run the agent";
            self.notes.push(Note::Failed(self.project.problem(&found.path, why).fix(fix)));
        }
        Ok(described.settings)
    }

    /// Gives nothing for a file that only turns off one of eve's own tools.
    pub(crate) fn tool(&mut self, found: &Found) -> Outcome<Option<ToolBody>> {
        let (module, tool) = self.describe::<Option<DescribedTool>>("describe.tool", found)?;
        let Some(DescribedTool { description, schema, checks_input, has_approval }) = tool else {
            return Ok(None);
        };
        let refusal = |why: String| vec![self.project.problem(&found.path, why)];
        let mut spec = ToolSpec::new(&found.name, description, schema);
        spec.validate().map_err(|error| refusal(error.to_string()))?;
        if !checks_input {
            InputSchema::compile(&spec.input_schema)
                .map_err(|why| refusal(format!("`inputSchema` is not a JSON Schema: {why}")))?;
        }
        let mut hasher = Hasher::default();
        for (id, module) in self.sources().graph(&module) {
            hasher.field(id).field(&module.code);
        }
        spec.version = hasher.finish().to_string();
        self.kept.push(module.clone());
        Ok(Some(ToolBody { module, spec, checks_input, has_approval }))
    }

    /// Adds the code that sessions need, and what was noticed on the way.
    pub(crate) fn finish(mut self, mut draft: Draft) -> Draft {
        draft.manifest.modules = self.kept.iter().flat_map(|id| self.sources().graph(id)).collect();
        for name in self.scripting.stand_ins.keys() {
            if !self.sources().reach(&Target::StandIn(name.clone())) {
                let fix = "name a package, or a file by its path from the agent folder";
                let problem = Diagnostic::new(name, "has a stand-in, but no module imports it");
                self.notes.push(Note::Failed(problem.fix(fix)));
            }
        }
        draft.notes.append(&mut self.notes);
        Draft { is_provisional: self.is_provisional, ..draft }
    }

    fn sources(&self) -> &Arc<Sources> {
        self.sources
            .get_or_init(|| Arc::new(Sources::new(&self.project, &self.scripting.stand_ins)))
    }

    fn describe<T: DeserializeOwned>(
        &mut self,
        operation: &'static str,
        found: &Found,
    ) -> Outcome<(ModuleId, T)> {
        let id = self.sources().entry(&found.path);
        let modules = self.sources().check(&id)?;
        let engine = match self.engine.take().filter(Engine::is_fit) {
            Some(engine) => engine,
            None => self.start(&id).map_err(|problem| [problem])?,
        };
        self.witness.volatile.lock().clear();
        let argument = found.name.clone();
        let job = Job { operation, module: id.as_str().into(), argument, context: None };
        let allowed = self.scripting.limits.module_deadline;
        let outcome = block_on(engine.run(job), Instant::now().checked_add(allowed));
        self.engine = Some(engine);

        let read = self.witness.volatile.lock().clone();
        self.inherited =
            modules.iter().filter_map(|id| self.has_run.get(id)).flatten().copied().collect();
        for module in modules {
            self.has_run.entry(module).or_insert_with(|| read.clone());
        }
        let used_network = read.contains(NETWORK) || self.inherited.contains(NETWORK);
        let may_pass = |failure: &Failure| used_network || failure.spoils_engine;
        self.is_provisional |=
            outcome.as_ref().is_none_or(|done| done.as_ref().is_err_and(may_pass));
        let outcome = outcome.unwrap_or_else(|| {
            let mut failure = Failure::new(format!("did not finish loading within {allowed:?}"));
            failure.fix = Some("look for an `await` that gets no answer".into());
            Err(failure)
        });
        let described = decode(outcome).map_err(|why| [why.locate(&id, &**self.sources())])?;
        Ok((id, described))
    }

    fn start(&self, module: &str) -> Result<Engine, Diagnostic> {
        let root = self.project.root.clone();
        let environment = environment(&root, &self.variables)?;
        let observer = Some(self.witness.clone() as Arc<dyn host::Observer>);
        let blueprint = Blueprint {
            linker: Linker { modules: self.sources().clone(), root: root.clone() },
            host: HostOptions { environment, project_root: root, observer },
            stand_ins: self.scripting.stand_ins.clone(),
            limits: self.scripting.limits,
        };
        Engine::start(Arc::new(blueprint))
            .map_err(|error| Diagnostic::new(module, format!("cannot start an engine: {error}")))
    }

    fn note_if_frozen(&mut self, found: &Found) {
        let own = self.witness.volatile.lock().clone();
        let (verb, read) = if own.is_empty() {
            ("imports code that may have read", &self.inherited)
        } else {
            ("read", &own)
        };
        if !read.is_empty() {
            let read = Vec::from_iter(read.iter().copied()).join(" and ");
            let message = format!("{verb} {read} when it was built, and stays as it was");
            let fix = "use `defineDynamic` for what should be fresh";
            self.notes.push(Note::Frozen(self.project.problem(&found.path, message).fix(fix)));
        }
    }
}

const NETWORK: &str = "the network";

/// Makes what modules read an input of the build, and remembers what no input can stand for.
struct Witness {
    inputs: Arc<Inputs>,
    volatile: Mutex<Volatile>,
}

impl Observer for Witness {
    fn file_read(&self, path: &Path) {
        self.inputs.note(Input::Content(path.into()));
    }

    fn path_probed(&self, path: &Path) {
        path.ancestors().for_each(|step| self.inputs.note(Input::Kind(step.into())));
    }

    fn directory_listed(&self, path: &Path) {
        self.inputs.note(Input::Listing(path.into()));
    }

    fn variable_read(&self, name: &str) {
        self.inputs.note(Input::Variable(name.into()));
    }

    fn variables_listed(&self) {
        self.inputs.note(Input::VariableNames);
    }

    fn network_used(&self) {
        self.volatile.lock().insert(NETWORK);
    }

    fn clock_read(&self) {
        self.volatile.lock().insert("the clock");
    }

    fn random_read(&self) {
        self.volatile.lock().insert("a random value");
    }
}

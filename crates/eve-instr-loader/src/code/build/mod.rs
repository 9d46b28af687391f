//! Runs each module once during a build, to learn what it defines.

mod files;
mod recorder;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, OnceLock},
    time::Instant,
};

use eve_instr_model::{Hasher, Schema, Settings, ToolSpec};
use eve_instr_script::{
    Traced,
    compiler::Sources,
    engine::{
        Engine, Failure, Runner, block_on,
        requests::{
            DescribeInstruction, DescribeMemory, DescribeSettings, DescribeSkill, DescribeTool,
            Described, Form, Request,
        },
    },
};
use serde_json::Value;

use self::recorder::{NETWORK, Reads, Recorder, UNSEEN};
use super::{
    environment::{MODE, env_files, environment},
    options::{EngineOptions, engine},
};
use crate::{
    Diagnostic, Note,
    discovery::Found,
    inputs::{Input, Variables},
    manifest::{
        DynamicToolsBody, EngineKind, InstructionBody, MemoryBody, ModuleId, SessionSettings,
        SkillBody, Target, ToolBody, UsageLimits,
    },
    markdown,
    module_support::{Checked, Findings, ModuleReader, ToolFile},
    project::Project,
};

/// All of a build's modules run in one instance, in order, so each is evaluated once.
pub(super) struct Evaluator {
    project: Project,
    options: EngineOptions,
    kind: EngineKind,
    engine: Arc<dyn Engine>,
    variables: Variables,
    sources: OnceLock<Arc<Sources>>,
    recorder: Arc<Recorder>,
    runner: Option<Runner>,
    /// The modules that sessions will run.
    kept: Vec<ModuleId>,
    /// Each module that has run, with what was read at that time that no input can stand for.
    has_run: BTreeMap<ModuleId, Reads>,
    /// What the latest definition's imports may have read, when they ran for an earlier one.
    inherited: Reads,
    /// Each variable that went into the manifest, with the files of the definitions that read it.
    frozen_variables: BTreeMap<String, Vec<String>>,
    /// The modules that passed a limit of time. Their other importers fail without running.
    late: BTreeMap<ModuleId, Failure>,
    notes: Vec<Note>,
    was_late: bool,
    may_recover: bool,
}

impl ModuleReader for Evaluator {
    fn instruction(&mut self, found: &Found) -> Checked<InstructionBody> {
        Ok(match self.describe(DescribeInstruction {}, found)? {
            (_, Form::Static(text)) => {
                self.note_if_frozen(found);
                InstructionBody::Static(text.into())
            }
            (module, Form::Dynamic(scopes)) => {
                self.kept.push(module.clone());
                InstructionBody::Dynamic { module, scopes }
            }
        })
    }

    fn skill(&mut self, found: &Found) -> Checked<SkillBody> {
        Ok(match self.describe(DescribeSkill { name: found.name.clone() }, found)? {
            (_, Form::Static(skill)) => {
                self.note_if_frozen(found);
                SkillBody::Static(markdown::without_header(skill))
            }
            (module, Form::Dynamic(_)) => {
                self.kept.push(module.clone());
                SkillBody::Dynamic { module, name: found.name.clone() }
            }
        })
    }

    fn settings(&mut self, found: &Found) -> Checked<(Settings, Option<SessionSettings>)> {
        let (module, described) = self.describe(DescribeSettings {}, found)?;
        let (model_scopes, limits) = (described.model_scopes, described.limits);
        if model_scopes.is_empty() {
            self.note_if_frozen(found);
        } else {
            self.freeze_variables(found);
        }
        if let Some(why) = described.unusable_model {
            let fix = "name the model as text, as in `model: \"anthropic/claude-sonnet-5\"`, \
                       or choose it when you run the agent";
            self.notes.push(Note::Failed(self.project.problem(&found.path, why).fix(fix)));
        }
        let has_code = !model_scopes.is_empty() || limits.has_function;
        if has_code {
            self.kept.push(module.clone());
        }
        let matters = has_code || limits != UsageLimits::default();
        Ok((
            described.settings,
            matters.then_some(SessionSettings { module, model_scopes, limits }),
        ))
    }

    fn memory(&mut self, found: &Found, offers_tools: bool) -> Checked<MemoryBody> {
        let name = found.name.clone();
        let is_legal = |name: &str| ToolSpec::new(name, "", Value::Null).validate().is_ok();
        if !is_legal(&name) {
            let problem = self.project.problem(&found.path, "cannot name a memory slot");
            return Err(vec![problem.fix("use only ASCII letters, digits, `_` and `-`")]);
        }
        let (module, parts) = self.describe(DescribeMemory {}, found)?;
        // A provider's own tools are not known yet, and their names have at least one letter.
        let longest_tool = match parts.file {
            _ if parts.has_tools => Some("x"),
            Some(_) => Some("remove_memory"),
            None => None,
        };
        if let Some(tool) = longest_tool
            && offers_tools
            && !is_legal(&format!("{name}__{tool}"))
        {
            let message = format!("names a memory slot whose tools cannot be called `{name}__…`");
            let fix = "rename it: a tool's name has at most 64 characters, and `eve__` is reserved";
            return Err(vec![self.project.problem(&found.path, message).fix(fix)]);
        }
        self.freeze_variables(found);
        let version = self.sources().source_digest(&module).to_string();
        self.sources().keep_schema_converter(&module);
        self.kept.push(module.clone());
        Ok(MemoryBody { module, name, version, offers_tools, parts })
    }

    fn tool(&mut self, found: &Found) -> Checked<ToolFile> {
        let (module, form) = self.describe(DescribeTool {}, found)?;
        if !matches!(form, Some(Form::Dynamic(_))) {
            self.freeze_variables(found);
        }
        let Some(form) = form else { return Ok(ToolFile::Disabled) };
        let (name, version) =
            (found.name.clone(), self.sources().source_digest(&module).to_string());
        let file = match form {
            Form::Dynamic(scopes) => ToolFile::Dynamic(DynamicToolsBody {
                module: module.clone(),
                name,
                scopes,
                version,
            }),
            Form::Static(tool) => {
                let mut body = ToolBody::described(&module, name, version, tool);
                let refusal = |why: String| vec![self.project.problem(&found.path, why)];
                body.spec.validate().map_err(|error| refusal(error.to_string()))?;
                if !body.checks_input {
                    Schema::compile(&body.spec.input_schema).map_err(|why| {
                        refusal(format!("`inputSchema` is not a JSON Schema: {why}"))
                    })?;
                }
                let mut compiled = Hasher::default();
                for (id, module) in self.sources().graph(&module) {
                    compiled.field(id).field(&module.code);
                }
                body.format_1_version = Some(compiled.finish().to_string());
                ToolFile::Static(body)
            }
        };
        if matches!(file, ToolFile::Dynamic(_)) {
            self.sources().keep_schema_converter(&module);
        }
        self.kept.push(module);
        Ok(file)
    }

    fn finish(mut self: Box<Self>) -> Findings {
        let modules = self.sources.get().map(|sources| sources.pruned_graph(&self.kept));
        let modules = modules.unwrap_or_default();
        for name in self.options.stand_ins.keys() {
            if !self.sources().reach(&Target::StandIn(name.clone())) {
                let fix = "name a package, or a file by its path from the agent folder";
                let problem = Diagnostic::new(name, "has a stand-in, but no module imports it");
                self.notes.push(Note::Failed(problem.fix(fix)));
            }
        }
        self.notes.extend(self.recorder.refusals.lock().drain(..).map(Note::Failed));
        let frozen_variables = self.warnings_for_variables();
        let Self { notes, was_late, may_recover, .. } = *self;
        Findings { modules, notes, frozen_variables, was_late, may_recover }
    }
}

impl Evaluator {
    pub(super) fn new(
        project: &Project,
        options: &EngineOptions,
        variables: &Variables,
        kind: EngineKind,
    ) -> Result<Self, Diagnostic> {
        // Even with no module to read them, they hold the model's key.
        project.inputs.note(Input::Variable(MODE.into()));
        for file in env_files(&project.root, variables) {
            project.inputs.note(Input::Content(file));
        }
        Ok(Self {
            engine: engine(kind, &project.root, variables)?,
            kind,
            project: project.clone(),
            options: options.clone(),
            variables: variables.clone(),
            sources: OnceLock::new(),
            recorder: Arc::new(Recorder::new(project.inputs.clone())),
            runner: None,
            kept: Vec::new(),
            has_run: BTreeMap::new(),
            inherited: Reads::default(),
            frozen_variables: BTreeMap::new(),
            late: BTreeMap::new(),
            notes: Vec::new(),
            was_late: false,
            may_recover: false,
        })
    }

    fn sources(&self) -> &Arc<Sources> {
        self.sources.get_or_init(|| {
            let names = self.options.stand_ins.keys();
            let stand_ins = names.map(|name| (name.clone(), self.project.agent.join(name)));
            Arc::new(Sources::new(Arc::new(self.project.clone()), stand_ins.collect(), self.kind))
        })
    }

    fn traced(&self) -> Traced {
        Traced::new(self.sources().clone())
    }

    fn describe<T>(
        &mut self,
        request: impl Request<Answer = Described<T>>,
        found: &Found,
    ) -> Checked<(ModuleId, T)> {
        let id = self.sources().entry(&found.path);
        let modules = self.sources().check(&id)?;
        let answer = match modules.iter().find_map(|module| self.late.get(module)) {
            Some(failure) => Err(failure.clone()),
            None => {
                let runner = match self.runner.take().filter(Runner::is_fit) {
                    Some(runner) => runner,
                    None => self.start(&id).map_err(|problem| [problem])?,
                };
                let answer = self.run(&runner, &id, &request).map_err(|it| self.with_hint(it));
                self.runner = Some(runner);
                self.account_for(modules, answer.as_ref().err());
                answer
            }
        };
        let Described { definition, unused, .. } =
            answer.map_err(|failure| [failure.locate(&id, &self.traced())])?;
        for field in unused {
            let message = format!("sets `{field}`, which eve-instr does not use");
            self.notes.push(Note::Unsupported(self.project.problem(&found.path, message)));
        }
        Ok((id, definition))
    }

    fn start(&self, module: &str) -> Result<Runner, Diagnostic> {
        let (sources, recorder) = (Arc::new(self.traced()), self.recorder.clone());
        let mut setup =
            self.options.setup(sources, &self.project.root, &self.variables, recorder)?;
        setup.observer = Some(self.recorder.clone());
        Runner::start(&*self.engine, Arc::new(setup))
            .map_err(|failure| Diagnostic::new(module, failure.message))
    }

    fn run<R: Request>(
        &self,
        runner: &Runner,
        id: &str,
        request: &R,
    ) -> Result<R::Answer, Failure> {
        *self.recorder.reads.lock() = Reads::default();
        *self.recorder.caught.lock() = None;
        self.recorder.loading.lock().clear();
        let allowed = self.options.limits.module_deadline;
        let answer =
            block_on(runner.run(id.into(), request, None), Instant::now().checked_add(allowed));
        answer.unwrap_or_else(|| {
            let mut failure = Failure::new(format!("did not finish loading within {allowed:?}"));
            failure.fix = Some(
                "look for an `await` that gets no answer, or build again if the machine was busy"
                    .into(),
            );
            failure.is_late = true;
            Err(failure.blaming(self.recorder.loading.lock().last().map(|id| id.as_str().into())))
        })
    }

    /// A package may catch a refusal, such as that of its addon, and throw an error of its own.
    fn with_hint(&self, mut failure: Failure) -> Failure {
        if failure.fix.is_none() && !failure.is_unsupported {
            let caught = self.recorder.caught.lock().take();
            failure.fix = caught.map(|refusal| format!("before that, {refusal}"));
        }
        failure
    }

    /// Notes what the `modules` of a definition have just read, and how they failed if they did.
    fn account_for(&mut self, modules: BTreeSet<ModuleId>, failure: Option<&Failure>) {
        let read = self.recorder.reads.lock().clone();
        self.inherited = Reads::default();
        for module in modules {
            if let Some(earlier) = self.has_run.get(&module) {
                self.inherited.volatile.extend(&earlier.volatile);
                self.inherited.variables.extend(earlier.variables.iter().cloned());
            } else {
                self.has_run.insert(module.clone(), read.of_module(&module));
            }
        }
        // No input can stand for what was read unseen, so the build must not be kept.
        self.may_recover |= read.volatile.contains(UNSEEN);
        let Some(failure) = failure else { return };
        let used_network = [&read, &self.inherited].iter().any(|it| it.volatile.contains(NETWORK));
        // Only the limit on CPU time is sure to be passed again.
        self.may_recover |= used_network || failure.spoils_instance != failure.is_late;
        self.was_late |= failure.is_late;
        if failure.is_late
            && let Some(module) = self.recorder.loading.lock().pop()
        {
            self.late.insert(module, failure.clone());
        }
    }

    fn note_if_frozen(&mut self, found: &Found) {
        self.freeze_variables(found);
        let own = self.recorder.reads.lock().volatile.clone();
        let (verb, read) = if own.is_empty() {
            ("imports code that may have read", &self.inherited.volatile)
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

    /// Records that the manifest depends on the variables that the latest definition has read.
    fn freeze_variables(&mut self, found: &Found) {
        for name in self.recorder.reads.lock().variables.union(&self.inherited.variables) {
            let files = self.frozen_variables.entry(name.clone()).or_default();
            files.push(self.project.name_of(&found.path));
        }
    }

    fn warnings_for_variables(&self) -> Vec<Diagnostic> {
        let environment = environment(&self.project.root, &self.variables).ok();
        let warning = |(name, files): (&String, &Vec<String>)| {
            let is_set = environment.as_ref().is_some_and(|it| it.get(name).is_some());
            let unset = if is_set { "" } else { ", which is not set" };
            let others = match files.len() - 1 {
                0 => String::new(),
                1 => "and 1 other file ".into(),
                count => format!("and {count} other files "),
            };
            let message = format!("{others}read the variable {name} while building{unset}");
            let fix = "what came of it is fixed in the manifest, so build with the value that \
                       production has";
            Diagnostic::new(&files[0], message).fix(fix)
        };
        self.frozen_variables.iter().map(warning).collect()
    }
}

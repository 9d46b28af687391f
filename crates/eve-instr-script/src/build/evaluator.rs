//! Asks an engine what each module defines, and checks the response.

use std::{
    collections::BTreeMap,
    path::Path,
    sync::{Arc, OnceLock},
    time::Instant,
};

use eve_instr_model::{Hasher, Instruction, Settings, memory::MemorySlot};
use eve_instr_schema::Schema;

use super::{
    frozen::FrozenReadTracker,
    recorder::{NETWORK, ReadRecorder, UNSEEN},
    traced::TracedModules,
};
use crate::{
    compiler::ProjectModules,
    definitions::{
        ApprovalBody, BuildReport, DefinitionResult, DynamicToolsBody, InstructionBody, MemoryBody,
        SessionSettings, SkillBody, ToolBody, ToolFile, UsageLimits,
    },
    diagnostic::{Diagnostic, Note},
    engine::{
        Engine, Failure, InstanceRunner, block_on,
        requests::{
            DescribeApproval, DescribeInstruction, DescribeMemory, DescribeSettings, DescribeSkill,
            DescribeTool, DescribedDefinition, HasApproval, Request, StaticOrDynamic,
        },
    },
    engines::{EngineOptions, find_engine},
    module::{EngineKind, ModuleId, Target},
    paths::relative_path,
    project::ProjectFiles,
};

/// Evaluates the modules of one build. They run in one instance, in order, so each runs once.
///
/// Each method takes the `path` of a definition's file, and returns the definition or its problems.
pub struct Evaluator {
    project: Arc<dyn ProjectFiles>,
    options: EngineOptions,
    kind: EngineKind,
    engine: Arc<dyn Engine>,
    sources: OnceLock<Arc<ProjectModules>>,
    recorder: Arc<ReadRecorder>,
    runner: Option<InstanceRunner>,
    /// The modules that sessions will run.
    entries: Vec<ModuleId>,
    frozen: FrozenReadTracker,
    /// The modules that timed out. Later definitions that import them fail without running.
    timed_out: BTreeMap<ModuleId, Failure>,
    report: BuildReport,
}

impl Evaluator {
    /// An evaluator on the engine `kind`. No instance starts until there is a module to run.
    pub fn new(
        options: &EngineOptions,
        project: Arc<dyn ProjectFiles>,
        kind: EngineKind,
    ) -> Result<Self, Diagnostic> {
        Ok(Self {
            engine: find_engine(kind, &*project)?,
            recorder: Arc::new(ReadRecorder::new(project.clone())),
            project,
            options: options.clone(),
            kind,
            sources: OnceLock::new(),
            runner: None,
            entries: Vec::new(),
            frozen: FrozenReadTracker::default(),
            timed_out: BTreeMap::new(),
            report: BuildReport::default(),
        })
    }

    /// Evaluates an instruction.
    pub fn instruction(&mut self, path: &Path) -> DefinitionResult<InstructionBody> {
        Ok(match self.describe(DescribeInstruction {}, path)? {
            (_, StaticOrDynamic::Static((role, content))) => {
                self.freeze_text(path);
                InstructionBody::Static(Instruction::new(role, content))
            }
            (module, StaticOrDynamic::Dynamic(scopes)) => {
                self.entries.push(module.clone());
                InstructionBody::Dynamic { module, scopes }
            }
        })
    }

    /// Evaluates the skill called `name`.
    pub fn skill(&mut self, path: &Path, name: &str) -> DefinitionResult<SkillBody> {
        Ok(match self.describe(DescribeSkill { name: name.into() }, path)? {
            (_, StaticOrDynamic::Static(skill)) => {
                self.freeze_text(path);
                SkillBody::Static(skill)
            }
            (module, StaticOrDynamic::Dynamic(_)) => {
                self.entries.push(module.clone());
                SkillBody::Dynamic { module, name: name.into() }
            }
        })
    }

    /// Evaluates `agent.ts`. Returns its fixed settings, and the parts that take effect in sessions, if any.
    pub fn settings(
        &mut self,
        path: &Path,
    ) -> DefinitionResult<(Settings, Option<SessionSettings>)> {
        let (module, described) = self.describe(DescribeSettings {}, path)?;
        if let Some(options) = &described.settings.model_options {
            let refusal = options.refuse_secrets("modelOptions");
            refusal.map_err(|error| vec![self.problem(path, error.to_string())])?;
        }
        let (model_scopes, limits) = (described.model_scopes, described.limits);
        self.report.omits_default_tools = described.omits_default_tools;
        if model_scopes.is_empty() {
            self.freeze_text(path);
        } else {
            self.freeze_variables(path);
        }
        if let Some(why) = described.unusable_model {
            let fix = "to call it, pass `--model PROVIDER/NAME`; for a server of your own, pass \
                       `--model openai/NAME --base-url URL`";
            self.report.notes.push(Note::Failed(self.problem(path, why).fix(fix)));
        }
        let has_code = !model_scopes.is_empty() || limits.has_function;
        if has_code {
            self.entries.push(module.clone());
        }
        let applies = has_code || limits != UsageLimits::default();
        Ok((
            described.settings,
            applies.then_some(SessionSettings { module, model_scopes, limits }),
        ))
    }

    /// Evaluates the `approval` of an `agent.ts`, independently of its other fields. `is_named` says whether
    /// the source mentions that field anywhere, even under a condition that only production meets. An
    /// evaluation error is returned only if the file may have a policy.
    pub fn approval(
        &mut self,
        path: &Path,
        is_named: impl FnOnce() -> bool,
    ) -> DefinitionResult<Option<ApprovalBody>> {
        let (module, is_set) = match self.describe(DescribeApproval {}, path) {
            Ok(described) => described,
            Err(causes) => {
                // `is_named` does not search packages, and a package may set the field too.
                let has_policy =
                    is_named() || matches!(self.describe(HasApproval {}, path), Ok((_, true)));
                return if has_policy { Err(causes) } else { Ok(None) };
            }
        };
        if is_set.is_none() && !is_named() {
            return Ok(None);
        }
        self.entries.push(module.clone());
        Ok(Some(match is_set {
            Some(true) => ApprovalBody::Set(module),
            _ => ApprovalBody::Unset(module),
        }))
    }

    /// Evaluates the memory slot called `name`.
    pub fn memory(
        &mut self,
        path: &Path,
        name: &str,
        offers_tools: bool,
    ) -> DefinitionResult<MemoryBody> {
        let check_name = |evaluator: &Self, tool| {
            MemorySlot::check_name(name, tool)
                .map_err(|error| vec![evaluator.problem(path, error.to_string())])
        };
        check_name(self, None)?;
        let (module, parts) = self.describe(DescribeMemory {}, path)?;
        let version = self.sources().source_digest(&module).to_string();
        let body = MemoryBody { module, name: name.into(), version, offers_tools, parts };
        check_name(self, body.longest_tool_name())?;
        self.freeze_variables(path);
        self.sources().keep_schema_converter(&body.module);
        self.entries.push(body.module.clone());
        Ok(body)
    }

    /// Evaluates the tool called `name`.
    pub fn tool(&mut self, path: &Path, name: &str) -> DefinitionResult<ToolFile> {
        let (module, form) = self.describe(DescribeTool {}, path)?;
        // A tool gets no note about the clock, which the clients that it imports often read as they load.
        if !matches!(form, Some(StaticOrDynamic::Dynamic(_))) {
            self.freeze_variables(path);
        }
        let Some(form) = form else { return Ok(ToolFile::Disabled) };
        let (name, version) = (name.into(), self.sources().source_digest(&module).to_string());
        let file = match form {
            StaticOrDynamic::Dynamic(scopes) => {
                self.sources().keep_schema_converter(&module);
                let module = module.clone();
                ToolFile::Dynamic(DynamicToolsBody { module, name, scopes, version })
            }
            StaticOrDynamic::Static(tool) => {
                let mut body = tool.into_body(&module, name, version);
                self.check_tool(&body).map_err(|why| [self.problem(path, why)])?;
                let mut compiled = Hasher::default();
                for (id, module) in self.sources().graph(&module) {
                    compiled.field(id).field(&module.code);
                }
                body.format_1_version = Some(compiled.finish().to_string());
                ToolFile::Static(body)
            }
        };
        self.entries.push(module);
        Ok(file)
    }

    /// Ends the build. The report includes the code that sessions need.
    pub fn finish(mut self) -> BuildReport {
        if let Some(sources) = self.sources.get() {
            self.report.modules = sources.pruned_graph(&self.entries);
            let environment = self.project.environment();
            self.report.frozen_variables =
                environment.map(|it| self.frozen.variable_warnings(&it)).unwrap_or_default();
        }
        for name in self.options.stand_ins.keys() {
            if !self.sources().reach(&Target::StandIn(name.clone())) {
                let fix = "name a package, or a file by its path from the agent folder";
                let problem = Diagnostic::new(name, "has a stand-in, but no module imports it");
                self.report.notes.push(Note::Failed(problem.fix(fix)));
            }
        }
        self.report.notes.extend(self.recorder.refusals.lock().drain(..).map(Note::Failed));
        self.report
    }

    fn check_tool(&self, body: &ToolBody) -> Result<(), String> {
        body.spec.validate().map_err(|error| error.to_string())?;
        if !body.checks_input {
            Schema::compile(body.spec.input_schema.as_str())
                .map_err(|why| format!("`inputSchema` is not a JSON Schema: {why}"))?;
        }
        Ok(())
    }

    fn problem(&self, path: &Path, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(relative_path(self.project.root(), path), message)
    }

    fn freeze_variables(&mut self, path: &Path) {
        self.frozen.freeze_variables(&relative_path(self.project.root(), path));
    }

    fn freeze_text(&mut self, path: &Path) {
        self.freeze_variables(path);
        let warning = self.frozen.volatile_warning(&relative_path(self.project.root(), path));
        self.report.notes.extend(warning.map(Note::Frozen));
    }

    fn sources(&self) -> &Arc<ProjectModules> {
        self.sources.get_or_init(|| {
            let names = self.options.stand_ins.keys();
            let stand_ins = names.map(|name| (name.clone(), self.project.stand_in_path(name)));
            Arc::new(ProjectModules::new(self.project.clone(), stand_ins.collect(), self.kind))
        })
    }

    fn traced(&self) -> TracedModules {
        TracedModules::new(self.sources().clone())
    }

    fn describe<T>(
        &mut self,
        request: impl Request<Response = DescribedDefinition<T>>,
        path: &Path,
    ) -> DefinitionResult<(ModuleId, T)> {
        let id = self.sources().entry(path);
        let modules = self.sources().check(&id)?;
        let response = match modules.iter().find_map(|module| self.timed_out.get(module)) {
            Some(failure) => Err(failure.clone()),
            None => {
                let runner = match self.runner.take().filter(InstanceRunner::is_usable) {
                    Some(runner) => runner,
                    None => self.start(&id).map_err(|problem| [problem])?,
                };
                let response = self.run(&runner, &id, &request);
                self.runner = Some(runner);
                self.frozen.record(modules, self.recorder.reads.lock().clone());
                // Reads by a child process or an addon cannot be tracked, so do not cache the build.
                self.report.may_recover |= self.frozen.depends_on(UNSEEN);
                response.map_err(|failure| self.record_failure(failure))
            }
        };
        let DescribedDefinition { definition, unused, forms } =
            response.map_err(|failure| [failure.locate(&id, &self.traced())])?;
        let file = relative_path(self.project.root(), path);
        self.report.forms.extend(forms.into_iter().map(|form| (file.clone(), form)));
        for field in unused {
            let message = format!("sets `{field}`, which eve-instr does not use");
            self.report.notes.push(Note::Unsupported(self.problem(path, message)));
        }
        Ok((id, definition))
    }

    fn start(&self, module: &str) -> Result<InstanceRunner, Diagnostic> {
        let (sources, recorder) = (Arc::new(self.traced()), self.recorder.clone());
        let mut config = self.options.config(sources, &*self.project, recorder)?;
        let recorder = self.recorder.clone();
        config.observer = Some(Arc::new(move |read| recorder.observe(read)));
        InstanceRunner::start(&*self.engine, Arc::new(config))
            .map_err(|failure| Diagnostic::new(module, failure.message))
    }

    fn run<R: Request>(
        &self,
        runner: &InstanceRunner,
        id: &str,
        request: &R,
    ) -> Result<R::Response, Failure> {
        self.recorder.start_definition();
        let allowed = self.options.limits.module_deadline;
        let deadline = Instant::now().checked_add(allowed);
        block_on(runner.run(id.into(), request, None), deadline).unwrap_or_else(|| {
            let mut failure = Failure::new(format!("did not finish loading within {allowed:?}"));
            let fix =
                "look for an `await` that gets no answer, or build again if the machine was busy";
            (failure.fix, failure.timed_out) = (Some(fix.into()), true);
            Err(failure.blaming(self.recorder.loading.lock().last().map(|id| id.as_str().into())))
        })
    }

    /// Records whether `failure` may be cached. Returns it, with a hint if code caught a refusal first.
    fn record_failure(&mut self, mut failure: Failure) -> Failure {
        // A package may catch an "unsupported" error, as for its native addon, and throw its own error.
        if failure.fix.is_none() && !failure.is_unsupported {
            let caught = self.recorder.caught.lock().take();
            failure.fix = caught.map(|refusal| format!("before that, {refusal}"));
        }
        // An endless loop both times out and poisons its instance. A failure that does only one of
        // the two, such as a missed deadline or a lack of memory, may depend on the machine.
        let depends_on_machine = failure.poisons_instance != failure.timed_out;
        self.report.may_recover |= depends_on_machine || self.frozen.depends_on(NETWORK);
        self.report.timed_out |= failure.timed_out;
        if failure.timed_out
            && let Some(module) = self.recorder.loading.lock().pop()
        {
            self.timed_out.insert(module, failure.clone());
        }
        failure
    }
}

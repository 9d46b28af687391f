//! Turns one TypeScript or JavaScript file into plain JavaScript.
//!
//! A call that was parked in stored format 1 identifies its tool by a digest of this output, so the
//! output must not change. Code that only one engine needs is added when that engine links a
//! module.

use std::path::Path;

use oxc::{
    allocator::{Allocator, TakeIn},
    ast::{
        ast::{
            Argument, ArrowFunctionExpression, AwaitExpression, Expression, ForOfStatement,
            Function, Program, Statement, VariableDeclaration,
        },
        builder::AstBuilder,
    },
    ast_visit::{Visit, VisitMut, walk, walk_mut},
    codegen::{Codegen, CodegenOptions, CommentOptions},
    diagnostics::Diagnostics,
    parser::{ParseOptions, Parser},
    semantic::{ScopeFlags, SemanticBuilder},
    span::{SPAN, SourceType},
    transformer::{TransformOptions, Transformer},
};

use super::{
    imports::ImportScan,
    nesting::{self, NESTING},
};
use crate::{
    diagnostic::Diagnostic,
    module::{
        BORROWED_FROM_COMMONJS, CARRY, CARRY_THROUGH, DECLARATION_OF_MODULE, EXPORT_OF_MODULE,
        Module, ModuleFormat, is_installed,
    },
};

/// Compiles `source`. The module's specifiers are left unresolved.
pub(crate) fn compile(id: &str, source: &str) -> Result<Module, Vec<Diagnostic>> {
    let file = SourceFile::new(id, source);
    if let Some(offset) = nesting::runaway_bracket(source) {
        return Err(file.too_deep(offset));
    }
    nesting::with_room_for(source, || file.compile()).unwrap_or_else(|error| {
        Err(vec![Diagnostic::new(id, format!("cannot be compiled: {error}")).fix("split it")])
    })
}

struct SourceFile<'s> {
    id: &'s str,
    source: &'s str,
    line_starts: Vec<u32>,
}

impl<'s> SourceFile<'s> {
    fn new(id: &'s str, source: &'s str) -> Self {
        let breaks = source.match_indices('\n').map(|(offset, _)| offset as u32 + 1);
        Self { id, source, line_starts: std::iter::once(0).chain(breaks).collect() }
    }

    fn is_authors(&self) -> bool {
        !is_installed(self.id)
    }

    fn line(&self, offset: u32) -> u32 {
        self.line_starts.partition_point(|start| *start <= offset) as u32
    }

    fn compile(&self) -> Result<Module, Vec<Diagnostic>> {
        let allocator = Allocator::default();
        let mut program = self.parse(&allocator)?;
        let is_esm = program.source_type.is_module();

        let semantic = SemanticBuilder::new().with_check_syntax_error(true).with_enum_eval(true);
        let semantic = semantic.build(&program);
        self.check(&semantic.diagnostics)?;
        let scoping = semantic.semantic.into_scoping();
        let free: Vec<_> =
            scoping.root_unresolved_references().keys().map(ToString::to_string).collect();
        let (before, after) =
            if is_esm { surroundings(&program, free) } else { Default::default() };

        let mut options = TransformOptions::default();
        if !is_esm {
            options.env.module = oxc::transformer::Module::CommonJS;
        }
        let transformer = Transformer::new(&allocator, Path::new(self.id), &options);
        self.check(&transformer.build_with_scoping(scoping, &mut program).diagnostics)?;
        let scanned = ImportScan::of(&program, &|offset| self.line(offset));
        AwaitRewriter(AstBuilder::new(&allocator)).visit_program(&mut program);
        program.hashbang = None;
        if !is_esm {
            // The transformer marks a file that it emptied of imports with `export {}`.
            program.body.retain(|statement| !statement.is_module_declaration());
        }

        let (code, lines) = self.print(&program);
        Ok(Module {
            format: if is_esm { ModuleFormat::Esm } else { ModuleFormat::CommonJs },
            code: format!("{before}{code}{after}"),
            lines,
            awaits: is_esm && TopLevelAwaitFinder::is_in(&program),
            ..scanned
        })
    }

    /// The syntax decides between an ES module and CommonJS. `.mjs` and `.mts` files are always ES
    /// modules, and so is an author's file that exports nothing.
    fn parse<'a>(&self, allocator: &'a Allocator) -> Result<Program<'a>, Vec<Diagnostic>>
    where
        's: 'a,
    {
        let name = self.id.to_lowercase();
        let by_name = SourceType::from_path(&name).unwrap_or(SourceType::unambiguous());
        let always_esm = match name.rsplit('.').next() {
            Some("mjs" | "mts") => true,
            Some("js" | "ts") => self.is_authors() && !self.source.contains("export"),
            _ => false,
        };
        let source_type =
            if always_esm { by_name.with_module(true) } else { by_name.with_unambiguous(true) };
        let options =
            ParseOptions { allow_return_outside_function: !always_esm, ..ParseOptions::default() };
        let parsed = Parser::new(allocator, self.source, source_type).with_options(options).parse();
        self.check(&parsed.diagnostics)?;
        let mut program = parsed.program;
        if let Some(offset) = nesting::too_deep(&program) {
            return Err(self.too_deep(offset));
        }
        let only_typescripts_own = |statement: &Statement<'_>| {
            !statement.is_module_declaration() || is_export_assignment(statement)
        };
        let assigns_exports = program.body.iter().any(is_export_assignment);
        if !program.source_type.is_module()
            || assigns_exports && program.body.iter().all(only_typescripts_own)
        {
            program.source_type = program.source_type.with_commonjs(true);
        }
        Ok(program)
    }

    fn print(&self, program: &Program<'_>) -> (String, Vec<[u32; 3]>) {
        let options = CodegenOptions {
            comments: CommentOptions::disabled(),
            indent_width: 0,
            source_map_path: self.is_authors().then(|| self.id.into()),
            ..CodegenOptions::default()
        };
        let printed = Codegen::new().with_options(options).build(program);
        let tokens = printed.map.iter().flat_map(|map| map.get_tokens());
        let mut lines: Vec<_> = tokens
            .map(|at| [at.get_dst_line() + 1, at.get_dst_col(), at.get_src_line() + 1])
            .collect();
        lines.dedup_by_key(|[.., source_line]| *source_line);
        // The engine takes code as a C string, so escape NULs. After printing, they occur only in literals.
        (printed.code.replace('\0', r"\x00"), lines)
    }

    fn check(&self, diagnostics: &Diagnostics) -> Result<(), Vec<Diagnostic>> {
        let problems = diagnostics.errors().map(|error| {
            let line = error.labels.last().map(|label| self.line(label.offset()));
            let fix = error.help.as_deref().unwrap_or("correct the syntax there");
            Diagnostic::new(self.id, error.message.trim_end_matches('.')).at(line).fix(fix)
        });
        let problems: Vec<_> = problems.collect();
        if problems.is_empty() { Ok(()) } else { Err(problems) }
    }

    fn too_deep(&self, offset: u32) -> Vec<Diagnostic> {
        let message = format!("nests deeper than the limit of {NESTING} levels");
        vec![Diagnostic::new(self.id, message).at(self.line(offset)).fix("flatten it")]
    }
}

fn is_export_assignment(statement: &Statement<'_>) -> bool {
    matches!(statement, Statement::TSExportAssignment(_))
}

/// The prefix and suffix that define the CommonJS variables, such as `require`, among an ES module's `free`
/// variables. The prefix has no line break, so lines keep their numbers.
fn surroundings(program: &Program<'_>, mut free: Vec<String>) -> (String, &'static str) {
    for statement in &program.body {
        match statement {
            Statement::TSImportEqualsDeclaration(_) => free.push("require".into()),
            Statement::TSExportAssignment(_) => free.push("module".into()),
            _ => {}
        }
    }
    let uses = |name: &str| free.iter().any(|free| free == name);
    let borrowed = BORROWED_FROM_COMMONJS.iter().filter(|(name, _)| uses(name));
    let before: String = borrowed.map(|(_, declaration)| *declaration).collect();
    let exports_nothing = program.body.iter().all(|statement| {
        !statement.is_module_declaration()
            || matches!(statement, Statement::ImportDeclaration(_))
            || is_export_assignment(statement)
    });
    if uses("module") && exports_nothing {
        (before + DECLARATION_OF_MODULE, EXPORT_OF_MODULE)
    } else {
        (before, "")
    }
}

/// Wraps each awaited value in a function of `js/current.js`. QuickJS has no other way to tell whether the
/// code that resumes after an `await` is inside a `ctx.memo` callback.
struct AwaitRewriter<'a>(AstBuilder<'a>);

impl<'a> AwaitRewriter<'a> {
    fn wrap(&self, function: &'static str, value: &mut Expression<'a>) {
        let callee = Expression::new_identifier(SPAN, function, &self.0);
        let arguments = [Argument::from(value.take_in(&self.0))];
        *value = Expression::new_call_expression(SPAN, callee, None, arguments, false, &self.0);
    }
}

impl<'a> VisitMut<'a> for AwaitRewriter<'a> {
    fn visit_await_expression(&mut self, node: &mut AwaitExpression<'a>) {
        walk_mut::walk_await_expression(self, node);
        self.wrap(CARRY, &mut node.argument);
    }

    fn visit_for_of_statement(&mut self, node: &mut ForOfStatement<'a>) {
        walk_mut::walk_for_of_statement(self, node);
        if node.r#await {
            self.wrap(CARRY_THROUGH, &mut node.right);
        }
    }
}

/// Looks for an `await` outside any function.
struct TopLevelAwaitFinder(bool);

impl TopLevelAwaitFinder {
    fn is_in(program: &Program<'_>) -> bool {
        let mut search = Self(false);
        search.visit_program(program);
        search.0
    }
}

impl<'a> Visit<'a> for TopLevelAwaitFinder {
    fn visit_function(&mut self, _: &Function<'a>, _: ScopeFlags) {}

    fn visit_arrow_function_expression(&mut self, _: &ArrowFunctionExpression<'a>) {}

    fn visit_await_expression(&mut self, _: &AwaitExpression<'a>) {
        self.0 = true;
    }

    fn visit_for_of_statement(&mut self, node: &ForOfStatement<'a>) {
        self.0 |= node.r#await;
        walk::walk_for_of_statement(self, node);
    }

    fn visit_variable_declaration(&mut self, node: &VariableDeclaration<'a>) {
        self.0 |= node.kind.is_await();
        walk::walk_variable_declaration(self, node);
    }
}

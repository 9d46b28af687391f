//! Summarises an ES module as parts that can be kept or left out, with the names that each part
//! uses.

use std::collections::BTreeMap;

use oxc::{
    allocator::Allocator,
    ast::ast::{
        CallExpression, ExportSpecifier, Expression, IdentifierReference,
        ImportDeclarationSpecifier, ImportExpression, MemberExpression, ModuleExportName,
        Statement, StaticMemberExpression, TaggedTemplateExpression,
    },
    ast_visit::{Visit, walk},
    parser::Parser,
    semantic::{Scoping, SemanticBuilder, SymbolId},
    span::{GetSpan, SourceType, Span},
};
use serde_json::json;

use super::{
    effects::EffectAnalysis,
    receivers::{FunctionKind, classify_functions},
};
use crate::compiler::imports::literal;

/// A chain of property accesses, and how the last is used. `z.string()` calls the path `["string"]`.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct MemberAccess {
    pub(super) path: Vec<String>,
    pub(super) kind: AccessKind,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum AccessKind {
    /// The value may be used in any way. With an empty path, every export of the module is needed.
    #[default]
    Read,
    /// The value only has to exist, as for an import that nothing has used yet.
    Link,
    /// The value is called, with the object that holds it as `this`.
    MethodCall,
}

impl MemberAccess {
    pub(super) const LINK: Self = Self { path: Vec::new(), kind: AccessKind::Link };
}

/// Where a top-level name is declared, or where it is imported from.
#[derive(Clone, Default)]
pub(super) struct Binding {
    /// The indices of the parts that declare the name.
    pub(super) parts: Vec<usize>,
    /// For an import, the specifier and the imported name. A namespace has no name.
    pub(super) source: Option<(String, Option<String>)>,
    /// What is known about the value, if it is a function that this module declares.
    pub(super) function: Option<FunctionKind>,
}

/// A top-level statement, or one name of an import or an export.
pub(super) struct ModulePart {
    pub(super) text: String,
    /// Each top-level name that the part refers to, and how.
    pub(super) uses: Vec<(Binding, MemberAccess)>,
    pub(super) has_effects: bool,
}

#[derive(Default)]
pub(super) struct ModuleSummary {
    pub(super) parts: Vec<ModulePart>,
    /// The specifiers of the static imports, in the order of evaluation.
    pub(super) requests: Vec<String>,
    pub(super) exports: BTreeMap<String, Binding>,
    /// Each `export * from`.
    pub(super) stars: Vec<Binding>,
}

impl ModuleSummary {
    /// Summarises plain JavaScript. Returns `None` if the module does not parse, or if it has an `eval`,
    /// which could use any name.
    pub(super) fn of(source: &str) -> Option<Self> {
        let allocator = Allocator::default();
        let parsed = Parser::new(&allocator, source, SourceType::mjs()).parse();
        let program = &parsed.program;
        let scoping = SemanticBuilder::new().build(program).semantic.into_scoping();
        let uses_eval = scoping.root_unresolved_references().keys().any(|name| *name == "eval");
        if uses_eval || parsed.diagnostics.errors().next().is_some() {
            return None;
        }
        let (summary, bindings) = Default::default();
        let effects = EffectAnalysis::new(&scoping);
        let mut builder = SummaryBuilder { source, scoping: &scoping, effects, summary, bindings };
        let code: Vec<_> = program.body.iter().filter_map(|it| builder.split(it)).collect();
        let import_of = |symbol| builder.bindings.get(&symbol)?.source.clone();
        let functions = classify_functions(program, &scoping, import_of);
        builder.bind_declarations(&code, &functions);
        for (part, statement) in code {
            let mut uses = ReferenceCollector { builder: &builder, found: Vec::new() };
            uses.visit_statement(statement);
            builder.summary.parts[part].uses = uses.found;
        }
        for statement in &program.body {
            if let Statement::ExportNamedDeclaration(export) = statement {
                export.specifiers.iter().try_for_each(|named| builder.export_local(named))?;
            }
        }
        Some(builder.summary)
    }
}

struct SummaryBuilder<'s> {
    source: &'s str,
    scoping: &'s Scoping,
    effects: EffectAnalysis<'s>,
    summary: ModuleSummary,
    /// The module's top-level names.
    bindings: BTreeMap<SymbolId, Binding>,
}

impl<'s> SummaryBuilder<'s> {
    fn text(&self, span: Span) -> &'s str {
        span.source_text(self.source)
    }

    fn add(
        &mut self,
        text: String,
        uses: Vec<(Binding, MemberAccess)>,
        has_effects: bool,
    ) -> usize {
        self.summary.parts.push(ModulePart { text, uses, has_effects });
        self.summary.parts.len() - 1
    }

    /// Adds the part `CLAUSE from "specifier"`, which imports `name`, or the whole module for `None`.
    fn link(&mut self, clause: &str, specifier: &str, name: Option<&str>) -> Binding {
        let source = Some((specifier.into(), name.map(Into::into)));
        let imported = Binding { source, ..Binding::default() };
        let uses = vec![(imported.clone(), MemberAccess::LINK)];
        let part = self.add(format!("{clause} from {}", json!(specifier)), uses, false);
        Binding { parts: vec![part], ..imported }
    }

    /// Adds the parts of `statement`. A statement that is neither an import nor a list of exports
    /// is one part, and is returned with that part's index.
    fn split<'n, 'a>(
        &mut self,
        statement: &'n Statement<'a>,
    ) -> Option<(usize, &'n Statement<'a>)> {
        let specifier = match statement {
            Statement::ImportDeclaration(import) => {
                for imported in import.specifiers.iter().flatten() {
                    self.effects.record_import(imported);
                    let text = self.text(imported.span());
                    let (clause, name) = match imported {
                        ImportDeclarationSpecifier::ImportSpecifier(named) => {
                            (format!("import {{ {text} }}"), Some(named.imported.name().as_str()))
                        }
                        ImportDeclarationSpecifier::ImportDefaultSpecifier(_) => {
                            (format!("import {text}"), Some("default"))
                        }
                        ImportDeclarationSpecifier::ImportNamespaceSpecifier(_) => {
                            (format!("import {text}"), None)
                        }
                    };
                    let binding = self.link(&clause, &import.source.value, name);
                    self.bindings.insert(imported.local().symbol_id(), binding);
                }
                &import.source
            }
            Statement::ExportFromDeclaration(export) => {
                for ExportSpecifier { span, local, exported, .. } in &export.specifiers {
                    let clause = format!("export {{ {} }}", self.text(*span));
                    let binding = self.link(&clause, &export.source.value, Some(&local.name()));
                    self.summary.exports.insert(exported.name().to_string(), binding);
                }
                &export.source
            }
            Statement::ExportAllDeclaration(export) => {
                if let Some(name) = &export.exported {
                    let clause = format!("export * as {}", self.text(name.span()));
                    let binding = self.link(&clause, &export.source.value, None);
                    self.summary.exports.insert(name.name().to_string(), binding);
                } else {
                    let star = self.link("export *", &export.source.value, None);
                    self.summary.stars.push(star);
                }
                &export.source
            }
            Statement::ExportNamedDeclaration(_) => return None,
            _ => {
                let text = self.text(statement.span()).into();
                let has_effects = self.effects.has_effects(statement);
                let part = self.add(text, Vec::new(), has_effects);
                if matches!(statement, Statement::ExportDefaultDeclaration(_)) {
                    let binding = Binding { parts: vec![part], ..Binding::default() };
                    self.summary.exports.insert("default".into(), binding);
                }
                return Some((part, statement));
            }
        };
        self.summary.requests.push(specifier.value.to_string());
        None
    }

    /// Finds the parts among `code` that declare each top-level name. A `var` may have several.
    fn bind_declarations(
        &mut self,
        code: &[(usize, &Statement<'_>)],
        functions: &BTreeMap<SymbolId, FunctionKind>,
    ) {
        let scoping = self.scoping;
        for symbol in scoping.iter_bindings_in(scoping.root_scope_id()) {
            let again = scoping.symbol_redeclarations(symbol).iter().map(|other| other.span);
            for span in again.chain([scoping.symbol_span(symbol)]) {
                let index = code.partition_point(|(_, it)| it.span().end <= span.start);
                let holder = code.get(index).filter(|(_, it)| it.span().contains_inclusive(span));
                let Some((part, statement)) = holder else { continue };
                let binding = self.bindings.entry(symbol).or_default();
                binding.parts.push(*part);
                binding.function = functions.get(&symbol).cloned();
                if matches!(statement, Statement::ExportDeclaration(_)) {
                    let name = scoping.symbol_name(symbol).into();
                    self.summary.exports.insert(name, Binding::default());
                }
            }
            if let Some(export) = self.summary.exports.get_mut(scoping.symbol_name(symbol))
                && export.parts.is_empty()
            {
                export.clone_from(&self.bindings[&symbol]);
            }
        }
    }

    /// Adds one name of an `export { … }`.
    fn export_local(&mut self, named: &ExportSpecifier<'_>) -> Option<()> {
        let ModuleExportName::IdentifierReference(local) = &named.local else { return None };
        let mut binding = self.binding(local)?.clone();
        let exists = vec![(binding.clone(), MemberAccess::LINK)];
        let text = format!("export {{ {} }}", self.text(named.span));
        binding.parts.push(self.add(text, exists, false));
        self.summary.exports.insert(named.exported.name().to_string(), binding);
        Some(())
    }

    fn binding(&self, name: &IdentifierReference<'_>) -> Option<&Binding> {
        self.bindings.get(&self.scoping.get_reference(name.reference_id.get()?).symbol_id()?)
    }
}

/// Collects the bindings that one statement refers to.
struct ReferenceCollector<'r> {
    builder: &'r SummaryBuilder<'r>,
    found: Vec<(Binding, MemberAccess)>,
}

impl ReferenceCollector<'_> {
    fn record(&mut self, name: &IdentifierReference<'_>, access: MemberAccess) {
        if let Some(binding) = self.builder.binding(name) {
            self.found.push((binding.clone(), access));
        }
    }

    fn member(&mut self, node: &StaticMemberExpression<'_>, kind: AccessKind) {
        let (mut path, mut object) = (vec![node.property.name.to_string()], &node.object);
        while let Expression::StaticMemberExpression(outer) = object {
            path.push(outer.property.name.to_string());
            object = &outer.object;
        }
        path.reverse();
        match object {
            Expression::Identifier(name) => self.record(name, MemberAccess { path, kind }),
            _ => self.visit_expression(object),
        }
    }

    /// Visits a callee. A method in parentheses or after `?.` still gets its object as `this`.
    fn callee(&mut self, callee: &Expression<'_>) {
        let member = match callee.without_parentheses() {
            Expression::ChainExpression(chain) => chain.expression.as_member_expression(),
            other => other.as_member_expression(),
        };
        if let Some(MemberExpression::StaticMemberExpression(method)) = member {
            self.member(method, AccessKind::MethodCall);
        } else {
            self.visit_expression(callee);
        }
    }
}

impl<'a> Visit<'a> for ReferenceCollector<'_> {
    fn visit_identifier_reference(&mut self, name: &IdentifierReference<'a>) {
        self.record(name, MemberAccess::default());
    }

    fn visit_static_member_expression(&mut self, node: &StaticMemberExpression<'a>) {
        self.member(node, AccessKind::Read);
    }

    fn visit_call_expression(&mut self, node: &CallExpression<'a>) {
        self.callee(&node.callee);
        self.visit_arguments(&node.arguments);
    }

    fn visit_tagged_template_expression(&mut self, node: &TaggedTemplateExpression<'a>) {
        self.callee(&node.tag);
        self.visit_template_literal(&node.quasi);
    }

    fn visit_import_expression(&mut self, node: &ImportExpression<'a>) {
        if let Some(specifier) = literal(&node.source) {
            let namespace = Binding { source: Some((specifier, None)), ..Binding::default() };
            self.found.push((namespace, MemberAccess::default()));
        }
        walk::walk_import_expression(self, node);
    }
}

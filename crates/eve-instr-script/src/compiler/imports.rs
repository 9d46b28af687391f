//! Finds what a module imports and requires.

use std::collections::{BTreeMap, BTreeSet};

use oxc::{
    ast::ast::{
        Argument, CallExpression, ExportAllDeclaration, ExportDefaultDeclaration,
        ExportFromDeclaration, Expression, ImportDeclaration, ImportDeclarationSpecifier,
        ImportExpression, Program, StaticMemberExpression,
    },
    ast_visit::{Visit, walk},
};

/// All that a module imports under one specifier.
#[derive(Default)]
pub(super) struct ImportRequest {
    pub(super) names: BTreeSet<String>,
    pub(super) whole: bool,
    /// The offset of the first static import of the specifier.
    pub(super) offset: Option<u32>,
}

#[derive(Default)]
pub(super) struct ImportScan {
    pub(super) imports: BTreeMap<String, ImportRequest>,
    pub(super) requires: BTreeSet<String>,
    /// Where the default export starts.
    pub(super) default_export: Option<u32>,
    /// The specifier behind each `import * as name`.
    namespaces: BTreeMap<String, String>,
}

impl ImportScan {
    pub(super) fn of(program: &Program<'_>) -> Self {
        let mut requests = Self::default();
        requests.visit_program(program);
        requests
    }

    fn statement(&mut self, specifier: &str, offset: u32) -> &mut ImportRequest {
        let request = self.imports.entry(specifier.into()).or_default();
        request.offset.get_or_insert(offset);
        request
    }
}

pub(super) fn literal(expression: &Expression<'_>) -> Option<String> {
    match expression {
        Expression::StringLiteral(text) => Some(text.value.to_string()),
        Expression::TemplateLiteral(text) => text.single_quasi().map(|text| text.to_string()),
        _ => None,
    }
}

impl<'a> Visit<'a> for ImportScan {
    fn visit_import_declaration(&mut self, node: &ImportDeclaration<'a>) {
        let specifier = node.source.value.as_str();
        self.statement(specifier, node.span.start);
        for binding in node.specifiers.iter().flatten() {
            let request = self.statement(specifier, node.span.start);
            match binding {
                ImportDeclarationSpecifier::ImportSpecifier(named) => {
                    request.names.insert(named.imported.name().to_string());
                }
                ImportDeclarationSpecifier::ImportDefaultSpecifier(_) => {
                    request.names.insert("default".into());
                }
                ImportDeclarationSpecifier::ImportNamespaceSpecifier(all) => {
                    request.whole = true;
                    self.namespaces.insert(all.local.name.to_string(), specifier.into());
                }
            }
        }
    }

    fn visit_export_from_declaration(&mut self, node: &ExportFromDeclaration<'a>) {
        let names = node.specifiers.iter().map(|named| named.local.name().to_string());
        self.statement(&node.source.value, node.span.start).names.extend(names);
    }

    fn visit_export_all_declaration(&mut self, node: &ExportAllDeclaration<'a>) {
        self.statement(&node.source.value, node.span.start).whole = true;
    }

    fn visit_export_default_declaration(&mut self, node: &ExportDefaultDeclaration<'a>) {
        self.default_export = Some(node.span.start);
        walk::walk_export_default_declaration(self, node);
    }

    fn visit_import_expression(&mut self, node: &ImportExpression<'a>) {
        if let Some(specifier) = literal(&node.source) {
            self.imports.entry(specifier).or_default().whole = true;
        }
        walk::walk_import_expression(self, node);
    }

    fn visit_call_expression(&mut self, node: &CallExpression<'a>) {
        if node.callee.is_specific_id("require") {
            let argument = node.arguments.first().and_then(Argument::as_expression);
            self.requires.extend(argument.and_then(literal));
        }
        walk::walk_call_expression(self, node);
    }

    /// `all.name` counts as a named import, so that an absent module can fail by that name.
    fn visit_static_member_expression(&mut self, node: &StaticMemberExpression<'a>) {
        if let Expression::Identifier(object) = &node.object
            && let Some(specifier) = self.namespaces.get(object.name.as_str())
            && let Some(request) = self.imports.get_mut(specifier)
        {
            request.names.insert(node.property.name.to_string());
        }
        if node.object.is_specific_id("module") && node.property.name == "exports" {
            self.default_export.get_or_insert(node.span.start);
        }
        walk::walk_static_member_expression(self, node);
    }
}

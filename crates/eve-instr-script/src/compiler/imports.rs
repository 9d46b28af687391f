//! Finds what a module imports and requires.

use std::collections::BTreeMap;

use oxc::{
    ast::ast::{
        Argument, CallExpression, ExportAllDeclaration, ExportDefaultDeclaration,
        ExportFromDeclaration, Expression, ImportDeclaration, ImportDeclarationSpecifier,
        ImportExpression, Program, StaticMemberExpression,
    },
    ast_visit::{Visit, walk},
};

use crate::module::{Import, Module, Target};

const UNRESOLVED: Target = Target::Broken(String::new());

pub(super) struct ImportScan<'s> {
    module: Module,
    /// Maps an offset in the source to its line number.
    line: &'s dyn Fn(u32) -> u32,
    /// Maps the `name` of each `import * as name` to its specifier.
    namespaces: BTreeMap<String, String>,
}

impl<'s> ImportScan<'s> {
    /// A module with only the imports, the `require` calls and the export line of `program`.
    pub(super) fn of(program: &Program<'_>, line: &'s dyn Fn(u32) -> u32) -> Module {
        let mut scan = Self { module: Module::default(), line, namespaces: BTreeMap::new() };
        scan.visit_program(program);
        scan.module
    }

    /// Finds or adds the import of `specifier`. Only a static import has an `offset`.
    fn import(&mut self, specifier: &str, offset: Option<u32>) -> &mut Import {
        let import = self.module.imports.entry(specifier.into()).or_insert(Import::of(UNRESOLVED));
        import.line = import.line.or(offset.map(self.line));
        import
    }
}

pub(super) fn literal(expression: &Expression<'_>) -> Option<String> {
    match expression {
        Expression::StringLiteral(text) => Some(text.value.to_string()),
        Expression::TemplateLiteral(text) => text.single_quasi().map(|text| text.to_string()),
        _ => None,
    }
}

impl<'a> Visit<'a> for ImportScan<'_> {
    fn visit_import_declaration(&mut self, node: &ImportDeclaration<'a>) {
        let specifier = node.source.value.as_str();
        self.import(specifier, Some(node.span.start));
        for binding in node.specifiers.iter().flatten() {
            let request = self.import(specifier, Some(node.span.start));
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
        self.import(&node.source.value, Some(node.span.start)).names.extend(names);
    }

    fn visit_export_all_declaration(&mut self, node: &ExportAllDeclaration<'a>) {
        self.import(&node.source.value, Some(node.span.start)).whole = true;
    }

    fn visit_export_default_declaration(&mut self, node: &ExportDefaultDeclaration<'a>) {
        self.module.export_line = Some((self.line)(node.span.start));
        walk::walk_export_default_declaration(self, node);
    }

    fn visit_import_expression(&mut self, node: &ImportExpression<'a>) {
        if let Some(specifier) = literal(&node.source) {
            self.import(&specifier, None).whole = true;
        }
        walk::walk_import_expression(self, node);
    }

    fn visit_call_expression(&mut self, node: &CallExpression<'a>) {
        if node.callee.is_specific_id("require") {
            let argument = node.arguments.first().and_then(Argument::as_expression);
            self.module.requires.extend(argument.and_then(literal).map(|it| (it, UNRESOLVED)));
        }
        walk::walk_call_expression(self, node);
    }

    /// Records `namespace.name` as a named import, so that the error for a missing export can name it.
    fn visit_static_member_expression(&mut self, node: &StaticMemberExpression<'a>) {
        if let Expression::Identifier(object) = &node.object
            && let Some(specifier) = self.namespaces.get(object.name.as_str())
            && let Some(request) = self.module.imports.get_mut(specifier)
        {
            request.names.insert(node.property.name.to_string());
        }
        if node.object.is_specific_id("module") && node.property.name == "exports" {
            self.module.export_line.get_or_insert((self.line)(node.span.start));
        }
        walk::walk_static_member_expression(self, node);
    }
}

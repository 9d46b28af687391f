//! Whether a declaration does anything besides giving its names a value.

use oxc::{
    ast::ast::{
        ArrowFunctionExpression, Expression, Function, PropertyDefinition, Statement,
        UnaryOperator, VariableDeclaration,
    },
    ast_visit::{Visit, walk},
    semantic::{IsGlobalReference, ScopeFlags, Scoping},
};

/// Globals that only make a value.
const PURE_GLOBALS: [&str; 6] = ["Map", "RegExp", "Set", "Symbol", "WeakMap", "WeakSet"];

/// Looks for an effect in the code that runs as a module loads. As in a bundler, reading a property
/// has none, and nor has a call that is marked `@__PURE__`.
struct Search<'s> {
    scoping: &'s Scoping,
    has_found: bool,
}

pub(super) fn has_effects(statement: &Statement<'_>, scoping: &Scoping) -> bool {
    let mut search = Search { scoping, has_found: false };
    search.visit_statement(statement);
    search.has_found
}

impl Search<'_> {
    fn is_pure(&self, callee: &Expression<'_>) -> bool {
        let name = match callee {
            Expression::StaticMemberExpression(member) if member.property.name == "for" => {
                member.object.get_identifier_reference()
            }
            _ => callee.get_identifier_reference(),
        };
        name.is_some_and(|name| {
            PURE_GLOBALS.contains(&name.name.as_str()) && name.is_global_reference(self.scoping)
        })
    }
}

impl<'a> Visit<'a> for Search<'_> {
    fn visit_function(&mut self, _: &Function<'a>, _: ScopeFlags) {}

    fn visit_arrow_function_expression(&mut self, _: &ArrowFunctionExpression<'a>) {}

    fn visit_property_definition(&mut self, node: &PropertyDefinition<'a>) {
        if node.r#static {
            walk::walk_property_definition(self, node);
        } else {
            self.visit_property_key(&node.key);
        }
    }

    fn visit_statement(&mut self, node: &Statement<'a>) {
        self.has_found |= !node.is_declaration() && !node.is_module_declaration();
        walk::walk_statement(self, node);
    }

    fn visit_variable_declaration(&mut self, node: &VariableDeclaration<'a>) {
        self.has_found |= node.kind.is_using();
        walk::walk_variable_declaration(self, node);
    }

    fn visit_expression(&mut self, node: &Expression<'a>) {
        self.has_found |= match node {
            Expression::CallExpression(call) => !call.pure && !self.is_pure(&call.callee),
            Expression::NewExpression(call) => !call.pure && !self.is_pure(&call.callee),
            Expression::UnaryExpression(unary) => unary.operator == UnaryOperator::Delete,
            Expression::AssignmentExpression(_)
            | Expression::AwaitExpression(_)
            | Expression::ChainExpression(_)
            | Expression::ImportExpression(_)
            | Expression::TaggedTemplateExpression(_)
            | Expression::UpdateExpression(_) => true,
            _ => false,
        };
        walk::walk_expression(self, node);
    }
}

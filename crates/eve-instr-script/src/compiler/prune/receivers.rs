//! Which functions never read `this`.
//!
//! `ns.f()` gives `f` the whole namespace `ns` as `this`. The rest of `ns` can be left out only if
//! `f` is proven not to look at it.

use std::collections::BTreeSet;

use oxc::{
    ast::ast::{
        BindingPattern, Declaration, Expression, Function, Program, Statement, ThisExpression,
    },
    ast_visit::{Visit, walk},
    semantic::{ScopeFlags, Scoping, SymbolId},
};

use super::effects::is_constant;

/// The top-level names of `program` that always hold such a function.
pub(super) fn functions_that_ignore_this(
    program: &Program<'_>,
    scoping: &Scoping,
) -> BTreeSet<SymbolId> {
    let mut symbols = BTreeSet::new();
    for statement in &program.body {
        let declaration = match statement {
            Statement::ExportDeclaration(export) => Some(&export.declaration),
            _ => statement.as_declaration(),
        };
        match declaration {
            Some(Declaration::FunctionDeclaration(function)) if !reads_this(function) => {
                symbols.extend(function.id.as_ref().map(|name| name.symbol_id()));
            }
            Some(Declaration::VariableDeclaration(variables)) => {
                for variable in &variables.declarations {
                    let ignores_this = match &variable.init {
                        Some(Expression::ArrowFunctionExpression(_)) => true,
                        Some(Expression::FunctionExpression(function)) => !reads_this(function),
                        _ => false,
                    };
                    if ignores_this && let BindingPattern::BindingIdentifier(name) = &variable.id {
                        symbols.insert(name.symbol_id());
                    }
                }
            }
            _ => {}
        }
    }
    symbols.retain(|&symbol| is_constant(scoping, symbol));
    symbols
}

fn reads_this(function: &Function<'_>) -> bool {
    struct FindThis(bool);

    impl<'a> Visit<'a> for FindThis {
        /// A nested function has its own `this`. An arrow function does not, and is visited.
        fn visit_function(&mut self, _: &Function<'a>, _: ScopeFlags) {}

        fn visit_this_expression(&mut self, _: &ThisExpression) {
            self.0 = true;
        }
    }

    let mut search = FindThis(false);
    walk::walk_function(&mut search, function, ScopeFlags::Function);
    search.0
}

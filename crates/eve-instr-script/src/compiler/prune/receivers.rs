//! Finds the functions that never read `this`.
//!
//! `ns.f()` passes the whole namespace `ns` to `f` as `this`. The other exports of `ns` can be pruned only if
//! `f` is proven not to read `this`.

use std::collections::BTreeMap;

use oxc::{
    ast::ast::{
        BindingPattern, Declaration, Expression, Function, Program, Statement, ThisExpression,
    },
    ast_visit::{Visit, walk},
    semantic::{ScopeFlags, Scoping, SymbolId},
};

use super::effects::is_constant;

/// What is known about a top-level constant that holds a function.
#[derive(Clone)]
pub(super) enum FunctionKind {
    /// The function never reads `this`.
    IgnoresThis,
    /// `(a) => (b) => …`. Neither the function nor its result reads `this`.
    ReturnsArrow,
    /// The result of calling the export `name` of the module `specifier`, as zod's `parse` is.
    ResultOfImport { specifier: String, name: String },
}

/// Classifies the top-level constants of `program`. For an imported symbol, `import_of` returns the specifier
/// and the imported name. A namespace import has no name.
pub(super) fn classify_functions(
    program: &Program<'_>,
    scoping: &Scoping,
    import_of: impl Fn(SymbolId) -> Option<(String, Option<String>)>,
) -> BTreeMap<SymbolId, FunctionKind> {
    let mut classifier = FunctionClassifier { scoping, import_of, functions: BTreeMap::new() };
    for statement in &program.body {
        let declaration = match statement {
            Statement::ExportDeclaration(export) => Some(&export.declaration),
            _ => statement.as_declaration(),
        };
        match declaration {
            Some(Declaration::FunctionDeclaration(function)) if !reads_this(function) => {
                if let Some(name) = &function.id {
                    classifier.record(name.symbol_id(), FunctionKind::IgnoresThis);
                }
            }
            Some(Declaration::VariableDeclaration(variables)) => {
                for variable in &variables.declarations {
                    if let BindingPattern::BindingIdentifier(name) = &variable.id
                        && let Some(kind) =
                            variable.init.as_ref().and_then(|it| classifier.kind(it))
                    {
                        classifier.record(name.symbol_id(), kind);
                    }
                }
            }
            _ => {}
        }
    }
    classifier.functions
}

struct FunctionClassifier<'s, F> {
    scoping: &'s Scoping,
    import_of: F,
    functions: BTreeMap<SymbolId, FunctionKind>,
}

impl<F: Fn(SymbolId) -> Option<(String, Option<String>)>> FunctionClassifier<'_, F> {
    fn record(&mut self, symbol: SymbolId, kind: FunctionKind) {
        if is_constant(self.scoping, symbol) {
            self.functions.insert(symbol, kind);
        }
    }

    fn kind(&self, value: &Expression<'_>) -> Option<FunctionKind> {
        match value {
            Expression::ArrowFunctionExpression(arrow) => Some(match arrow.get_expression() {
                Some(Expression::ArrowFunctionExpression(_)) => FunctionKind::ReturnsArrow,
                _ => FunctionKind::IgnoresThis,
            }),
            Expression::FunctionExpression(function) => {
                (!reads_this(function)).then_some(FunctionKind::IgnoresThis)
            }
            Expression::CallExpression(call) => self.result_of(&call.callee),
            _ => None,
        }
    }

    fn result_of(&self, callee: &Expression<'_>) -> Option<FunctionKind> {
        let (root, member) = match callee {
            Expression::StaticMemberExpression(it) => {
                (&it.object, Some(it.property.name.to_string()))
            }
            _ => (callee, None),
        };
        let reference = root.get_identifier_reference()?.reference_id();
        let symbol = self.scoping.get_reference(reference).symbol_id()?;
        if let (Some(FunctionKind::ReturnsArrow), None) = (self.functions.get(&symbol), &member) {
            return Some(FunctionKind::IgnoresThis);
        }
        let (specifier, imported) = (self.import_of)(symbol)?;
        Some(FunctionKind::ResultOfImport { specifier, name: imported.xor(member)? })
    }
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

//! Which top-level statements are proven to have no side effect.
//!
//! The proof is an allow-list. Anything that could run other code counts as an effect: a getter, an
//! iterator, a `toString` or a proxy's trap. The one thing taken on trust is a package's own
//! `@__PURE__` annotation, which bundlers honour too.

use std::collections::BTreeMap;

use oxc::{
    ast::ast::{
        Argument, ArrayExpressionElement, BinaryOperator, BindingPattern, Class, ClassElement,
        Declaration, ExportDefaultDeclarationKind, Expression, IdentifierReference,
        ImportDeclarationSpecifier, ObjectPropertyKind, PropertyKey, Statement, UnaryOperator,
        VariableDeclaration,
    },
    semantic::{Scoping, SymbolId},
};

/// Globals that every engine has, and whose members can be read with no effect.
const STANDARD_GLOBALS: &str = "Array BigInt Date Error Function Infinity JSON Map Math NaN Number \
    Object Promise RangeError Reflect RegExp Set String Symbol SyntaxError TypeError Uint8Array \
    WeakMap WeakSet undefined";

/// What is known about the value of an expression that has no side effect.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ValueKind {
    /// Converting it to a string or a number runs no code.
    Primitive,
    /// A standard global, or a member of one.
    Standard,
    /// A class that this module declares.
    Class,
    /// The object of an `import * as`, which has no getters.
    Namespace,
    Unknown,
}

/// Checks the top-level statements of one module, in order.
pub(super) struct EffectAnalysis<'s> {
    scoping: &'s Scoping,
    /// The top-level names declared so far that are never assigned again.
    constants: BTreeMap<SymbolId, ValueKind>,
}

impl<'s> EffectAnalysis<'s> {
    pub(super) fn new(scoping: &'s Scoping) -> Self {
        Self { scoping, constants: BTreeMap::new() }
    }

    pub(super) fn record_import(&mut self, import: &ImportDeclarationSpecifier<'_>) {
        if let ImportDeclarationSpecifier::ImportNamespaceSpecifier(namespace) = import {
            self.constants.insert(namespace.local.symbol_id(), ValueKind::Namespace);
        }
    }

    pub(super) fn has_effects(&mut self, statement: &Statement<'_>) -> bool {
        let proof = match statement {
            Statement::ExportDeclaration(export) => self.declaration(&export.declaration),
            Statement::ExportDefaultDeclaration(export) => match &export.declaration {
                ExportDefaultDeclarationKind::FunctionDeclaration(_) => Some(()),
                ExportDefaultDeclarationKind::ClassDeclaration(class) => self.class(class),
                other => other.as_expression().and_then(|value| self.value(value)).map(drop),
            },
            Statement::EmptyStatement(_) => Some(()),
            _ => statement.as_declaration().and_then(|declaration| self.declaration(declaration)),
        };
        proof.is_none()
    }

    // Each method below returns `None` unless it proves that its argument has no side effect.

    fn declaration(&mut self, declaration: &Declaration<'_>) -> Option<()> {
        match declaration {
            Declaration::FunctionDeclaration(_) => Some(()),
            Declaration::ClassDeclaration(class) => {
                self.class(class)?;
                self.record(class.id.as_ref()?.symbol_id(), ValueKind::Class);
                Some(())
            }
            Declaration::VariableDeclaration(variables) => self.variables(variables),
            _ => None,
        }
    }

    fn variables(&mut self, variables: &VariableDeclaration<'_>) -> Option<()> {
        (!variables.kind.is_using()).then_some(())?;
        for variable in &variables.declarations {
            // Destructuring runs getters and iterators.
            let BindingPattern::BindingIdentifier(name) = &variable.id else { return None };
            if let Some(initial) = &variable.init {
                let value = self.value(initial)?;
                self.record(name.symbol_id(), value);
            }
        }
        Some(())
    }

    fn record(&mut self, symbol: SymbolId, value: ValueKind) {
        if is_constant(self.scoping, symbol) {
            self.constants.insert(symbol, value);
        }
    }

    fn class(&self, class: &Class<'_>) -> Option<()> {
        class.decorators.is_empty().then_some(())?;
        if let Some(heritage) = &class.heritage {
            let parent = self.value(&heritage.expression)?;
            matches!(parent, ValueKind::Standard | ValueKind::Class).then_some(())?;
        }
        class.body.body.iter().try_for_each(|element| match element {
            ClassElement::MethodDefinition(method) if method.decorators.is_empty() => {
                self.key(&method.key)
            }
            ClassElement::PropertyDefinition(field) if field.decorators.is_empty() => {
                if let Some(initial) = field.value.as_ref().filter(|_| field.r#static) {
                    self.value(initial)?;
                }
                self.key(&field.key)
            }
            _ => None,
        })
    }

    fn key(&self, key: &PropertyKey<'_>) -> Option<()> {
        key.as_expression().map_or(Some(()), |computed| self.converted(computed))
    }

    /// Proves that evaluating `expression`, and converting it to a string or a number, has no side effect.
    fn converted(&self, expression: &Expression<'_>) -> Option<()> {
        matches!(self.value(expression)?, ValueKind::Primitive | ValueKind::Standard).then_some(())
    }

    fn value(&self, expression: &Expression<'_>) -> Option<ValueKind> {
        let unknown = |()| ValueKind::Unknown;
        let primitive = |()| ValueKind::Primitive;
        let all = |parts: &[&Expression<'_>]| parts.iter().try_for_each(|it| self.any(it));
        match expression.without_parentheses() {
            Expression::RegExpLiteral(_)
            | Expression::FunctionExpression(_)
            | Expression::ArrowFunctionExpression(_) => Some(ValueKind::Unknown),
            literal if literal.is_literal() => Some(ValueKind::Primitive),
            Expression::Identifier(name) => self.identifier(name),
            Expression::ClassExpression(class) => self.class(class).map(|()| ValueKind::Class),
            Expression::TemplateLiteral(template) => {
                template.expressions.iter().try_for_each(|it| self.converted(it)).map(primitive)
            }
            Expression::ArrayExpression(array) => {
                let element = |element: &ArrayExpressionElement<'_>| match element {
                    ArrayExpressionElement::Elision(_) => Some(()),
                    _ => self.any(element.as_expression()?),
                };
                array.elements.iter().try_for_each(element).map(unknown)
            }
            Expression::ObjectExpression(object) => {
                let property = |property: &ObjectPropertyKind<'_>| match property {
                    ObjectPropertyKind::ObjectProperty(property) => {
                        self.key(&property.key).and(self.any(&property.value))
                    }
                    ObjectPropertyKind::SpreadProperty(spread) => {
                        (self.value(&spread.argument)? == ValueKind::Namespace).then_some(())
                    }
                };
                object.properties.iter().try_for_each(property).map(unknown)
            }
            Expression::StaticMemberExpression(member) => match self.value(&member.object)? {
                ValueKind::Standard => Some(ValueKind::Standard),
                ValueKind::Namespace => Some(ValueKind::Unknown),
                _ => None,
            },
            Expression::UnaryExpression(unary) => match unary.operator {
                UnaryOperator::Delete => None,
                UnaryOperator::LogicalNot | UnaryOperator::Typeof | UnaryOperator::Void => {
                    self.any(&unary.argument).map(primitive)
                }
                _ => self.converted(&unary.argument).map(primitive),
            },
            Expression::BinaryExpression(binary) => match binary.operator {
                BinaryOperator::In | BinaryOperator::Instanceof => None,
                BinaryOperator::StrictEquality | BinaryOperator::StrictInequality => {
                    all(&[&binary.left, &binary.right]).map(primitive)
                }
                _ => self.converted(&binary.left).and(self.converted(&binary.right)).map(primitive),
            },
            Expression::LogicalExpression(logical) => {
                all(&[&logical.left, &logical.right]).map(unknown)
            }
            Expression::ConditionalExpression(choice) => {
                all(&[&choice.test, &choice.consequent, &choice.alternate]).map(unknown)
            }
            Expression::CallExpression(call) => self.call(call.pure, &call.callee, &call.arguments),
            Expression::NewExpression(call) => self.call(call.pure, &call.callee, &call.arguments),
            _ => None,
        }
    }

    fn any(&self, expression: &Expression<'_>) -> Option<()> {
        self.value(expression).map(drop)
    }

    /// Reading an unknown global counts as an effect, since it throws if the global does not exist.
    fn identifier(&self, name: &IdentifierReference<'_>) -> Option<ValueKind> {
        match self.scoping.get_reference(name.reference_id()).symbol_id() {
            Some(symbol) => {
                Some(self.constants.get(&symbol).copied().unwrap_or(ValueKind::Unknown))
            }
            None => {
                STANDARD_GLOBALS.split(' ').any(|it| name.name == it).then_some(ValueKind::Standard)
            }
        }
    }

    fn call(
        &self,
        is_annotated_pure: bool,
        callee: &Expression<'_>,
        arguments: &[Argument<'_>],
    ) -> Option<ValueKind> {
        let each = |check: &dyn Fn(&Expression<'_>) -> Option<()>| {
            arguments.iter().try_for_each(|argument| check(argument.as_expression()?))
        };
        if is_annotated_pure {
            return each(&|argument| self.any(argument)).map(|()| ValueKind::Unknown);
        }
        let global = match callee {
            Expression::StaticMemberExpression(member) if member.property.name == "for" => {
                &member.object
            }
            _ => callee,
        };
        let name = global.get_identifier_reference()?;
        self.scoping.get_reference(name.reference_id()).symbol_id().is_none().then_some(())?;
        match name.name.as_str() {
            "Symbol" => each(&|argument| self.converted(argument)).map(|()| ValueKind::Primitive),
            "RegExp" => each(&|argument| self.converted(argument)).map(|()| ValueKind::Unknown),
            "Set" => each(&|argument| match argument {
                Expression::ArrayExpression(_) => self.any(argument),
                _ => None,
            })
            .map(|()| ValueKind::Unknown),
            "Map" | "WeakMap" | "WeakSet" => arguments.is_empty().then_some(ValueKind::Unknown),
            _ => None,
        }
    }
}

/// Whether `symbol` is declared once and never assigned.
pub(super) fn is_constant(scoping: &Scoping, symbol: SymbolId) -> bool {
    !scoping.symbol_is_mutated(symbol) && scoping.symbol_redeclarations(symbol).is_empty()
}

//! Keeps deeply nested source from overflowing the compiler's stack, which would abort the process.
//!
//! The parser has no depth limit, so it gets a stack that is large enough for the deepest nesting
//! that its input could hold. Later passes only see trees within the limit.

use std::{io, thread};

use oxc::{
    ast::ast::{
        AssignmentTarget, BindingPattern, Expression, JSXChild, Program, Statement,
        TSNamespaceDeclaration, TSType,
    },
    ast_visit::{Visit, walk},
    span::GetSpan,
};

/// The maximum depth of nested expressions, statements, patterns or types in one module.
pub const NESTING: usize = 2000;
/// An upper bound on the stack that the parser uses for one token of nesting.
const STACK_PER_TOKEN: usize = if cfg!(debug_assertions) { 8 << 10 } else { 2 << 10 };
/// An upper bound on the stack that a later pass uses for one level of nesting.
const STACK_PER_LEVEL: usize = 32 << 10;
const STACK_BASE: usize = 1 << 20;

/// Runs `compile` on a stack that `source` cannot exhaust. Unused pages of the stack cost no memory.
pub(super) fn with_room_for<T: Send>(
    source: &str,
    compile: impl FnOnce() -> T + Send,
) -> io::Result<T> {
    let tokens = opening_tokens(source);
    let stack = STACK_BASE + tokens.min(NESTING) * STACK_PER_LEVEL;
    let stack = stack.saturating_add(tokens.saturating_mul(STACK_PER_TOKEN));
    thread::scope(|scope| {
        let compiling = thread::Builder::new().stack_size(stack).spawn_scoped(scope, compile)?;
        compiling.join().map_err(|_| io::Error::other("the compiler failed"))
    })
}

/// An upper bound on the tokens that can open a level: words, and punctuation that closes nothing.
fn opening_tokens(source: &str) -> usize {
    let mut in_word = false;
    let opens = |c: &char| {
        let was_in_word = std::mem::replace(&mut in_word, c.is_alphanumeric() || *c == '_');
        if in_word { !was_in_word } else { !c.is_whitespace() && !")]},;'\"".contains(*c) }
    };
    source.chars().filter(opens).count()
}

/// The offset where unclosed brackets first run far past the limit, found without parsing. The
/// margin allows for brackets in strings and comments.
pub(super) fn runaway_bracket(source: &str) -> Option<u32> {
    let mut depth = 0_usize;
    let position = source.bytes().position(|byte| {
        match byte {
            b'(' | b'[' | b'{' => depth += 1,
            b')' | b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth > 10 * NESTING
    });
    position.map(|offset| offset as u32)
}

/// Where `program` first nests deeper than the limit.
pub(super) fn too_deep(program: &Program<'_>) -> Option<u32> {
    let mut counter = DepthCounter::default();
    counter.visit_program(program);
    counter.too_deep
}

#[derive(Default)]
struct DepthCounter {
    depth: usize,
    too_deep: Option<u32>,
}

impl DepthCounter {
    fn descend(&mut self, node: &impl GetSpan, walk: impl FnOnce(&mut Self)) {
        if self.depth == NESTING {
            self.too_deep.get_or_insert(node.span().start);
            return;
        }
        self.depth += 1;
        walk(self);
        self.depth -= 1;
    }
}

impl<'a> Visit<'a> for DepthCounter {
    fn visit_expression(&mut self, node: &Expression<'a>) {
        self.descend(node, |counter| walk::walk_expression(counter, node));
    }

    fn visit_statement(&mut self, node: &Statement<'a>) {
        self.descend(node, |counter| walk::walk_statement(counter, node));
    }

    fn visit_binding_pattern(&mut self, node: &BindingPattern<'a>) {
        self.descend(node, |counter| walk::walk_binding_pattern(counter, node));
    }

    fn visit_assignment_target(&mut self, node: &AssignmentTarget<'a>) {
        self.descend(node, |counter| walk::walk_assignment_target(counter, node));
    }

    fn visit_jsx_child(&mut self, node: &JSXChild<'a>) {
        self.descend(node, |counter| walk::walk_jsx_child(counter, node));
    }

    fn visit_ts_namespace_declaration(&mut self, node: &TSNamespaceDeclaration<'a>) {
        self.descend(node, |counter| walk::walk_ts_namespace_declaration(counter, node));
    }

    fn visit_ts_type(&mut self, node: &TSType<'a>) {
        self.descend(node, |counter| walk::walk_ts_type(counter, node));
    }
}

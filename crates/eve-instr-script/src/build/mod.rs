//! Runs each module once during a build, to learn what it defines.

mod evaluator;
mod frozen;
mod recorder;
mod traced;

pub use evaluator::Evaluator;

//! Runs each module once during a build, to learn what it defines.

mod evaluator;
mod frozen;
mod imported_files;
mod recorder;
mod traced;

pub use evaluator::Evaluator;
pub use imported_files::imported_files;

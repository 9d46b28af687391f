//! Recordings of what eve really sent, as the recorder of `eve-instr init --recorder` writes them.

mod content;
mod lines;
mod reader;
mod sizes;
mod sources;

pub use reader::{Recording, RecordingError};
pub use sizes::{SavedSizes, SavedSizesError};

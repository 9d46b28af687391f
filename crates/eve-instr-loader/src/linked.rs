//! The options and the result of linking, which turns a manifest's modules into resolvers and tools.

use std::{collections::BTreeMap, path::Path};

use eve_instr_model::{AgentBuilder, Digest, Dynamic, Instruction, Source};

use crate::{Note, inputs::Inputs, warnings::WarningCallback};

/// Where a manifest's code runs, and where the manifest came from.
#[cfg_attr(not(feature = "typescript"), expect(dead_code, reason = "no code runs"))]
pub(crate) struct LinkOptions<'a> {
    pub(crate) root: &'a Path,
    /// The inputs that the build read. Empty if the manifest was loaded from a file.
    pub(crate) inputs: &'a Inputs,
    pub(crate) warnings: &'a WarningCallback,
    /// The notes of the build, which are not repeated as warnings.
    pub(crate) notes: &'a [Note],
    /// The cached bytecode and its stamp, unless the modules have their bytecode already.
    pub(crate) bytecode: Option<(Vec<u8>, Digest)>,
}

/// The parts of an agent that are code.
#[derive(Default)]
pub(crate) struct LinkedCode {
    /// A builder with every such part except the instructions.
    pub(crate) agent: AgentBuilder,
    /// The dynamic instructions, which must be added in order among the static ones.
    pub(crate) instructions: BTreeMap<Source, Dynamic<Option<Instruction>>>,
}

//! The input and the output of turning a manifest's modules into parts of an agent.

use std::{collections::BTreeMap, path::Path};

use eve_instr_model::{AgentBuilder, Digest, Dynamic, Instruction, Source};

use crate::{Note, inputs::Inputs, warnings::Warnings};

/// Where a manifest's code runs, and where the manifest came from.
#[cfg_attr(not(feature = "typescript"), expect(dead_code, reason = "no code runs"))]
pub(crate) struct LinkOptions<'a> {
    pub(crate) root: &'a Path,
    /// What the build read, which for a manifest file is nothing.
    pub(crate) inputs: &'a Inputs,
    pub(crate) warnings: &'a Warnings,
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

//! Size limits, set well above real use. Larger input is refused with a message that names the limit.

/// Bytes in one instruction, skill, module or imported file.
pub const FILE_BYTES: u64 = 8 << 20;
// A build digests only the first `READ_BYTES` of a file, so it must never read more.
const _: () = assert!(FILE_BYTES <= eve_instr_script::READ_BYTES);
/// Files and folders in one packaged skill.
pub const SKILL_FILES: usize = 4096;
/// Bytes of text in all the supporting files of one packaged skill.
pub const SKILL_BYTES: usize = 64 << 20;
/// Levels of nested expressions, statements, patterns or types in one module.
#[cfg(feature = "typescript")]
pub const NESTING: usize = eve_instr_script::NESTING;

//! Fixed limits, each well above real use. Exceeding one gives an error that names the limit.

/// Bytes in a session, tenant or delivery id.
pub const ID_BYTES: usize = 512;
/// Bytes in one instruction, one skill's body, or one report of parked agents. Also in all the
/// tool descriptions and schemas of one resolver, and in all the records of one recall.
pub const INSTRUCTION_BYTES: usize = 8 << 20;
/// Bytes in one turn's input, together with its caller and channel.
pub const INPUT_BYTES: usize = 8 << 20;
/// Bytes of text in the conversation that a session is started from.
pub const IMPORT_BYTES: usize = 64 << 20;
/// Levels of arrays and objects in a caller's attribute, or in a channel's metadata.
pub const ATTRIBUTE_DEPTH: usize = 64;
/// Bytes in one tool result.
pub const TOOL_RESULT_BYTES: usize = 8 << 20;
/// Bytes in one model reply.
pub const REPLY_BYTES: usize = 16 << 20;
/// Tool calls in one model reply.
pub const REPLY_TOOL_CALLS: usize = 1024;
/// Bytes in a memo's key, as canonical JSON.
pub const MEMO_KEY_BYTES: usize = 64 << 10;
/// Bytes in a memo's result, as JSON.
pub const MEMO_RESULT_BYTES: usize = 1 << 20;
/// Bytes in all the memos of one definition.
pub const MEMO_DEFINITION_BYTES: usize = 4 << 20;
/// Bytes in one image.
pub const IMAGE_BYTES: usize = 20 << 20;
/// Bytes in one PDF.
pub const PDF_BYTES: usize = 20 << 20;
/// Images and PDFs in one input, or in one tool result.
pub const ATTACHMENTS: usize = 20;
/// Bytes in one value of a session's state, as JSON.
pub const STATE_VALUE_BYTES: usize = MEMO_RESULT_BYTES;
/// Bytes in all the values of a session's state, with their names.
pub const STATE_BYTES: usize = MEMO_DEFINITION_BYTES;
/// Tools that one resolver offers.
pub const DYNAMIC_TOOLS: usize = 10_000;
/// Strings in a memory's scope.
pub const SCOPE_PARTS: usize = 16;
/// Bytes in one string of a memory's scope, in a memory's namespace, or in a record's id.
pub const SCOPE_PART_BYTES: usize = 1024;
/// Bytes in one note of a file memory.
pub const MEMORY_NOTE_BYTES: usize = 2048;
/// Bytes in the document of a file memory.
pub const MEMORY_DOCUMENT_BYTES: usize = 64 << 10;

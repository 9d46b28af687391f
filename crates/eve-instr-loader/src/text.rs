//! Decodes a file's bytes as text.

use encoding_rs::UTF_8;

/// Decodes a file as the loader decodes an agent's files: UTF-8, or UTF-16 with a byte order mark,
/// with `\n` for line ends. A NUL gives `None`, since it means binary data, UTF-32, or UTF-16 with
/// no mark.
pub fn decode_text(bytes: &[u8]) -> Option<String> {
    decode_with_nuls(bytes).filter(|text| !text.contains('\0'))
}

fn decode_with_nuls(bytes: &[u8]) -> Option<String> {
    let (text, _, is_malformed) = UTF_8.decode(bytes);
    (!is_malformed).then(|| text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// Like [`decode_text`], but allows NULs, which a string literal may hold. Code starts with ASCII, so UTF-32
/// and unmarked UTF-16 are still caught by a NUL in the first two bytes.
#[cfg(feature = "typescript")]
pub(crate) fn decode_code(bytes: &[u8]) -> Option<String> {
    decode_with_nuls(bytes).filter(|code| !code.bytes().take(2).any(|byte| byte == 0))
}

//! From the bytes of a saved file to its text.

use encoding_rs::UTF_8;

/// The text of a file as an agent's own are read: UTF-8, or UTF-16 with a byte order mark, with `\n`
/// for line ends. A NUL gives away binary data, UTF-32, and UTF-16 without its mark.
pub fn decode_text(bytes: &[u8]) -> Option<String> {
    decode_with_nuls(bytes).filter(|text| !text.contains('\0'))
}

fn decode_with_nuls(bytes: &[u8]) -> Option<String> {
    let (text, _, is_malformed) = UTF_8.decode(bytes);
    (!is_malformed).then(|| text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// Code may hold a NUL in a literal. It starts with ASCII, so a wider encoding still shows in its
/// first two bytes.
#[cfg(feature = "typescript")]
pub(crate) fn decode_code(bytes: &[u8]) -> Option<String> {
    decode_with_nuls(bytes).filter(|code| !code.bytes().take(2).any(|byte| byte == 0))
}

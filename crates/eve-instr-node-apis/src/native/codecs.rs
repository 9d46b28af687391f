//! Text encoding and decoding, and byte searches.

use std::cell::RefCell;

use encoding_rs::{Decoder, DecoderResult, Encoding};
use memchr::memmem;
use rquickjs::function::Func;
use rquickjs::{Ctx, Function, Object, Result};

use super::values::{Bytes, LossyString};

pub(super) fn define<'js>(exports: &Object<'js>) -> Result<()> {
    let encoding_name = |LossyString(label)| Some(encoding(&label)?.name().to_ascii_lowercase());
    let decode_utf8 = |Bytes(bytes)| String::from_utf8_lossy(&bytes).into_owned();
    exports.set("encodeUtf8", Func::from(|LossyString(text)| Bytes(text.into_bytes())))?;
    exports.set("decodeUtf8", Func::from(decode_utf8))?;
    exports.set("find", Func::from(|Bytes(bytes), Bytes(sought)| memmem::find(&bytes, &sought)))?;
    exports.set(
        "findLast",
        Func::from(|Bytes(bytes), Bytes(sought)| memmem::rfind(&bytes, &sought)),
    )?;
    exports.set("encodingName", Func::from(encoding_name))?;
    exports.set("decoder", Func::from(decoder))
}

fn encoding(label: &str) -> Option<&'static Encoding> {
    Encoding::for_label_no_replacement(label.as_bytes())
}

/// Returns a function that decodes one stream, one chunk per call.
fn decoder(
    ctx: Ctx<'_>,
    LossyString(label): LossyString,
    fatal: bool,
    keep_bom: bool,
) -> Result<Option<Function<'_>>> {
    let Some(encoding) = encoding(&label) else { return Ok(None) };
    let state = RefCell::new(if keep_bom {
        encoding.new_decoder_without_bom_handling()
    } else {
        encoding.new_decoder_with_bom_removal()
    });
    let next = move |Bytes(bytes), last| decode(&mut state.borrow_mut(), &bytes, fatal, last);
    Function::new(ctx, next).map(Some)
}

fn decode(decoder: &mut Decoder, bytes: &[u8], fatal: bool, last: bool) -> Option<String> {
    let mut text = String::with_capacity(decoder.max_utf8_buffer_length(bytes.len())?);
    if fatal {
        let (result, _) = decoder.decode_to_string_without_replacement(bytes, &mut text, last);
        return (result == DecoderResult::InputEmpty).then_some(text);
    }
    // The room reserved above is for the worst case, so all input is consumed.
    let _ = decoder.decode_to_string(bytes, &mut text, last);
    Some(text)
}

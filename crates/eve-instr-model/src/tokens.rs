//! Estimates token counts without a tokenizer's vocabulary.
//!
//! Tokenizers first split text into words, numbers, punctuation and spaces, and a common word is then one
//! token. So the estimate charges for each such piece, and more for pieces that no vocabulary has: long
//! words, and letters that are mixed with digits or change case, as in ids and base64.

/// The cost of one token. Costs are counted in sixteenths of a token.
const TOKEN: u64 = 16;
/// The tokens that a provider adds around each field of a message or a tool: role, ids and delimiters.
const FRAMING_TOKENS: u64 = 8;

#[derive(Clone, Copy, PartialEq)]
enum CharClass {
    Lower,
    Upper,
    Digit,
    Space,
    Break,
    Sign,
    /// A non-ASCII character, with its cost in sixteenths of a token.
    Wide(u8),
}

/// A rough count of the tokens in `text`, which is within 1.5× of a current tokenizer's on English
/// prose, code, tables, ids and base64. Other languages can be further off.
pub fn estimate_tokens(text: &str) -> u64 {
    use CharClass::{Break, Digit, Lower, Sign, Space, Upper, Wide};

    let (mut total, mut previous, mut run) = (0, Break, 0_u64);
    for (index, character) in text.chars().enumerate() {
        let class = class_of(character);
        let continues = index > 0 && (class == previous || (previous, class) == (Upper, Lower));
        let earlier_run = run;
        run = if continues { earlier_run + 1 } else { 1 };
        total += match (previous, class) {
            (_, Wide(cost)) => u64::from(cost),
            (Upper, Lower) if earlier_run > 1 => TOKEN,
            (_, Lower) if continues => {
                if run > 7 {
                    TOKEN / 4
                } else {
                    0
                }
            }
            (_, Upper) if continues => TOKEN * 3 / 8,
            (Lower | Digit, Upper) | (Digit, Lower) => TOKEN * 5 / 4,
            // A single punctuation mark often shares a token with the word after it.
            (Sign, Lower | Upper) if earlier_run == 1 => TOKEN * 5 / 8,
            (Wide(_), Lower) => TOKEN / 4,
            (_, Lower | Upper) => TOKEN,
            (Digit, Digit) => {
                if run % 3 == 1 {
                    TOKEN
                } else {
                    0
                }
            }
            // A space shares a token with a following word or punctuation mark, but not with a number.
            (Space, Digit) => 2 * TOKEN,
            (_, Digit) => TOKEN,
            (Sign, Sign) => {
                if run > 4 {
                    TOKEN / 8
                } else {
                    TOKEN / 4
                }
            }
            (_, Sign) => TOKEN,
            (Space, Space) if run == 2 => TOKEN,
            (Space, Space) | (Break, Break) => TOKEN / 16,
            (_, Space) | (Sign, Break) => 0,
            (_, Break) => TOKEN,
        };
        previous = class;
    }
    total.div_ceil(TOKEN)
}

/// The tokens of the fields of a message or a tool, with their framing.
pub(crate) fn estimate_fields(fields: &[&str]) -> u64 {
    fields.iter().map(|field| FRAMING_TOKENS + estimate_tokens(field)).sum()
}

fn class_of(character: char) -> CharClass {
    match character {
        'a'..='z' => CharClass::Lower,
        'A'..='Z' => CharClass::Upper,
        '0'..='9' => CharClass::Digit,
        ' ' | '\t' => CharClass::Space,
        '\n' | '\r' => CharClass::Break,
        '\0'..='\x7f' => CharClass::Sign,
        // Cyrillic.
        '\u{400}'..='\u{52f}' => CharClass::Wide(5),
        // Greek, Hebrew, Arabic, the scripts of India, and Thai.
        '\u{370}'..='\u{e7f}' => CharClass::Wide(7),
        // Accented Latin letters, and punctuation such as curly quotes.
        '\u{80}'..='\u{36f}' | '\u{1e00}'..='\u{206f}' => CharClass::Wide(10),
        // Chinese, Japanese and Korean.
        '\u{3000}'..='\u{d7af}' | '\u{ff00}'..='\u{ffef}' => CharClass::Wide(12),
        '\u{e80}'..='\u{ffff}' => CharClass::Wide(18),
        _ => CharClass::Wide(32),
    }
}

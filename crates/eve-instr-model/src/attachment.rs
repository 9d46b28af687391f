//! Images and PDFs that a model is shown.

use std::{fmt, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Serialize};

use crate::{
    Digest,
    limits::{IMAGE_BYTES, PDF_BYTES},
};

/// The estimated tokens of an image. Providers scale an image down until it costs about this much.
const IMAGE_TOKENS: u64 = 1_600;
/// The estimated tokens of a PDF page, which providers read both as text and as an image.
const PAGE_TOKENS: u64 = 2_000;
/// The assumed bytes per page, to estimate the page count of a PDF whose page list is compressed.
const PAGE_BYTES: usize = 100 << 10;
/// The cap on an estimated page count, since a large PDF may be just a few pages of pictures.
const MOST_GUESSED_PAGES: usize = 8;
const PDF: &str = "application/pdf";

/// An image or a PDF, in an input or in a tool's result. It is cheap to clone.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attachment {
    name: String,
    media_type: String,
    tokens: u64,
    /// The digest of the content, cached so that editing history does not hash the file again.
    pub(crate) digest: Digest,
    base64: Arc<str>,
}

/// Why bytes cannot be shown to a model.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum AttachmentError {
    /// The file is not in a format that model APIs accept.
    #[error("`{0}` is not a PNG, JPEG, GIF, WebP or PDF file; convert it to one")]
    UnknownFormat(String),
    /// The file exceeds the size limit for its format.
    #[error("`{name}` has {bytes} bytes, over the limit of {limit}; scale it down or split it")]
    TooLarge {
        /// The file's name.
        name: String,
        /// The file's size.
        bytes: usize,
        /// The limit, in bytes.
        limit: usize,
    },
}

impl Attachment {
    /// Creates an attachment. The format is detected from `content`, not from `name`.
    pub fn new(name: impl Into<String>, content: &[u8]) -> Result<Self, AttachmentError> {
        let name = name.into();
        let media_type = match content {
            [0x89, b'P', b'N', b'G', ..] => "image/png",
            [0xff, 0xd8, 0xff, ..] => "image/jpeg",
            [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => "image/gif",
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => "image/webp",
            [b'%', b'P', b'D', b'F', b'-', ..] => PDF,
            _ => return Err(AttachmentError::UnknownFormat(name)),
        };
        let limit = if media_type == PDF { PDF_BYTES } else { IMAGE_BYTES };
        if content.len() > limit {
            return Err(AttachmentError::TooLarge { name, bytes: content.len(), limit });
        }
        let tokens = if media_type == PDF { pages(content) * PAGE_TOKENS } else { IMAGE_TOKENS };
        let base64 = BASE64_STANDARD.encode(content).into();
        Ok(Self {
            name,
            media_type: media_type.into(),
            tokens,
            digest: Digest::of(content),
            base64,
        })
    }

    /// The file's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The media type, such as `image/png`.
    pub fn media_type(&self) -> &str {
        &self.media_type
    }

    /// Whether the file is a PDF rather than an image.
    pub fn is_pdf(&self) -> bool {
        self.media_type == PDF
    }

    /// The content in base64, as model APIs expect.
    pub fn base64(&self) -> &str {
        &self.base64
    }

    /// The file's estimated tokens in the context window.
    pub fn tokens(&self) -> u64 {
        self.tokens
    }
}

/// A text placeholder for the file, such as `[scan.png, image/png]`.
impl fmt::Display for Attachment {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "[{}, {}]", self.name, self.media_type)
    }
}

/// Leaves out the content.
impl fmt::Debug for Attachment {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Attachment").field(&self.name).field(&self.media_type).finish()
    }
}

/// Counts `/Page` objects (not `/Pages` or `/PageMode`). If there are none, estimates from the size.
fn pages(pdf: &[u8]) -> u64 {
    let is_page = |name: &&[u8]| name.starts_with(b"/Page") && !name[5].is_ascii_alphanumeric();
    match pdf.windows(6).filter(is_page).count() {
        0 => pdf.len().div_ceil(PAGE_BYTES).min(MOST_GUESSED_PAGES) as u64,
        listed => listed as u64,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_format_comes_from_the_content() {
        let image = Attachment::new("scan.pdf", b"\xff\xd8\xff\xe0").unwrap();
        assert_eq!((image.media_type(), image.base64()), ("image/jpeg", "/9j/4A=="));
        let refused = Attachment::new("a.png", b"GIF8 is not a picture").unwrap_err();
        assert_eq!(refused, AttachmentError::UnknownFormat("a.png".into()));
    }

    #[test]
    fn a_pdf_counts_by_its_pages() {
        let pdf = b"%PDF-1.4 <</Type/Pages>> <</Type /Page>> <</Type/Page/Parent 1>> /PageMode ";
        assert_eq!(Attachment::new("a", pdf).unwrap().tokens(), 2 * PAGE_TOKENS);
        let unlisted = [b"%PDF-1.5".to_vec(), vec![0; 7 << 20]].concat();
        assert_eq!(Attachment::new("a", &unlisted).unwrap().tokens(), 8 * PAGE_TOKENS);
    }
}

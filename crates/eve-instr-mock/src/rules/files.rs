//! The rules for images and PDFs in a request.

use serde_json::Value;

use super::RuleResult;
use crate::request::text;

const IMAGES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

pub(super) fn check_image_url(url: &Value) -> RuleResult {
    let is_of = |kind: &&str| text(url).starts_with(&format!("data:{kind};base64,"));
    require!(IMAGES.iter().any(is_of), "an image must be a `data:` URL");
    Ok(())
}

pub(super) fn check_named_pdf(file: &Value) -> RuleResult {
    require!(file["filename"].is_string(), "a file needs a `filename`");
    let is_pdf = text(&file["file_data"]).starts_with("data:application/pdf;base64,");
    require!(is_pdf, "a file must be a PDF in a `data:` URL");
    Ok(())
}

/// Checks an `image` or `document` block of Anthropic Messages.
pub(super) fn check_block(block: &Value) -> RuleResult {
    let source = &block["source"];
    let (kind, data) = (text(&source["media_type"]), text(&source["data"]));
    require!(source["type"] == "base64" && !data.contains(':'), "a file must be bare base64");
    if block["type"] == "image" {
        require!(IMAGES.contains(&kind) && data.len() <= 5 << 20, "invalid or too large image");
    } else {
        require!(kind == "application/pdf", "a document must be a PDF");
    }
    Ok(())
}

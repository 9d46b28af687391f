//! Which images and PDFs a request carries. A refused file would stay in history and fail every
//! later request, so a note is sent in its place.

use std::collections::HashMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use eve_instr_model::{Attachment, MessageRole, Origin, Prompt};
use serde::{Serialize, Serializer};

use crate::dialect::{Dialect, Quirk};

/// The limits on the files of one request. Byte sizes are measured after base64 encoding.
struct FileLimits {
    image_bytes: usize,
    image_side: Option<usize>,
    total_bytes: usize,
    count: usize,
}

/// Claude allows 32 MB a request. The count stops at 20, as more images are limited to 2,000 pixels a side.
const CLAUDE: FileLimits =
    FileLimits { image_bytes: 5 << 20, image_side: Some(8_000), total_bytes: 27 << 20, count: 20 };
const OTHERS: FileLimits =
    FileLimits { image_bytes: usize::MAX, image_side: None, total_bytes: 45 << 20, count: 100 };
/// How much base64 is decoded to find an image's dimensions, which may follow a photo's metadata.
const HEADER_BYTES: usize = 128 << 10;

const UNANSWERED: &str = "the call that carried it got no reply, so it has to be sent again";
const CROWDED_OUT: &str = "later files took its room";

/// The index of a file's message, and the file's index within that message.
type FilePosition = (usize, usize);

#[derive(Default)]
pub(crate) struct FileSelection {
    left_out: HashMap<FilePosition, &'static str>,
    /// The index of the last message whose files pushed earlier files out, which changed the prefix.
    pub(crate) changed_before: usize,
    /// The error for the call, if a file in the user input that is still unanswered cannot be sent.
    pub(crate) refused_input: Option<String>,
}

impl FileSelection {
    pub(crate) fn new(dialect: &Dialect, prompt: &Prompt) -> Self {
        let limits = if dialect.has(Quirk::Claude) { &CLAUDE } else { &OTHERS };
        let mut plan = Self::default();
        let mut sendable = Vec::new();
        let (mut answered, mut open_turn) = (0, None);
        for (index, message) in prompt.messages.iter().enumerate() {
            if message.role() == MessageRole::Assistant {
                (answered, plan.refused_input) = (sendable.len(), None);
            } else if let Origin::Delivery { turn } = message.origin
                && open_turn.replace(turn) != Some(turn)
            {
                if !dialect.has(Quirk::ResendsFiles) {
                    plan.leave_out(sendable.drain(answered..), UNANSWERED);
                }
                plan.refused_input = None;
            }
            for (position, file) in message.attachments().enumerate() {
                let Some(reason) = refusal_reason(dialect, limits, file) else {
                    sendable.push(((index, position), file));
                    continue;
                };
                plan.left_out.insert((index, position), reason);
                if message.role() == MessageRole::User {
                    plan.refused_input = Some(format!("cannot send {:?}: {reason}", file.name()));
                }
            }
        }
        let first_kept = plan.make_room(limits, &sendable);
        let is_input = |((index, _), _): &&(FilePosition, &Attachment)| {
            prompt.messages.get(*index).is_some_and(|message| message.role() == MessageRole::User)
        };
        if let Some((_, file)) = sendable.iter().take(first_kept).skip(answered).find(is_input) {
            plan.refused_input = Some(format!(
                "cannot send {:?}: a request to this model holds {} files and {} MiB at most, so \
                 send fewer at a time",
                file.name(),
                limits.count,
                (limits.total_bytes / 4 * 3) >> 20,
            ));
        }
        plan
    }

    /// Evicts the oldest files when the limits are exceeded, and returns how many. All the files of earlier
    /// messages are evicted together, so that the cached prefix seldom changes.
    fn make_room(&mut self, limits: &FileLimits, files: &[(FilePosition, &Attachment)]) -> usize {
        let size = |(_, file): &(FilePosition, &Attachment)| file.base64().len();
        let (mut first, mut bytes) = (0, 0);
        for (last, newest) in files.iter().enumerate() {
            let message = newest.0.0;
            let is_full = |first, bytes| last - first >= limits.count || bytes > limits.total_bytes;
            bytes += size(newest);
            if !is_full(first, bytes) {
                continue;
            }
            self.changed_before = message;
            while first < last && (files[first].0.0 < message || is_full(first, bytes)) {
                bytes -= size(&files[first]);
                first += 1;
            }
        }
        self.leave_out(files[..first].iter().copied(), CROWDED_OUT);
        first
    }

    fn leave_out<'a>(
        &mut self,
        files: impl Iterator<Item = (FilePosition, &'a Attachment)>,
        reason: &'static str,
    ) {
        self.left_out.extend(files.map(|(place, _)| (place, reason)));
    }

    /// The note that replaces `file`, if the file is left out.
    pub(crate) fn note(&self, place: FilePosition, file: &Attachment) -> Option<String> {
        Some(format!("(The file {:?} is not shown: {}.)", file.name(), self.left_out.get(&place)?))
    }
}

fn refusal_reason(
    dialect: &Dialect,
    limits: &FileLimits,
    file: &Attachment,
) -> Option<&'static str> {
    if file.is_pdf() {
        let refuses = dialect.has(Quirk::NoPdfs) || dialect.has(Quirk::NoImages);
        refuses.then_some("this provider reads no PDFs")
    } else if dialect.has(Quirk::NoImages) {
        Some("this model reads no images")
    } else if file.base64().len() > limits.image_bytes {
        Some("this model takes images of up to 3.75 MiB, so it has to be scaled down")
    } else if limits.image_side.is_some_and(|side| longer_side(file) > Some(side)) {
        Some("this model takes images of up to 8,000 pixels a side, so it has to be scaled down")
    } else {
        None
    }
}

fn longer_side(image: &Attachment) -> Option<usize> {
    let base64 = image.base64().as_bytes();
    let header = BASE64_STANDARD.decode(&base64[..base64.len().min(HEADER_BYTES)]).ok()?;
    imagesize::blob_size(&header).ok().map(|size| size.width.max(size.height))
}

/// A file as a `data:` URL, written without a copy.
pub(crate) struct DataUrl<'a>(pub(crate) &'a Attachment);

impl Serialize for DataUrl<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!(
            "data:{};base64,{}",
            self.0.media_type(),
            self.0.base64()
        ))
    }
}

//! File parts, and the decoding of text files.

use data_url::forgiving_base64;
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};

use super::{
    error::Result,
    json::{deserializer::read_with, raw_json::RawJson, validate::InputValue},
    media_extent::MediaExtent,
    merge_metadata::Uid,
    text::{SharedText, split_at_char_boundary},
};
use crate::platform::{JsonValue, decode_text};

const MAX_NAME_BYTES: usize = 120;
/// A longer data URL is stored outside its message, unless it has a text type.
const MAX_INLINE_URL_LENGTH: u32 = 2048;

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "StoredFile", optional_fields))]
pub struct File {
    pub media_type: String,
    /// A remote URL, or a data URL that is short or has a text type. It is also set for a text Blob once that is read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<SharedText>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(rename = "apart", skip_serializing_if = "Option::is_none")]
    pub external: Option<ExternalContent>,
    /// The Blob or data URL of an externally stored file. Its bytes never enter the wasm.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(type = "Blob | string", optional))]
    pub content: Option<JsonValue>,
    #[serde(skip_serializing_if = "RawJson::is_null")]
    #[cfg_attr(test, ts(as = "Option<RawJson>"))]
    pub provider_data: RawJson,
}

/// Describes content that is stored in the `files` table.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct ExternalContent {
    pub bytes: u32,
    pub is_blob: bool,
    /// The hash of the content, which the host computes when the file is ingested.
    #[serde(default)]
    #[cfg_attr(test, ts(skip))]
    pub digest: Uid,
    /// Parsed when the digest is computed. `None` if the file's header does not contain it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(skip))]
    pub extent: Option<MediaExtent>,
}

impl ExternalContent {
    fn from_content(content: &JsonValue) -> Option<Self> {
        let with_size = |bytes, is_blob| Self { bytes, is_blob, digest: Uid::default(), extent: None };
        let as_url = content.utf16_length().map(|bytes| with_size(bytes, false));
        as_url.or_else(|| content.blob_size().map(|size| with_size(size as u32, true)))
    }

    /// Returns true if `content` has the same representation and size.
    pub fn matches(self, content: &JsonValue) -> bool {
        Self::from_content(content) == Some(Self { digest: Uid::default(), extent: None, ..self })
    }

    /// Sets `extent` from `sample`, the start and the end of the content in base64.
    pub fn parse_extent(&mut self, sample: &str) {
        let file_size = if self.is_blob { self.bytes } else { self.bytes / 4 * 3 };
        let sample = forgiving_base64::decode_to_vec(sample.as_bytes()).unwrap_or_default();
        self.extent = MediaExtent::parse(&sample, file_size.into());
    }
}

read_with!(File, File::parse);

fn is_data_url(url: &str) -> bool {
    split_at_char_boundary(url, 5).0.eq_ignore_ascii_case("data:")
}

impl File {
    pub fn parse(part: &InputValue) -> Result<Self> {
        let url = part.get("url");
        let blob = part.get("blob");
        let mut file = Self {
            media_type: part.get("mediaType").parse_string()?,
            url: None,
            name: part.get("name").optional(InputValue::parse_string)?,
            external: part.get("apart").deserialize()?,
            content: None,
            provider_data: RawJson::from_value(&part.value.get("providerData")),
        };
        // A fork passes a stored file together with its content.
        file.content = file
            .external
            .and_then(|external| Some(part.value.get("content")).filter(|content| external.matches(content)));
        if !blob.value.is_null() {
            if blob.value.blob_size().is_none() || !url.value.is_null() {
                return Err(blob.type_error("a Blob, in a part that has no `url`"));
            }
            file.store_externally(blob.value);
        } else if url.value.utf16_length() > Some(MAX_INLINE_URL_LENGTH)
            && url.value.string_prefix(5).is_some_and(|start| is_data_url(&start))
            && !file.has_text_type()
        {
            file.store_externally(url.value);
        } else if file.external.is_none() || !url.value.is_null() {
            file.url = Some(SharedText::parse(&url)?);
        }
        Ok(file)
    }

    fn store_externally(&mut self, content: JsonValue) {
        self.external = ExternalContent::from_content(&content);
        self.content = Some(content);
    }

    /// Returns the number of bytes that the file adds to its message's size.
    pub fn byte_size(&self) -> usize {
        self.external.map_or(self.url.as_ref().map_or(0, |url| url.len()), |external| external.bytes as usize)
    }

    /// Returns the length of the file's URL in a request.
    pub fn url_bytes(&self) -> usize {
        if self.external.is_some_and(|external| external.is_blob) {
            self.byte_size() / 3 * 4
        } else {
            self.byte_size()
        }
    }

    /// Returns true if a request contains the file's content instead of a remote URL.
    pub fn is_inline(&self) -> bool {
        self.url.as_ref().is_none_or(|url| is_data_url(url))
    }

    fn has_text_type(&self) -> bool {
        let essence = self.media_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
        let format = essence.rsplit(['/', '+']).next().unwrap_or_default();
        essence.starts_with("text/") || matches!(format, "json" | "xml" | "yaml")
    }

    /// Returns true if the file is sent to the model as text.
    pub fn is_text(&self) -> bool {
        self.is_inline() && self.has_text_type()
    }

    /// Returns a text file's name and content, in a code fence that the content cannot close. For any other file,
    /// returns only the name.
    pub fn to_prompt_text(&self) -> String {
        let (name, _) =
            split_at_char_boundary(self.name.as_ref().unwrap_or(&self.media_type), MAX_NAME_BYTES);
        let name: String =
            name.chars().map(|character| if character.is_whitespace() { ' ' } else { character }).collect();
        let Some(text) = self.decode_text() else { return format!("\n[File omitted: {name}]\n") };
        let longest_run = text.as_bytes().split(|byte| *byte != b'`').map(<[u8]>::len).max().unwrap_or(0);
        let fence = "`".repeat(longest_run.max(2) + 1);
        format!("\n[Attached file: {name}]\n{fence}\n{text}\n{fence}\n")
    }

    /// Returns the content of a text file. A URL parser is not used, since it would stop at a `#` and drop line breaks.
    pub fn decode_text(&self) -> Option<String> {
        let (header, body) = self.url.as_ref()?.split_once(',').filter(|_| self.is_text())?;
        let mut bytes: Vec<u8> = percent_decode_str(body).collect();
        if header.trim_end().to_ascii_lowercase().ends_with("base64") {
            bytes = forgiving_base64::decode_to_vec(&bytes).ok()?;
        }
        let encoding = detect_encoding(&bytes, parse_charset(header).or(parse_charset(&self.media_type)));
        let text = encoding.and_then(|label| decode_text(&bytes, label));
        Some(text.unwrap_or_else(|| String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').into()))
    }
}

fn parse_charset(media_type: &str) -> Option<&str> {
    let mut parameters = media_type.split(';').filter_map(|parameter| parameter.split_once('='));
    let (_, label) = parameters.find(|(name, _)| name.trim().eq_ignore_ascii_case("charset"))?;
    Some(label.trim().trim_matches('"'))
}

/// Returns the label of the encoding, or `None` for UTF-8, which is often mislabelled. UTF-16 can be valid UTF-8, but
/// contains zero bytes.
fn detect_encoding<'a>(bytes: &[u8], charset: Option<&'a str>) -> Option<&'a str> {
    match bytes {
        [0xff, 0xfe, ..] => Some("utf-16le"),
        [0xfe, 0xff, ..] => Some("utf-16be"),
        _ => charset.filter(|_| bytes.contains(&0) || str::from_utf8(bytes).is_err()),
    }
}

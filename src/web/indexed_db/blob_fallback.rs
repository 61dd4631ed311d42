//! WebKit's private mode cannot store a Blob. There, a file is stored as its bytes and media type.

use js_sys::{Array, Map};
use wasm_bindgen::{JsCast, JsValue};
use wasm_bindgen_futures::JsFuture;
use web_sys::Blob;

use crate::platform::JsonValue;

/// Maps each Blob of one write to its replacement, which is `undefined` until `load_bytes` has run.
#[derive(Default)]
pub struct BlobFallback(Map);

impl BlobFallback {
    /// Returns the value to store for `file`. A Blob is recorded, in case the write fails.
    pub fn encode_file(&self, file: &JsonValue) -> JsValue {
        let replacement = self.0.get(&file.0);
        if !replacement.is_undefined() {
            return replacement;
        }
        if file.blob_size().is_some() {
            self.0.set(&file.0, &JsValue::UNDEFINED);
        }
        file.0.clone()
    }

    /// Creates a replacement for each recorded Blob. Returns false if none needs one, or if one cannot be read.
    pub async fn load_bytes(&self) -> bool {
        let mut blobs = Array::from(&self.0.keys()).to_vec();
        blobs.retain(|blob| self.0.get(blob).is_undefined());
        for blob in &blobs {
            let Ok(bytes) = JsFuture::from(blob.unchecked_ref::<Blob>().array_buffer()).await else {
                return false;
            };
            let fields = [("bytes", JsonValue(bytes)), ("type", JsonValue(blob.clone()).get("type"))];
            self.0.set(blob, &JsonValue::object(&fields).0);
        }
        !blobs.is_empty()
    }
}

/// The inverse of `BlobFallback::encode_file`.
pub fn decode_file(stored: JsonValue) -> JsonValue {
    if stored.blob_size().is_some() || !stored.is_object() {
        return stored;
    }
    let parts = Array::of1(&stored.get("bytes").0);
    Blob::new_with_buffer_source_sequence_and_options(&parts, stored.0.unchecked_ref())
        .map_or(stored, |blob| JsonValue(blob.into()))
}

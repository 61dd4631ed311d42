//! Accumulates the chunks of a model's response.

use crate::{
    model::{Error, ErrorCode, FinishReason, InputValue, Part, StreamChunk, Usage},
    platform::JsonValue,
};

pub fn invalid_chunk_error(error: Error) -> Error {
    error.with_context(ErrorCode::ClientFailed, "The chat client yielded a bad chunk")
}

/// The response to one request.
#[derive(Default)]
pub struct ModelResponse {
    pub parts: Vec<Part>,
    /// The usage of the last step, which sets the meter.
    pub usage: Usage,
    /// The usage of the earlier steps, if the client runs the tools.
    pub earlier_usage: Usage,
    /// The usage included an output count, which may be zero.
    pub reports_output: bool,
    pub finish: Option<FinishReason>,
    /// The client reported that the output was cut off. A later finish reason does not reset it.
    pub is_interrupted: bool,
    /// The indexes of the request's files that the client replaced with a note.
    pub omitted_files: Vec<u32>,
    /// The size of the message that contains the response.
    pub bytes: usize,
}

impl ModelResponse {
    /// Parses `chunk`, and records its size, usage or finish reason. The caller appends a part to `parts`.
    pub fn read_chunk(&mut self, chunk: JsonValue) -> Result<StreamChunk, Error> {
        let chunk = StreamChunk::parse(chunk).map_err(invalid_chunk_error)?;
        match &chunk {
            StreamChunk::Usage(counts) => self.record_usage(counts),
            StreamChunk::Finish(reason) => self.finish = Some(*reason),
            StreamChunk::OmittedFile(index) => self.omitted_files.push(*index),
            StreamChunk::Interrupted => self.is_interrupted = true,
            StreamChunk::Part(part) => self.bytes = self.bytes.saturating_add(part.byte_size()),
            _ => {}
        }
        Ok(chunk)
    }

    fn record_usage(&mut self, counts: &JsonValue) {
        if InputValue::new("startsStep", counts.get("startsStep")).parse_bool().unwrap_or(false) {
            self.earlier_usage = self.total_usage();
            self.usage = Usage::default();
            self.reports_output = false;
        }
        self.usage = self.usage.overwrite_with(Usage::from_reported(counts));
        self.reports_output |= counts.get("outputTokens").as_number().is_some_and(f64::is_finite);
    }

    pub fn total_usage(&self) -> Usage {
        self.earlier_usage.plus(self.usage)
    }

    /// Returns true if the client reported a finish reason that does not show whether the text is complete.
    pub fn has_unknown_finish(&self) -> bool {
        matches!(self.finish, Some(FinishReason::Other | FinishReason::ToolCalls))
    }

    pub fn has_reasoning(&self) -> bool {
        self.parts.iter().any(|part| matches!(part, Part::Reasoning(_)))
    }

    pub fn text(&self) -> String {
        let texts = self.parts.iter().filter_map(|part| match part {
            Part::Text(part) => Some(part.text.as_str()),
            _ => None,
        });
        texts.collect()
    }
}

//! Parses from a file's header the quantity that providers bill: pixels, seconds or pages.

use serde::Serialize;

use super::{
    error::Result,
    json::{deserializer::read_with, validate::InputValue},
};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(tag = "unit", content = "count", rename_all = "camelCase")]
pub enum MediaExtent {
    Pixels(u32),
    Seconds(u32),
    Pages(u32),
}

/// MPEG Layer III bit rates in kbit/s by index, of version 1 and of later versions.
const MP3_BIT_RATES: [[u16; 15]; 2] = [
    [0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320],
    [0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160],
];

read_with!(MediaExtent, MediaExtent::from_input);

impl MediaExtent {
    fn from_input(input: &InputValue) -> Result<Self> {
        let count = input.get("count").deserialize()?;
        let unit_index = input.get("unit").parse_variant_index(&["pixels", "seconds", "pages"])?;
        Ok([Self::Pixels(count), Self::Seconds(count), Self::Pages(count)][unit_index])
    }

    /// `sample` is the start and the end of a file of `file_size` bytes. Returns `None` for an unknown format.
    pub fn parse(sample: &[u8], file_size: u64) -> Option<Self> {
        if let Ok(size) = imagesize::blob_size(sample) {
            return Some(Self::Pixels(size.width.saturating_mul(size.height).try_into().unwrap_or(u32::MAX)));
        }
        let (length, length_per_second) = match sample {
            [b'%', b'P', b'D', b'F', ..] => return parse_page_count(sample).map(Self::Pages),
            // The size field of a streamed WAV is a placeholder, so `file_size` is used instead.
            [b'R', b'I', b'F', b'F', ..] => {
                let byte_rate = find_after(sample, b"fmt ")?.get(12..16)?.try_into().ok()?;
                (file_size, u32::from_le_bytes(byte_rate).into())
            }
            [b'f', b'L', b'a', b'C', ..] => {
                let stream_info = read_big_endian(sample, 18, 8)?;
                (stream_info & 0xF_FFFF_FFFF, stream_info >> 44)
            }
            [_, _, _, _, b'f', b't', b'y', b'p', ..] => match find_after(sample, b"mvhd")? {
                header @ [0, ..] => (read_big_endian(header, 16, 4)?, read_big_endian(header, 12, 4)?),
                header => (read_big_endian(header, 24, 8)?, read_big_endian(header, 20, 4)?),
            },
            _ => (file_size, parse_mp3_byte_rate(sample)?),
        };
        let seconds = length.checked_div(length_per_second)?;
        seconds.try_into().ok().filter(|seconds| *seconds > 0).map(Self::Seconds)
    }
}

/// Returns the bytes after the first occurrence of `marker`.
fn find_after<'a>(bytes: &'a [u8], marker: &[u8]) -> Option<&'a [u8]> {
    bytes.get(bytes.windows(marker.len()).position(|window| window == marker)? + marker.len()..)
}

fn read_big_endian(bytes: &[u8], offset: usize, length: usize) -> Option<u64> {
    Some(bytes.get(offset..offset + length)?.iter().fold(0, |value, byte| value << 8 | u64::from(*byte)))
}

/// Returns the highest `/Count` of a page tree node. An outline has a `/Count` too, but no `/Kids`.
fn parse_page_count(sample: &[u8]) -> Option<u32> {
    let text = String::from_utf8_lossy(sample);
    let parse_count = |object: &str| {
        let (_, rest) = object.split_once("/Count").filter(|_| object.contains("/Kids"))?;
        rest.trim_start().split(|character: char| !character.is_ascii_digit()).next()?.parse().ok()
    };
    text.split("endobj").filter_map(parse_count).max()
}

/// Returns the rate of the first frame, which is only approximate for a variable bit rate.
fn parse_mp3_byte_rate(sample: &[u8]) -> Option<u64> {
    let frame_offset = match sample {
        [b'I', b'D', b'3', ..] => {
            10 + sample.get(6..10)?.iter().fold(0, |size, byte| size << 7 | usize::from(byte & 0x7F))
        }
        _ => 0,
    };
    let [0xFF, version, rate, ..] = *sample.get(frame_offset..)? else { return None };
    let bit_rates = match version & 0xFE {
        0xFA => &MP3_BIT_RATES[0],
        0xF2 | 0xE2 => &MP3_BIT_RATES[1],
        _ => return None,
    };
    Some(u64::from(*bit_rates.get(usize::from(rate >> 4))?) * 1000 / 8)
}

#[cfg(test)]
mod tests {
    use super::{MediaExtent::*, *};

    #[test]
    fn parses_the_extent_of_each_format_and_does_not_panic_on_a_truncated_header() {
        let cases: [(&[u8], _); 10] = [
            (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\x01\0\0\0\0\x40", Some(Pixels(256 * 64))),
            (
                b"RIFF\xff\xff\xff\xffWAVEfmt \x10\0\0\0\x01\0\x01\0\x40\x1f\0\0\x80\x3e\0\0",
                Some(Seconds(60)),
            ),
            (b"fLaC\0\0\0\x22\0\0\0\0\0\0\0\0\0\0\x01\xf4\0\xf0\0\x01\x38\x80", Some(Seconds(10))),
            (b"\0\0\0\x0cftypM4A mvhd\0\0\0\0\0\0\0\0\0\0\0\0\0\0\x03\xe8\0\0\x75\x30", Some(Seconds(30))),
            (b"ID3\x04\0\0\0\0\0\x02\0\0\xff\xfb\x90\0", Some(Seconds(60))),
            (
                b"%PDF-1.4 <</Kids[]/Count 3>> endobj <</Count\n12/Kids[]>> endobj <</First 1 0 R/Count 90>>",
                Some(Pages(12)),
            ),
            (b"%PDF-1.7 <</Type/ObjStm>> stream", None),
            (b"RIFF\0\0\0\0WAVEfmt \x10\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0", None),
            (b"\xff\xfeT\0e\0x\0t\0 \0o\0n\0l\0y\0", None),
            (b"PK\x03\x04 an archive with /Kids and /Count 7", None),
        ];
        for (sample, expected) in cases {
            assert_eq!(MediaExtent::parse(sample, 960_000), expected, "{}", sample.escape_ascii());
            for length in 0..sample.len() {
                MediaExtent::parse(&sample[..length], 960_000);
            }
        }
    }
}

//! Compresses standard input to standard output: plain gzip, a few percent smaller than zlib makes it.
//!
//! Each argument is a byte offset at which a new block starts, in ascending order.

use std::io::{Read, Write, stdin, stdout};

use zopfli::{BlockType, GzipEncoder, Options};

fn main() -> anyhow::Result<()> {
    let mut input = Vec::new();
    stdin().read_to_end(&mut input)?;
    let mut encoder = GzipEncoder::new(Options::default(), BlockType::Dynamic, stdout().lock())?;
    let mut start = 0;
    for argument in std::env::args().skip(1) {
        let end = argument.parse()?;
        encoder.write_all(&input[start..end])?;
        start = end;
    }
    encoder.write_all(&input[start..])?;
    Ok(encoder.finish()?.flush()?)
}

//! Hash functions. Their results are stored, so they must never change.

/// Returns the 64-bit FNV-1a hash of `text`.
pub fn hash_text(text: &str) -> u64 {
    text.bytes()
        .fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}

pub fn combine_hashes(left: u64, right: u64) -> u64 {
    let mixed = (left.rotate_left(23) ^ right).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    mixed ^ (mixed >> 29)
}

pub fn hash_text_32(text: &str) -> u32 {
    let hash = hash_text(text);
    (hash ^ (hash >> 32)) as u32
}

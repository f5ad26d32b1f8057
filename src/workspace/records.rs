//! The layout that a manifest and the cache of digests share: a path, a NUL, and a value of fixed size.

pub type FileDigest = [u8; 16];

pub fn records(mut content: &[u8], value_bytes: usize) -> impl Iterator<Item = (&[u8], &[u8])> {
    std::iter::from_fn(move || {
        let (path, rest) = content.split_at(content.iter().position(|byte| *byte == 0)?);
        let (value, rest) = rest[1..].split_at_checked(value_bytes)?;
        content = rest;
        Some((path, value))
    })
}

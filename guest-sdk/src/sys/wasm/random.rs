//! The back end of `getrandom` 0.3 and 0.4, and so of `rand` and `uuid`. `bulkhead build` turns it on where it is used.

use std::num::NonZeroI32;

/// The most that the host gives at once.
const MAX_BYTES: usize = 1 << 20;

/// The error stands for `getrandom::Error`, which wraps this type. Depending on that crate would fail every build
/// that chooses no back end.
#[unsafe(no_mangle)]
#[expect(unsafe_code, reason = "getrandom finds its back end by this symbol, and passes a pointer")]
unsafe extern "Rust" fn __getrandom_v03_custom(buffer: *mut u8, length: usize) -> Result<(), NonZeroI32> {
    // SAFETY: getrandom passes `length` writable bytes, which may be uninitialised until they are zeroed here.
    let buffer = unsafe {
        buffer.write_bytes(0, length);
        std::slice::from_raw_parts_mut(buffer, length)
    };
    for chunk in buffer.chunks_mut(MAX_BYTES) {
        chunk.copy_from_slice(&wasip2::random::random::get_random_bytes(chunk.len() as u64));
    }
    Ok(())
}

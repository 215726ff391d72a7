// Allocates known numbers of 64 KiB units with Rust's default allocator.
const UNIT: usize = 1 << 16;

#[inline(never)]
fn by_growing() -> Vec<u8> {
    let mut bytes = Vec::with_capacity(UNIT);
    unsafe { std::ptr::write_volatile(bytes.as_mut_ptr(), 1) };
    bytes.reserve_exact(4 * UNIT);
    bytes
}

#[inline(never)]
fn by_forgetting() {
    let mut bytes = vec![0u8; 3 * UNIT];
    unsafe { std::ptr::write_volatile(bytes.as_mut_ptr(), 1) };
    std::mem::forget(bytes);
}

fn main() {
    println!("{}", by_growing().capacity());
    by_forgetting();
}

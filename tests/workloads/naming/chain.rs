// Spins in outer > Walker::middle > inner.
struct Walker(u64);

#[inline(never)]
fn inner(n: u64) -> u64 {
    (0..n).fold(n, |sum, i| sum.wrapping_add(i ^ sum))
}

impl Walker {
    #[inline(never)]
    fn middle(&self) -> u64 {
        inner(self.0).wrapping_add(1)
    }
}

#[inline(never)]
fn outer(n: u64) -> u64 {
    Walker(n).middle().wrapping_add(1)
}

fn main() {
    println!("{}", (0..400).fold(0, |sum, i| sum ^ outer(1_000_000 + i)));
}

// Spends its time in one loop, for a third of a second on any machine.
#[inline(never)]
fn churn(mut value: u64, steps: u64) -> u64 {
    for step in 0..steps {
        value = value.wrapping_mul(value).wrapping_add(step);
        if value == 12345 {
            println!("{}", step);
        }
    }
    value
}

fn main() {
    let start = std::time::Instant::now();
    let mut value = std::process::id() as u64;
    let mut rounds = 0;
    while rounds < 500 || start.elapsed().as_millis() < 300 {
        value = churn(value, 100_000 + value % 7);
        rounds += 1;
    }
}

//! Timing two things fairly, and saying how they compare.

use std::time::{Duration, Instant};

/// What a ratio should be.
#[derive(Clone, Copy)]
pub enum Target {
    AtMost(f64),
    AtLeast(f64),
    /// It is only reported.
    None,
}

pub async fn time<T>(work: impl Future<Output = T>) -> (T, Duration) {
    let started = Instant::now();
    (work.await, started.elapsed())
}

/// The value that this `share` of all lie at or below.
pub fn percentile(times: &mut [Duration], share: f64) -> Duration {
    times.sort();
    times[((times.len() - 1) as f64 * share).round() as usize]
}

/// The median times of both. They take turns, so that whatever else the machine does falls on both alike.
pub async fn medians<A, B>(
    rounds: usize,
    mut a: impl AsyncFnMut() -> A,
    mut b: impl AsyncFnMut() -> B,
) -> [Duration; 2] {
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..rounds {
        times[0].push(time(a()).await.1);
        times[1].push(time(b()).await.1);
    }
    times.map(|mut times| percentile(&mut times, 0.5))
}

/// Like [`medians`], after checking that both give the same.
pub async fn medians_of_equals<T: PartialEq>(
    rounds: usize,
    mut a: impl AsyncFnMut() -> T,
    mut b: impl AsyncFnMut() -> T,
) -> [Duration; 2] {
    assert!(a().await == b().await, "the two sides give different rows");
    medians(rounds, a, b).await
}

/// Prints the first time over the second.
pub fn compare(what: &str, [a, b]: [Duration; 2], target: Target) {
    report(&format!("{what}: {a:.3?} / {b:.3?}"), a.div_duration_f64(b), target);
}

pub fn report(what: &str, figure: f64, target: Target) {
    let verdict = |met| if met { "met" } else { "MISSED" };
    match target {
        Target::AtMost(most) => println!("  {what} = {figure:.2} (at most {most}: {})", verdict(figure <= most)),
        Target::AtLeast(least) => println!("  {what} = {figure:.2} (at least {least}: {})", verdict(figure >= least)),
        Target::None => println!("  {what} = {figure:.2}"),
    }
}

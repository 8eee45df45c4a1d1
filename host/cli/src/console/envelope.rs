//! Reduces any number of samples to the few that draw the same line at a given width.

use bulkhead_model::{Ticks, Window};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Point {
    pub(super) time: Ticks,
    /// No value is a gap in the line.
    pub(super) value: Option<f64>,
    pub(super) is_good: bool,
}

/// Keeps the first and last sample of each pixel column, its first gap, and its lowest and highest of each quality.
/// So no spike is lost, and a sparse series comes through unchanged.
pub(super) struct Envelope {
    window: Window,
    width: u16,
    samples: usize,
    pixels: Vec<Pixel>,
}

/// A point with its place in the series, which orders points of the same time.
type Numbered = (usize, Point);

struct Pixel {
    x: i128,
    first: Numbered,
    last: Numbered,
    good: Extremes,
    doubtful: Extremes,
    gap: Option<Numbered>,
}

/// The lowest and the highest.
type Extremes = Option<[Numbered; 2]>;

impl Envelope {
    /// The window must not be empty.
    pub(super) fn new(window: Window, width: u16) -> Self {
        Self { window, width, samples: 0, pixels: Vec::new() }
    }

    /// Adds the next sample in time. The leading row has a pixel to itself, left of the chart.
    pub(super) fn add(&mut self, point: Point) {
        let since_start = |time: Ticks| i128::from(time.0) - i128::from(self.window.start.0);
        let x = (since_start(point.time) * i128::from(self.width)).div_euclid(since_start(self.window.end) + 1);
        let sample = (self.samples, Point { value: point.value.filter(|value| value.is_finite()), ..point });
        self.samples += 1;
        match self.pixels.last_mut() {
            Some(pixel) if pixel.x >= x => pixel.add(sample),
            _ => {
                let pixel = Pixel { x, first: sample, last: sample, good: None, doubtful: None, gap: None };
                self.pixels.push_mut(pixel).add(sample);
            }
        }
    }

    /// The samples that were kept, in their order.
    pub(super) fn points(self) -> impl Iterator<Item = Point> {
        self.pixels.into_iter().flat_map(|Pixel { first, last, good, doubtful, gap, .. }| {
            let mut kept: Vec<_> =
                [first, last].into_iter().chain(gap).chain([good, doubtful].into_iter().flatten().flatten()).collect();
            kept.sort_by_key(|&(number, _)| number);
            kept.dedup_by_key(|&mut (number, _)| number);
            kept.into_iter().map(|(_, point)| point)
        })
    }
}

impl Pixel {
    fn add(&mut self, sample: Numbered) {
        let value = |(_, point): Numbered| point.value;
        self.last = sample;
        if value(sample).is_none() {
            self.gap.get_or_insert(sample);
            return;
        }
        let [lowest, highest] =
            if sample.1.is_good { &mut self.good } else { &mut self.doubtful }.get_or_insert([sample; 2]);
        if value(sample) < value(*lowest) {
            *lowest = sample;
        }
        if value(sample) > value(*highest) {
            *highest = sample;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reduced(width: u16, samples: impl IntoIterator<Item = (i64, Option<f64>)>) -> Vec<(i64, Option<f64>)> {
        let mut envelope = Envelope::new(Window { start: Ticks(100), end: Ticks(99_999) }, width);
        samples.into_iter().for_each(|(time, value)| envelope.add(Point { time: Ticks(time), value, is_good: true }));
        envelope.points().map(|point| (point.time.0, point.value)).collect()
    }

    #[test]
    fn spikes_and_gaps_survive_in_order() {
        let odd = [(777, Some(1e9)), (778, None), (779, Some(-1e9))];
        let value = |time| odd.iter().find(|(at, _)| *at == time).map_or(Some((time % 7) as f64), |odd| odd.1);
        let points = reduced(10, (100..100_000).map(|time| (time, value(time))));
        assert!(points.len() <= 50 && points.is_sorted_by_key(|(time, _)| *time));
        assert!(odd.iter().all(|point| points.contains(point)));
    }

    #[test]
    fn a_sparse_series_is_unchanged_but_for_what_cannot_be_drawn() {
        let samples = [(3, Some(1.0)), (100, Some(2.0)), (100, Some(3.0)), (99_999, Some(f64::NAN))];
        assert_eq!(reduced(1000, samples), [samples[0], samples[1], samples[2], (99_999, None)]);
    }
}

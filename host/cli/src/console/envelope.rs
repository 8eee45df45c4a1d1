//! Reduces any number of samples to the few that draw the same line at a given width.

use std::sync::Arc;

use bulkhead_model::{Ticks, Window};

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Point {
    pub(super) time: Ticks,
    /// No value is a gap in the line.
    pub(super) value: Option<f64>,
    pub(super) is_good: bool,
    /// The value in words, where its height does not tell it.
    pub(super) exact: Option<Arc<str>>,
}

/// Keeps the first and last sample of each pixel column, its first gap, and its lowest and highest of each quality.
/// So no spike is lost, and a sparse series comes through unchanged. Of states, which have no order, it keeps each.
pub(super) struct Envelope {
    window: Window,
    width: u16,
    has_states: bool,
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
    /// The first gap, and the first sample of each state and quality.
    distinct: Vec<Numbered>,
}

/// The lowest and the highest.
type Extremes = Option<[Numbered; 2]>;

impl Envelope {
    /// The window must not be empty, and states must be few.
    pub(super) fn new(window: Window, width: u16, has_states: bool) -> Self {
        Self { window, width, has_states, samples: 0, pixels: Vec::new() }
    }

    /// Adds the next sample in time. The leading row has a pixel to itself, left of the chart.
    pub(super) fn add(&mut self, point: Point) {
        let since_start = |time: Ticks| i128::from(time.0) - i128::from(self.window.start.0);
        let x = (since_start(point.time) * i128::from(self.width)).div_euclid(since_start(self.window.end) + 1);
        let sample = (self.samples, Point { value: point.value.filter(|value| value.is_finite()), ..point });
        self.samples += 1;
        let pixel = match self.pixels.last_mut() {
            Some(pixel) if pixel.x >= x => pixel,
            _ => {
                let (first, last) = (sample.clone(), sample.clone());
                self.pixels.push_mut(Pixel { x, first, last, good: None, doubtful: None, distinct: Vec::new() })
            }
        };
        if self.has_states || sample.1.value.is_none() {
            pixel.keep_if_distinct(&sample);
        } else {
            pixel.keep_if_extreme(&sample);
        }
        pixel.last = sample;
    }

    /// The samples that were kept, in their order.
    pub(super) fn points(self) -> impl Iterator<Item = Point> {
        self.pixels.into_iter().flat_map(|Pixel { first, last, good, doubtful, distinct, .. }| {
            let mut kept: Vec<_> = [first, last]
                .into_iter()
                .chain(distinct)
                .chain([good, doubtful].into_iter().flatten().flatten())
                .collect();
            kept.sort_by_key(|(number, _)| *number);
            kept.dedup_by_key(|(number, _)| *number);
            kept.into_iter().map(|(_, point)| point)
        })
    }
}

impl Pixel {
    fn keep_if_distinct(&mut self, sample @ (_, point): &Numbered) {
        if !self.distinct.iter().any(|(_, kept)| kept.value == point.value && kept.is_good == point.is_good) {
            self.distinct.push(sample.clone());
        }
    }

    fn keep_if_extreme(&mut self, sample @ (_, point): &Numbered) {
        let extremes = if point.is_good { &mut self.good } else { &mut self.doubtful };
        let [lowest, highest] = extremes.get_or_insert_with(|| [sample.clone(), sample.clone()]);
        if point.value < lowest.1.value {
            *lowest = sample.clone();
        }
        if point.value > highest.1.value {
            *highest = sample.clone();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reduced(width: u16, samples: impl IntoIterator<Item = (i64, Option<f64>)>) -> Vec<(i64, Option<f64>)> {
        let mut envelope = Envelope::new(Window { start: Ticks(100), end: Ticks(99_999) }, width, false);
        samples
            .into_iter()
            .for_each(|(time, value)| envelope.add(Point { time: Ticks(time), value, is_good: true, exact: None }));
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

//! A line of any length, thinned so that no peak or trough is lost.

/// The most buckets kept. Half as many still give each a pixel or two.
const BUCKETS: usize = 1024;

type Point = (f64, f64);

/// The lowest and the highest point of some consecutive rows, unless all were missing.
type Bucket = Option<(Point, Point)>;

#[derive(Clone, Default)]
pub struct Trace {
    buckets: Vec<Bucket>,
    /// Each bucket takes two to the power of this many rows.
    doublings: u32,
    rows: u64,
}

fn merge(older: Bucket, newer: Bucket) -> Bucket {
    let (Some(older), Some(newer)) = (older, newer) else { return older.or(newer) };
    let low = if newer.0.1 < older.0.1 { newer.0 } else { older.0 };
    Some((low, if newer.1.1 >= older.1.1 { newer.1 } else { older.1 }))
}

impl Trace {
    pub fn add(&mut self, x: f64, y: Option<f64>) {
        if (self.rows >> self.doublings) as usize == BUCKETS {
            self.buckets = self.buckets.chunks(2).map(|pair| merge(pair[0], pair[1])).collect();
            self.doublings += 1;
        }
        let point = y.map(|y| ((x, y), (x, y)));
        match self.buckets.get_mut((self.rows >> self.doublings) as usize) {
            Some(bucket) => *bucket = merge(*bucket, point),
            None => self.buckets.push(point),
        }
        self.rows += 1;
    }

    /// The unbroken stretches of the line.
    pub fn runs(&self) -> impl Iterator<Item = Vec<Point>> {
        self.buckets.split(Option::is_none).filter(|run| !run.is_empty()).map(|run| {
            let in_order = |&(low, high): &(Point, Point)| {
                if low.0 <= high.0 { [low, high] } else { [high, low] }
            };
            let mut points: Vec<Point> = run.iter().flatten().flat_map(in_order).collect();
            points.dedup();
            points
        })
    }

    pub fn points(&self) -> impl Iterator<Item = Point> {
        self.runs().flatten()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_line_stays_small_and_keeps_its_one_spike() {
        let mut trace = Trace::default();
        for row in 0..300_000 {
            trace.add(f64::from(row), Some(if row == 123_457 { 9.0 } else { 1.0 }));
        }
        assert!(trace.points().count() <= 2 * BUCKETS);
        assert!(trace.points().any(|point| point == (123_457.0, 9.0)));
    }
}

//! Carries short groups into the lanes and their results out again, many groups at a time.
//!
//! Neighbouring groups make a *batch*, with one group in each lane. A *tile* is a few batches, one
//! under the other, small enough for the L1 cache. A lane whose group is shorter than the batch reads
//! on into the next group. No window reaches those rows, and their results are overwritten.

use std::ops::Range;

use crate::batch::input::Input;
use crate::batch::writer::Writer;
use crate::simd::{Cpu, F64x8, LANES, Lane, Source, Work, prefetch};
use crate::window::Grid;

/// The most rows of a short group, and the most that its windows may look ahead.
const LONGEST: i64 = 256;
/// A tile is full once it has this many rows.
const ROWS: usize = 128;

/// The most rows of a group that counts as short under this window. It may be zero or less.
pub(super) fn longest_group(grid: &Grid) -> i64 {
    match grid.is_chunked() {
        _ if grid.shift > LONGEST => 0,
        // Within one chunk, rows are added in the order that they are within one block.
        true if grid.chunk(0).end < LONGEST + grid.shift.max(0) => 0,
        _ => LONGEST,
    }
}

pub(super) trait ShortLoop {
    /// Fills a tile of results for each finisher from the tiles of two columns.
    fn run(&mut self, shape: &Shape, columns: [&[F64x8]; 2], results: &mut [Vec<F64x8>]);
}

pub(super) struct Batch {
    /// Its first row in the tile, and the length of its longest group.
    pub start: usize,
    pub longest: usize,
}

/// Which groups a tile holds, and where.
#[derive(Default)]
pub(super) struct Shape {
    pub batches: Vec<Batch>,
    /// The rows of the whole tile, and of its tallest batch. Each batch is whole squares.
    pub rows: usize,
    pub tallest: usize,
    /// Where the next tile's values are likely to be, in the second column and the first, and its
    /// results. A loop fetches
    /// those, so that the memory works while it computes.
    pub coming: [usize; 3],
    /// The place of the first group, and the end of each group counted from there, after a zero.
    pub first: usize,
    edges: Vec<usize>,
}

impl Shape {
    /// Each batch, with the edges of its groups.
    #[inline(always)]
    pub(super) fn batches<V: Lane>(&self) -> impl Iterator<Item = (&Batch, &[usize])> {
        let edges = |index: usize| &self.edges[index * V::WIDTH..][..V::WIDTH + 1];
        self.batches.iter().enumerate().map(move |(index, batch)| (batch, edges(index)))
    }

    /// How many values its groups have.
    fn len(&self) -> usize {
        self.edges.last().copied().unwrap_or(0)
    }
}

pub(super) struct Tile {
    cpu: Cpu,
    grid: Grid,
    shape: Shape,
    /// Whether every lane has a group.
    is_whole: bool,
    /// The rows of some inputs, of which the first `loaded` are up to date. Each is between its index
    /// and the address of its next values.
    columns: Vec<(usize, Vec<F64x8>, usize)>,
    loaded: usize,
    results: Vec<Vec<F64x8>>,
    /// Values in the order of their places, with room to read and write beyond the last.
    flat: Vec<f64>,
}

impl Tile {
    pub(super) fn new(cpu: Cpu, grid: Grid) -> Self {
        let (shape, columns, results, flat) = Default::default();
        Self { cpu, grid, shape, is_whole: true, columns, loaded: 0, results, flat }
    }

    /// Takes the group that follows the last, and says whether the tile is then full.
    #[inline(always)]
    pub(super) fn add(&mut self, group: Range<i64>, width: usize) -> bool {
        let shape = &mut self.shape;
        if shape.edges.is_empty() {
            shape.first = group.start as usize;
            shape.edges.push(0);
        }
        let end = group.end as usize - shape.first;
        shape.edges.push(end);
        end >= ROWS * width && (shape.edges.len() - 1) & (width - 1) == 0
    }

    /// Takes groups of `rows` rows from the start of `places` until it is full, and says where it
    /// stopped. It must be empty.
    pub(super) fn fill(&mut self, places: Range<usize>, rows: usize) -> usize {
        let count = (ROWS.div_ceil(rows) * self.cpu.width()).min(places.len() / rows);
        self.shape.first = places.start;
        self.shape.edges.extend((0..count + 1).map(|group| group * rows));
        places.start + count * rows
    }

    /// Lays out the groups that were added, and says how many values they have.
    pub(super) fn close(&mut self) -> usize {
        let (len, width, shape) = (self.shape.len(), self.cpu.width(), &mut self.shape);
        let groups = shape.edges.len().saturating_sub(1);
        self.is_whole = groups.is_multiple_of(width);
        shape.edges.resize(groups.next_multiple_of(width) + 1, len);
        let ahead = self.grid.shift.max(0) as usize;
        for index in 0..groups.div_ceil(width) {
            let edges = &shape.edges[index * width..][..width + 1];
            let longest = edges
                .array_windows()
                .fold(0, |longest, [start, end]| usize::max(longest, end - start));
            let rows = (longest + ahead + width - 1) & !(width - 1);
            shape.batches.push(Batch { start: shape.rows, longest });
            (shape.rows, shape.tallest) = (shape.rows + rows, shape.tallest.max(rows));
        }
        self.flat.resize(self.flat.len().max(len + shape.tallest), 0.0);
        len
    }

    /// Runs a loop on the inputs `x` and `y`, and gives each of its results to a writer.
    pub(super) fn run(
        &mut self,
        short: &mut dyn ShortLoop,
        (inputs, [x, y]): (&[Input<'_>], [usize; 2]),
        (writers, targets): (&mut [Writer<'_>], &[usize]),
    ) {
        let [x, y] = [x, y].map(|index| self.column(index, &inputs[index]));
        self.results.resize_with(self.results.len().max(targets.len()), Vec::new);
        let (len, (address, size)) = (self.shape.len(), writers[targets[0]].next_address());
        self.shape.coming =
            [self.columns[y].2, self.columns[x].2, address.wrapping_add(len * size)];
        let (shape, results) = (&self.shape, &mut self.results[..targets.len()]);
        results.iter_mut().for_each(|results| F64x8::grow(results, shape.rows * self.cpu.width()));
        short.run(shape, [&self.columns[x].1, &self.columns[y].1], results);
        for (results, &writer) in results.iter().zip(targets) {
            self.cpu.run_on_vectors(Scatter { shape, results, flat: &mut self.flat });
            writers[writer].push(&self.flat[..shape.len()]);
        }
    }

    /// Forgets its groups.
    pub(super) fn clear(&mut self) {
        self.shape.edges.clear();
        self.shape.batches.clear();
        (self.shape.rows, self.shape.tallest, self.loaded) = (0, 0, 0);
    }

    /// Loads an input unless it is loaded, and says where among the `columns` it is.
    fn column(&mut self, index: usize, input: &Input<'_>) -> usize {
        if let Some(found) = self.columns[..self.loaded].iter().position(|column| column.0 == index)
        {
            return found;
        }
        self.columns.resize_with(self.columns.len().max(self.loaded + 1), Default::default);
        let (shape, width, (loaded, rows, coming)) =
            (&self.shape, self.cpu.width(), &mut self.columns[self.loaded]);
        (*loaded, self.loaded) = (index, self.loaded + 1);
        F64x8::grow(rows, shape.rows * width);
        let (first, len) = (shape.first, shape.len());
        let (address, size) = match input.source() {
            Some((Source::Doubles(values), 1)) => (values.as_ptr().addr(), size_of::<f64>()),
            _ => input.column.address().unwrap_or((rows.as_ptr().addr(), 0)),
        };
        *coming = address.wrapping_add((first + len) * size);
        let from = match (input.source(), self.is_whole && input.is_interleaved()) {
            (Some((Source::Doubles(values), stride)), true) => {
                Values::Matrix(&values[input.column.index(first)..], stride)
            }
            (_, true) => {
                for (batch, &edge) in shape.batches.iter().zip(shape.edges.iter().step_by(width)) {
                    let rows = &mut F64x8::flatten_mut(rows)[batch.start * width..];
                    input.read_across(first + edge, &mut rows[..batch.longest * width]);
                }
                Values::InPlace
            }
            (Some((Source::Doubles(values), 1)), _)
                if first + len + shape.tallest <= values.len() =>
            {
                Values::Flat(&values[first..])
            }
            _ => {
                input.read(first, &mut self.flat[..len]);
                self.flat[len..len + shape.tallest].fill(0.0);
                Values::Flat(&self.flat)
            }
        };
        self.cpu.run_on_vectors(Gather {
            shape,
            from,
            ahead: self.grid.shift.max(0) as usize,
            rows,
        });
        self.loaded - 1
    }
}

/// Where a tile's values come from.
#[derive(Clone, Copy)]
enum Values<'a> {
    /// Group after group.
    Flat(&'a [f64]),
    /// A group in each column, with the distance between rows.
    Matrix(&'a [f64], usize),
    InPlace,
}

struct Gather<'a> {
    shape: &'a Shape,
    from: Values<'a>,
    /// How many rows the windows look ahead.
    ahead: usize,
    rows: &'a mut [F64x8],
}

impl Work for Gather<'_> {
    type Output = ();

    #[inline(always)]
    fn run<V: Lane>(self) {
        for (index, (batch, edges)) in self.shape.batches::<V>().enumerate() {
            let rows = &mut F64x8::vectors_mut::<V>(self.rows)[batch.start..];
            match self.from {
                Values::Flat(values) => {
                    let (mut lanes, len) =
                        ([&[][..]; LANES], batch.longest.next_multiple_of(V::WIDTH));
                    for (index, square) in rows[..len].chunks_exact_mut(V::WIDTH).enumerate() {
                        for lane in 0..V::WIDTH {
                            lanes[lane] = &values[edges[lane] + index * V::WIDTH..][..V::WIDTH];
                        }
                        square.copy_from_slice(&V::gather(lanes)[..V::WIDTH]);
                    }
                }
                Values::Matrix(values, stride) => {
                    for (row, vector) in rows[..batch.longest].iter_mut().enumerate() {
                        let values = &values[row * stride + index * V::WIDTH..];
                        prefetch(values.as_ptr().addr().wrapping_add(128));
                        *vector = V::read(values);
                    }
                }
                Values::InPlace => {}
            }
            if self.ahead > 0 {
                let mut lengths = F64x8::default();
                for lane in 0..V::WIDTH {
                    lengths.0[lane] = (edges[lane + 1] - edges[lane]) as i64 as f64;
                }
                let mut left = V::load(&lengths, 0);
                for vector in &mut rows[..batch.longest + self.ahead] {
                    *vector = V::select(V::zero().lt(left), *vector, V::splat(f64::NAN));
                    left = left - V::splat(1.0);
                }
            }
        }
    }
}

/// Puts a tile of results in the order of their places.
struct Scatter<'a> {
    shape: &'a Shape,
    results: &'a [F64x8],
    flat: &'a mut [f64],
}

impl Work for Scatter<'_> {
    type Output = ();

    #[inline(always)]
    fn run<V: Lane>(self) {
        let (results, mut square) = (F64x8::vectors::<V>(self.results), [V::zero(); LANES]);
        for (batch, edges) in self.shape.batches::<V>() {
            // What a lane writes beyond its group lands on an earlier row of a later lane. In this
            // order, that lane's own result is written after it.
            for index in (0..batch.longest.div_ceil(V::WIDTH)).rev() {
                let row = index * V::WIDTH;
                square[..V::WIDTH].copy_from_slice(&results[batch.start + row..][..V::WIDTH]);
                let lanes = V::transpose(square);
                for lane in 0..V::WIDTH {
                    lanes[lane].write(&mut self.flat[edges[lane] + row..]);
                }
            }
        }
    }
}

use super::OutOfOrder;
use super::spine::Spine;
use super::tree::{MAX_ARITY, MIN_ARITY, Tree};
use crate::queue::testing::Concat;

/// Checks `tree`, and adds its entries to `entries`, oldest first.
fn check_tree<'a>(tree: &'a Tree<i64, String>, entries: &mut Vec<(i64, &'a str)>) {
    let Some(branch) = &tree.branch else { return entries.push((tree.oldest, &tree.total)) };
    assert!((MIN_ARITY..=MAX_ARITY).contains(&branch.children.len()));
    let start = entries.len();
    let mut total = String::new();
    for child in &branch.children {
        assert_eq!(child.height() + 1, tree.height());
        check_tree(child, entries);
        total += &child.total;
    }
    assert_eq!(tree.total, total);
    assert_eq!((tree.oldest, tree.len()), (entries[start].0, entries.len() - start));
}

fn check_spine<const OLDER: bool>(spine: &Spine<i64, String, OLDER>) {
    let heights: Vec<_> = spine.trees().iter().map(Tree::height).collect();
    assert!(heights.iter().rev().is_sorted(), "sloped");
    assert!(heights.chunk_by(usize::eq).all(|level| level.len() <= MAX_ARITY), "narrow");
    if let Some(tallest) = spine.height() {
        assert!(OLDER || (0..tallest).all(|height| heights.contains(&height)), "gapless");
    }

    assert_eq!(spine.running().len(), spine.trees().len());
    let mut total = String::new();
    for (tree, running) in spine.trees().iter().zip(spine.running()) {
        total.insert_str(if OLDER { 0 } else { total.len() }, &tree.total);
        assert_eq!(*running, total);
    }
}

/// A window beside its naive twin, compared after every call.
struct Twins {
    window: OutOfOrder<i64, Concat>,
    naive: Vec<(i64, String)>,
    inserted: usize,
}

impl Twins {
    fn new() -> Self {
        Self { window: OutOfOrder::new(Concat), naive: Vec::new(), inserted: 0 }
    }

    fn insert(&mut self, time: i64) {
        let word = format!("{},", self.inserted);
        self.inserted += 1;
        self.window.insert(time, &word);
        self.naive.insert(self.naive.partition_point(|entry| entry.0 <= time), (time, word));
        self.check_invariants();
    }

    fn evict_through(&mut self, time: i64) {
        self.window.evict_through(&time);
        self.naive.retain(|entry| entry.0 > time);
        self.check_invariants();
    }

    fn check_invariants(&self) {
        let Self { window, naive, .. } = self;
        check_spine(&window.older);
        check_spine(&window.newer);
        assert!(window.older.height() <= window.newer.height(), "rooted");

        let mut entries = Vec::new();
        for tree in window.older.trees().iter().rev().chain(window.newer.trees()) {
            check_tree(tree, &mut entries);
        }
        assert!(entries.into_iter().eq(naive.iter().map(|(time, word)| (*time, word.as_str()))));
        assert_eq!(window.eval(), naive.iter().map(|entry| entry.1.as_str()).collect::<String>());
        assert_eq!((window.len(), window.is_empty()), (naive.len(), naive.is_empty()));
    }
}

#[test]
fn matches_a_naive_window_and_keeps_its_invariants() {
    for seed in 0..12 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut twins = Twins::new();
        let mut now = 0;
        for _stretch in 0..10 {
            let lateness = [0, 3, 30, 1_000][rng.usize(..4)];
            let evict_percent = [0, 0, 10, 50][rng.usize(..4)];
            let most_evicted = [1, 1, 10, 300][rng.usize(..4)];
            for _ in 0..rng.usize(1..150) {
                now += rng.i64(0..3);
                if rng.u8(..100) < evict_percent {
                    let cut = twins.naive.get(rng.usize(..most_evicted));
                    twins.evict_through(cut.map_or(now, |entry| entry.0) - rng.i64(0..2));
                } else {
                    twins.insert(now - rng.i64(0..=lateness));
                }
            }
        }
    }
}

#[test]
fn a_tall_tree_can_be_cut_anywhere() {
    let orders: [fn(i64) -> i64; 3] = [|row| row, |row| 399 - row, |row| row * 173 % 400];
    for time_of in orders {
        let mut full = Twins::new();
        (0..400).for_each(|row| full.insert(time_of(row)));
        assert!(full.window.newer.height() >= Some(2));
        for time in -1..400 {
            Twins { window: full.window.clone(), naive: full.naive.clone(), inserted: 0 }
                .evict_through(time);
        }
    }
}

#[test]
fn equal_times_keep_their_order_across_branches() {
    let mut twins = Twins::new();
    (0..300).for_each(|row| twins.insert(row % 3));
    twins.evict_through(1);
    assert_eq!(twins.window.len(), 100);
}

use super::DabaLite;
use crate::queue::testing::{Concat, assert_suffix_totals, follow_a_naive_window};

impl DabaLite<Concat> {
    fn check_invariants(&self, entries: &[String]) {
        assert_eq!(self.eval(), entries.concat());
        assert_eq!((self.len(), self.is_empty()), (entries.len(), entries.is_empty()));

        let chains = [&self.ready, &self.short, &self.raw, &self.summed, &self.back];
        chains.iter().for_each(|chain| chain.check_invariants());
        let [ready, short, raw, summed, back] = chains.map(|chain| chain.iter().count());
        let raw_start = ready + short;
        let summed_start = raw_start + raw;
        let boundary = summed_start + summed;

        assert_eq!(self.len, boundary + back);
        assert_eq!(self.lead, boundary - back);
        assert!(entries.is_empty() || ready > 0, "ready");
        assert_eq!(short, raw, "even");
        assert!(entries.is_empty() || self.lead > short, "ahead");
        assert_eq!(summed > 0, short > 0);

        assert_suffix_totals(self.ready.iter(), &entries[..boundary]);
        assert_suffix_totals(self.short.iter(), &entries[ready..raw_start]);
        assert!(self.raw.iter().eq(&entries[raw_start..summed_start]));
        assert_suffix_totals(self.summed.iter(), &entries[summed_start..boundary]);
        assert!(self.back.iter().eq(&entries[boundary..]));
        assert_eq!(self.flipped_total, (short > 0).then(|| entries[raw_start..boundary].concat()));
        assert_eq!(self.back_total, entries[boundary..].concat());
    }
}

#[test]
fn matches_a_naive_window_and_keeps_its_invariants() {
    follow_a_naive_window(DabaLite::new, DabaLite::push, DabaLite::pop, DabaLite::check_invariants);
}

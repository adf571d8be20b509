//! Every statistic, with a spread of its options.

use std::fmt;

use twostack::Stat;

const VARIANTS: [&str; 35] = [
    "weighted_mean paired",
    "cov paired",
    "cov paired ddof=0",
    "corr paired",
    "slope paired",
    "var ddof=0",
    "std ddof=2",
    "zscore ddof=0",
    "skew bias=true",
    "kurt bias=true",
    "quantile q=0",
    "quantile q=1",
    "quantile q=0.29",
    "quantile q=0.7 interpolation=lower",
    "quantile q=0.1 interpolation=higher",
    "quantile q=0.35 interpolation=midpoint",
    "quantile q=0.25 interpolation=nearest",
    "approx_quantile q=0.5",
    "approx_quantile q=0.9 accuracy=0.001",
    "approx_distinct precision=14",
    "slope",
    "intercept paired",
    "r2 paired",
    "residual paired",
    "ols paired result=0",
    "ols paired result=residual",
    "rank method=min ascending=false",
    "rank method=max pct=true",
    "ewm_mean span=20",
    "ewm_mean alpha=0.4 ignore_na=true",
    "ewm_sum com=3",
    "ewm_var halflife=200",
    "ewm_std span=5 bias=true",
    "ewm_cov paired com=9",
    "ewm_corr paired span=30 ignore_na=true",
];

/// The statistics that need times, which the topic `frames` tests.
const TIMED: [&str; 2] = ["rate", "time_weighted_mean"];

#[derive(Clone)]
pub struct Case {
    pub stat: Stat,
    pub paired: bool,
    text: &'static str,
}

impl Case {
    /// From a name, then `paired` for two columns and any `option=value`.
    pub fn new(text: &'static str) -> Self {
        let name = text.split(' ').next().unwrap();
        let stat = options(text).fold(name.parse::<Stat>().unwrap(), |stat, (key, value)| {
            stat.set(key, value).unwrap()
        });
        Self { stat, paired: text.contains(" paired"), text }
    }

    /// A statistic that joins the catalogue joins these, and fails until the reference knows it.
    pub fn all() -> Vec<Self> {
        let listed = ["weighted_mean", "cov", "corr", "slope", "quantile", "approx_quantile"];
        let is_plain = |name: &&str| {
            let others = ["intercept", "residual", "ols"];
            !(listed.iter().chain(&others).chain(&TIMED).any(|one| one == name)
                || name.starts_with("ewm_"))
        };
        let plain = Stat::catalogue().map(|(name, _)| name).filter(is_plain);
        plain.chain(VARIANTS).map(Self::new).collect()
    }

    pub fn option(&self, name: &str, default: &'static str) -> &'static str {
        options(self.text).find(|(key, _)| *key == name).map_or(default, |(_, value)| value)
    }

    /// Whether its result is about the current row.
    pub fn uses_current(&self) -> bool {
        ["zscore", "rank", "residual"].contains(&self.option("result", self.stat.name()))
    }

    /// Whether it has a state of bounded size, and so works on panes and in DABA.
    pub fn merges(&self) -> bool {
        !["median", "quantile", "rank", "distinct", "mad", "mode"].contains(&self.stat.name())
    }
}

fn options(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.split(' ').filter_map(|word| word.split_once('='))
}

impl fmt::Debug for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.text)
    }
}

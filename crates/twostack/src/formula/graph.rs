//! The nodes of a set of features. Each comes after those that it reads, and no two are equal.

use std::hash::{DefaultHasher, Hash, Hasher};

use hashbrown::{HashMap, HashSet};

use super::op::{Known, Op};
use crate::error::{Error, ErrorKind};
use crate::stat::Stat;
use crate::value::Value;
use crate::window::{NanPolicy, Window};

#[derive(Clone, Debug)]
pub(crate) enum Node {
    /// By its index in [`Graph::columns`].
    Column(usize),
    Constant(Value, Known),
    Apply(Op, Vec<usize>),
    /// A statistic of some nodes, over the window of this index.
    Statistic(Stat, Vec<usize>, usize),
    /// A node's value so many rows earlier.
    Lag([usize; 1], u64),
}

impl Node {
    pub(crate) fn inputs(&self) -> &[usize] {
        match self {
            Self::Column(_) | Self::Constant(..) => &[],
            Self::Apply(_, inputs) | Self::Statistic(_, inputs, _) => inputs,
            Self::Lag(input, _) => input,
        }
    }

    /// Whether it reads other rows than its own.
    pub(crate) fn is_windowed(&self) -> bool {
        matches!(self, Self::Statistic(..) | Self::Lag(..))
    }

    /// All that tells it from another node with the same inputs and window.
    fn label(&self, columns: &[String]) -> String {
        match self {
            Self::Column(index) => format!("column {}", columns[*index]),
            Self::Constant(value, _) => format!("constant {value:?}"),
            Self::Apply(op, _) => format!("apply {op:?}"),
            Self::Statistic(stat, ..) => format!("statistic {stat}"),
            Self::Lag(_, rows) => format!("lag {rows}"),
        }
    }
}

/// A feature as its user gave it.
#[derive(Clone, Debug)]
pub(crate) struct Definition {
    pub name: String,
    pub source: Source,
}

#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "there is only one for each feature")]
pub(crate) enum Source {
    /// A formula alone.
    Formula(String),
    /// `name = formula`, and the number of that line.
    Line(String, usize),
    /// A statistic of named columns.
    Statistic(Stat, Vec<String>, Window),
}

/// The options of a set, which apply to each window that does not name its own.
#[derive(Clone, Debug, Default)]
pub(crate) struct Defaults {
    pub zone: Option<String>,
    pub nan_policy: NanPolicy,
    pub warm_up: bool,
}

/// A window, and which of the [`Defaults`] it has overruled.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct GivenWindow {
    pub window: Window,
    pub has_nan_policy: bool,
    pub has_warm_up: bool,
}

/// A definition by its index, and a byte of its text.
pub(super) type Place = (usize, usize);

#[derive(Clone, Debug, Default)]
pub(crate) struct Graph {
    pub definitions: Vec<Definition>,
    pub defaults: Defaults,
    pub columns: Vec<String>,
    pub nodes: Vec<Node>,
    /// The name and the node of each feature that is written out.
    pub outputs: Vec<(String, usize)>,
    windows: Vec<GivenWindow>,
    /// Where each node first appears.
    pub(super) places: Vec<Place>,
    /// The node of each feature, and whether a formula defined it.
    pub(super) features: HashMap<String, (usize, bool)>,
    /// The index of each column, and the first place that a formula names it.
    pub(super) column_uses: HashMap<String, (usize, Option<Place>)>,
    known_nodes: HashMap<(String, Vec<usize>, usize), usize>,
    known_windows: HashMap<(String, bool, bool), usize>,
}

impl Graph {
    /// The index of a column, which is added if it is new.
    pub(crate) fn column(&mut self, name: &str) -> usize {
        let add = || {
            self.columns.push(name.to_owned());
            (self.columns.len() - 1, None)
        };
        self.column_uses.entry_ref(name).or_insert_with(add).0
    }

    pub(crate) fn column_index(&self, name: &str) -> Option<usize> {
        self.column_uses.get(name).map(|&(index, _)| index)
    }

    /// Whether a formula has this name.
    pub(crate) fn defines(&self, name: &str) -> bool {
        self.features.get(name).is_some_and(|&(_, by_formula)| by_formula)
    }

    /// The index of a node, which is added if it is new. `at` is a byte of the last definition.
    pub(super) fn add(&mut self, node: Node, at: usize) -> usize {
        let window = if let Node::Statistic(.., window) = node { window } else { 0 };
        let identity = (node.label(&self.columns), node.inputs().to_vec(), window);
        *self.known_nodes.entry(identity).or_insert_with(|| {
            self.nodes.push(node);
            self.places.push((self.definitions.len() - 1, at));
            self.nodes.len() - 1
        })
    }

    pub(super) fn add_window(&mut self, given: GivenWindow) -> usize {
        let identity = (given.window.to_string(), given.has_nan_policy, given.has_warm_up);
        let known = self.known_windows.entry(identity).or_insert(self.windows.len());
        if self.windows.get(*known) != Some(&given) {
            *known = self.windows.len();
            self.windows.push(given);
        }
        *known
    }

    /// Each window, with the set's options.
    pub(crate) fn windows(&self) -> crate::Result<Vec<Window>> {
        let Defaults { zone, nan_policy, warm_up } = &self.defaults;
        let complete = |GivenWindow { window, has_nan_policy, has_warm_up }: &GivenWindow| {
            let mut window = window.clone();
            if !has_nan_policy {
                window = window.nan_policy(*nan_policy);
            }
            if !has_warm_up {
                window = window.warm_up(*warm_up);
            }
            zone.iter().try_fold(window, |window, zone| window.default_tz(zone))
        };
        self.windows.iter().map(complete).collect()
    }

    /// Which nodes `roots` need. Unless `into_windows`, it leaves out the inputs of statistics.
    pub(crate) fn needed(
        &self,
        roots: impl IntoIterator<Item = usize>,
        into_windows: bool,
    ) -> Vec<usize> {
        let roots: Vec<_> = roots.into_iter().collect();
        self.needed_until(&roots, |node| !into_windows && self.nodes[node].is_windowed())
    }

    /// Which nodes `roots` need, in order, if those that are `given` need no others.
    pub(crate) fn needed_until(
        &self,
        roots: &[usize],
        given: impl Fn(usize) -> bool,
    ) -> Vec<usize> {
        let (mut needed, mut waiting) = (HashSet::new(), roots.to_vec());
        while let Some(node) = waiting.pop() {
            if needed.insert(node) && !given(node) {
                waiting.extend(self.nodes[node].inputs());
            }
        }
        let mut needed = Vec::from_iter(needed);
        needed.sort_unstable();
        needed
    }

    pub(crate) fn output_nodes(&self) -> impl Iterator<Item = usize> + Clone {
        self.outputs.iter().map(|&(_, node)| node)
    }

    /// For each node, how many statistics deep it is.
    pub(crate) fn depths(&self) -> Vec<usize> {
        let mut depths: Vec<usize> = Vec::with_capacity(self.nodes.len());
        for node in &self.nodes {
            let below = node.inputs().iter().map(|&input| depths[input]).max();
            depths.push(below.unwrap_or(0) + usize::from(node.is_windowed()));
        }
        depths
    }

    /// For each node, a hash of all that it computes, which the same node has in any other graph.
    /// Zones are left out, since the first row may supply one.
    pub(crate) fn signatures(&self, windows: &[Window]) -> Vec<u64> {
        let mut signatures: Vec<u64> = Vec::with_capacity(self.nodes.len());
        for node in &self.nodes {
            let mut hasher = DefaultHasher::new();
            node.label(&self.columns).hash(&mut hasher);
            node.inputs().iter().for_each(|&input| signatures[input].hash(&mut hasher));
            if let Node::Statistic(.., window) = node {
                let settings = windows[*window].settings().into_iter();
                settings.filter(|(name, _)| *name != "tz").for_each(|it| it.hash(&mut hasher));
            }
            signatures.push(hasher.finish());
        }
        signatures
    }

    /// The arithmetic of the outputs alone, in which the statistic `windowed[i]` is the column `#i`.
    pub(crate) fn around(&self, windowed: &[usize]) -> Self {
        let (definitions, defaults) = (self.definitions.clone(), self.defaults.clone());
        let mut outer = Self { definitions, defaults, ..Self::default() };
        let mut moved = vec![0; self.nodes.len()];
        for index in self.needed(self.output_nodes(), false) {
            let node = match (&self.nodes[index], windowed.binary_search(&index)) {
                (_, Ok(number)) => Node::Column(outer.column(&format!("#{number}"))),
                (Node::Column(column), _) => Node::Column(outer.column(&self.columns[*column])),
                (Node::Apply(op, inputs), _) => {
                    Node::Apply(*op, inputs.iter().map(|&input| moved[input]).collect())
                }
                (constant, _) => constant.clone(),
            };
            moved[index] = outer.nodes.len();
            outer.nodes.push(node);
            outer.places.push(self.places[index]);
        }
        outer.outputs = self.outputs.iter().map(|(name, at)| (name.clone(), moved[*at])).collect();
        outer
    }

    /// `error`, shown at the place of a node.
    pub(crate) fn blame(&self, node: usize, error: &Error) -> Error {
        self.error_at(self.places[node], error.kind(), &error.to_string())
    }

    pub(super) fn error_at(&self, (index, at): Place, kind: ErrorKind, message: &str) -> Error {
        Error::new(kind, self.definitions[index].explain(at, message))
    }
}

impl Definition {
    /// `message`, with the feature's name and a mark under the byte `at` of its text.
    pub(super) fn explain(&self, at: usize, message: &str) -> String {
        /// How many characters are shown on each side.
        const CONTEXT: usize = 50;
        let (text, heading) = match (&self.source, self.name.as_str()) {
            (Source::Statistic(..), "") => return message.to_owned(),
            (Source::Statistic(..), name) => return format!("{name}: {message}"),
            (Source::Formula(text), name) => (text, format!("feature {name:?}")),
            (Source::Line(text, line), "") => (text, format!("line {line}")),
            (Source::Line(text, line), name) => (text, format!("feature {name:?}, line {line}")),
        };
        let (before, after) = text.split_at_checked(at).unwrap_or((text, ""));
        let shown = |character: char| if character.is_control() { ' ' } else { character };
        let before: Vec<char> = before.trim_start().chars().rev().take(CONTEXT).collect();
        let excerpt = before.iter().rev().copied().chain(after.chars().take(CONTEXT));
        let (excerpt, indent) = (excerpt.map(shown).collect::<String>(), before.len());
        format!("{heading}: {message}\n    {}\n    {:indent$}^", excerpt.trim_end(), "")
    }
}

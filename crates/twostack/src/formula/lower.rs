//! Adds definitions to a graph: resolves names, and reads the windows and options of statistics.

use super::graph::{Definition, GivenWindow, Graph, Node, Source};
use super::op::{FUNCTIONS, Op};
use super::syntax::{self, Call, Fault, Form, Link, Syntax};
use crate::error::{Error, ErrorKind, Result, refuse};
use crate::stat::Stat;
use crate::value::{TimeUnit, Type, Value};
use crate::window::{Length, Window};

const MOST_FEATURES: usize = 100_000;
const MOST_NODES: usize = 2_000_000;

/// The options of a statistic that are its window's.
const WINDOW_OPTIONS: [&str; 9] = [
    "min_periods",
    "closed",
    "ties",
    "center",
    "offset",
    "nan_policy",
    "tz",
    "warm_up",
    "prevailing",
];

type Lowered<T = usize> = Result<T, Fault>;

fn at<T>(place: usize, result: Result<T>) -> Lowered<T> {
    result.map_err(|error| Fault(place, error.to_string()))
}

/// Advice that names those of `known` that are spelled most like `name`, or else the first few.
pub(super) fn suggestion<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> String {
    let name = name.to_lowercase();
    let likeness = |other: &'a str| (strsim::jaro_winkler(&name, &other.to_lowercase()), other);
    let mut known: Vec<_> = known.map(likeness).collect();
    let list = |names: &[(f64, &str)], most: usize| {
        Vec::from_iter(names.iter().take(most).map(|(_, name)| format!("{name:?}"))).join(", ")
    };
    if !known.iter().any(|(likeness, _)| *likeness > 0.75) {
        let more = if known.len() > 50 { " and more" } else { "" };
        return if known.is_empty() {
            "there are none".into()
        } else {
            format!("there are {}{more}", list(&known, 50))
        };
    }
    known.retain(|(likeness, _)| *likeness > 0.75);
    known.sort_by(|a, b| b.0.total_cmp(&a.0));
    format!("did you mean {}?", list(&known, 3))
}

impl Graph {
    /// Adds each `name = formula` of `text`.
    pub(crate) fn define_lines(&mut self, text: &str) -> Result<()> {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text).replace("\r\n", "\n");
        let mut lines = text.split(['\n', '\r']).zip(1..);
        lines.try_for_each(|(line, number)| self.define("", Source::Line(line.into(), number)))
    }

    /// Adds a feature. A line has its name in its text.
    pub(crate) fn define(&mut self, name: &str, source: Source) -> Result<()> {
        if self.definitions.len() >= MOST_FEATURES || self.nodes.len() > MOST_NODES {
            refuse!(
                Value,
                "a set has at most {MOST_FEATURES} features and {MOST_NODES} different parts; split it"
            );
        }
        let mut definition = Definition { name: name.to_owned(), source };
        let parsed = match &definition.source {
            Source::Statistic(..) => return self.define_statistic(definition),
            Source::Formula(text) => syntax::formula(text),
            Source::Line(text, _) => match syntax::definition(text) {
                Ok(None) => return Ok(()),
                Ok(Some((name, syntax))) => {
                    definition.name = name;
                    Ok(syntax)
                }
                Err(fault) => {
                    let name = text.split_once('=').filter(|(name, _)| name.len() < fault.0);
                    definition.name = name.map_or("", |(name, _)| name.trim()).to_owned();
                    Err(fault)
                }
            },
        };
        let (name, index) = (definition.name.clone(), self.definitions.len());
        self.definitions.push(definition);
        let node = parsed.and_then(|syntax| self.lower(&syntax));
        let node =
            node.map_err(|fault| self.error_at((index, fault.0), ErrorKind::Value, &fault.1))?;
        if let Some(&(_, Some(place))) = self.column_uses.get(&name) {
            let message = match place.0 == index {
                true => {
                    "a feature cannot use itself; if that is a column, name the feature otherwise"
                }
                false => {
                    "this is defined later; move it up or, if it is a column, name that feature otherwise"
                }
            };
            return Err(self.error_at(place, ErrorKind::Value, message));
        }
        self.publish(name, node, true)
    }

    fn define_statistic(&mut self, definition: Definition) -> Result<()> {
        let (name, source) = (definition.name.clone(), definition.source.clone());
        let Source::Statistic(stat, columns, window) = source else { return Ok(()) };
        self.definitions.push(definition);
        let input = |column: &String| match self.features.get(column) {
            Some(&(node, true)) => node,
            _ => {
                let column = self.column(column);
                self.add(Node::Column(column), 0)
            }
        };
        let inputs = columns.iter().map(input).collect();
        let window = GivenWindow { window, has_nan_policy: true, has_warm_up: true };
        let node = self.statistic(stat, inputs, window, 0);
        let node = node.map_err(|error| {
            self.error_at((self.definitions.len() - 1, 0), error.kind(), &error.to_string())
        })?;
        self.publish(name, node, false)
    }

    fn publish(&mut self, name: String, node: usize, by_formula: bool) -> Result<()> {
        if self.features.insert(name.clone(), (node, by_formula)).is_some() {
            let message = "an earlier feature has this name; give each its own";
            return Err(self.error_at((self.definitions.len() - 1, 0), ErrorKind::Value, message));
        }
        if !(by_formula && name.starts_with('_')) {
            self.outputs.push((name, node));
        }
        Ok(())
    }

    fn statistic(
        &mut self,
        stat: Stat,
        mut inputs: Vec<usize>,
        window: GivenWindow,
        place: usize,
    ) -> Result<usize> {
        if inputs.is_empty() && stat.name() == "count" {
            inputs.push(self.constant(Value::Bool(true), place));
        }
        stat.method(inputs.len())?;
        window.window.check()?;
        stat.check_window(
            &window.window,
            Some(!matches!(window.window.length(), Length::Span(_))),
        )?;
        let window = self.add_window(window);
        Ok(self.add(Node::Statistic(stat, inputs, window), place))
    }

    fn constant(&mut self, value: Value, place: usize) -> usize {
        let units = [TimeUnit::Seconds, TimeUnit::Milliseconds, TimeUnit::Microseconds];
        let kind = match &value {
            Value::Duration(nanos) => {
                let coarsest = units.into_iter().find(|unit| nanos % unit.nanos() == 0);
                Some(Type::Duration(coarsest.unwrap_or(TimeUnit::Nanoseconds)))
            }
            other => other.kind(),
        };
        self.add(Node::Constant(value, kind), place)
    }

    fn lower(&mut self, Syntax { at: place, form }: &Syntax) -> Lowered {
        let place = *place;
        Ok(match form {
            Form::Literal(value) => self.constant(value.clone(), place),
            Form::Duration(duration) => match duration.fixed_nanos() {
                Some(nanos) if nanos.unsigned_abs() < 1 << 68 => {
                    self.constant(Value::Duration(nanos), place)
                }
                Some(_) => return Err(Fault(place, "a duration must be under 9,000 years".into())),
                None => return Err(Fault(place, "months have no fixed length; use days".into())),
            },
            Form::Name(name) => self.name(name, place),
            Form::All => self.name("all", place),
            Form::Prefix(op, operand) => {
                let operand = self.lower(operand)?;
                self.add(Node::Apply(*op, vec![operand]), place)
            }
            Form::Chain(first, links) => {
                // `a < b < c` is `a < b and b < c`.
                let (mut left, mut all) = (self.lower(first)?, None);
                for &Link(place, op, ref right) in links {
                    let right = self.lower(right)?;
                    let node = self.add(Node::Apply(op, vec![left, right]), place);
                    left = if op.is_comparison() { right } else { node };
                    all = Some(match all.filter(|_| op.is_comparison()) {
                        Some(earlier) => self.add(Node::Apply(Op::And, vec![earlier, node]), place),
                        None => node,
                    });
                }
                all.unwrap_or(left)
            }
            Form::Call(call) => match FUNCTIONS.iter().find(|it| it.0 == call.name) {
                Some((_, op, arity)) => self.function(*op, arity.clone(), call, place)?,
                None if call.name == "lag" => self.lag(call, place)?,
                None => self.windowed(call, place)?,
            },
        })
    }

    fn name(&mut self, name: &str, place: usize) -> usize {
        if let Some(&(node, _)) = self.features.get(name) {
            return node;
        }
        let (column, here) = (self.column(name), (self.definitions.len() - 1, place));
        self.column_uses.entry_ref(name).and_modify(|(_, first)| *first = first.or(Some(here)));
        self.add(Node::Column(column), place)
    }

    fn function(
        &mut self,
        mut op: Op,
        arity: std::ops::RangeInclusive<usize>,
        Call { name, arguments, options }: &Call,
        place: usize,
    ) -> Lowered {
        if let Some((place, ..)) = options.first() {
            return Err(Fault(
                *place,
                format!("{name} takes no options; give its arguments in order"),
            ));
        }
        if !arity.contains(&arguments.len()) {
            let wanted = match arity.into_inner() {
                (least, most) if least == most => least.to_string(),
                (least, usize::MAX) => format!("{least} or more"),
                (least, most) => format!("{least} or {most}"),
            };
            let given = arguments.len();
            return Err(Fault(place, format!("{name} takes {wanted} arguments, not {given}")));
        }
        let mut arguments = arguments.as_slice();
        if let (Op::Round(_), [value, places]) = (op, arguments) {
            (op, arguments) = (Op::Round(whole_number(places)?), std::slice::from_ref(value));
        }
        let inputs: Vec<_> = arguments.iter().map(|it| self.lower(it)).collect::<Lowered<_>>()?;
        Ok(match inputs[..] {
            [first, ref rest @ ..] if matches!(op, Op::Least | Op::Greatest | Op::Coalesce) => rest
                .iter()
                .fold(first, |left, &right| self.add(Node::Apply(op, vec![left, right]), place)),
            _ => self.add(Node::Apply(op, inputs), place),
        })
    }

    fn lag(&mut self, Call { arguments, options, .. }: &Call, place: usize) -> Lowered {
        let (input, rows) = match (&arguments[..], &options[..]) {
            ([input], []) => (input, None),
            ([input, rows], []) => (input, Some(rows)),
            ([input], [(_, name, rows)]) if name == "n" => (input, Some(rows)),
            _ => return Err(Fault(place, "write lag(x), or lag(x, n) for n rows back".into())),
        };
        let (input, back) = (self.lower(input)?, rows.map_or(Ok(1), whole_number::<i64>)?);
        if back < 0 {
            let advice = "lag looks back; to look ahead, write last(x, 1, offset=n)";
            return Err(Fault(rows.map_or(place, |rows| rows.at), advice.into()));
        }
        Ok(if back == 0 { input } else { self.add(Node::Lag([input], back as u64), place) })
    }

    fn windowed(&mut self, Call { name, arguments, options }: &Call, place: usize) -> Lowered {
        let mut stat: Stat = name.parse().map_err(|error: Error| {
            let is_percentile = name.trim_start_matches("approx_p").trim_start_matches('p');
            let functions = FUNCTIONS.iter().map(|function| function.0).chain(["lag"]);
            let known = functions.chain(Stat::catalogue().map(|(name, _)| name));
            Fault(
                place,
                match is_percentile.parse::<f64>() {
                    Ok(_) => error.to_string(),
                    Err(_) => format!("unknown function {name:?}; {}", suggestion(name, known)),
                },
            )
        })?;
        let length = |syntax: &Syntax| match &syntax.form {
            Form::Literal(Value::Int(_) | Value::UInt(_)) | Form::Duration(_) | Form::All => {
                Some(setting(syntax).and_then(|text| at(syntax.at, text.parse::<Window>())))
            }
            _ => None,
        };
        let (mut window, inputs) = match arguments.split_last() {
            Some((last, inputs)) if let Some(window) = length(last) => (window?, inputs),
            _ if name.starts_with("ewm_") => (Window::expanding(), &arguments[..]),
            last => {
                let other = match name.as_str() {
                    "min" => "; least compares two values of one row",
                    "max" => "; greatest compares two values of one row",
                    _ => "",
                };
                let advice =
                    "after its inputs: a whole number of rows, a duration such as 1h, or all";
                let place = last.filter(|_| arguments.len() > 1).map_or(place, |(last, _)| last.at);
                return Err(Fault(place, format!("{name} needs a window {advice}{other}")));
            }
        };
        for (index, (place, option, value)) in options.iter().enumerate() {
            if options[..index].iter().any(|(_, earlier, _)| earlier == option) {
                return Err(Fault(*place, format!("{option} is given twice; leave one out")));
            }
            let text = setting(value)?;
            if WINDOW_OPTIONS.contains(&option.as_str()) {
                window = at(*place, window.set(option, &text))?;
            } else {
                stat = stat.set(option, &text).map_err(|error| {
                    let others = WINDOW_OPTIONS.join(", ");
                    Fault(
                        *place,
                        match error.kind() {
                            ErrorKind::Type => format!("{error}, and its window takes {others}"),
                            _ => error.to_string(),
                        },
                    )
                })?;
            }
        }
        let has = |wanted: &str| options.iter().any(|(_, option, _)| option == wanted);
        let is_timed = matches!(window.length(), Length::Duration(_));
        let (has_nan_policy, has_warm_up) = (has("nan_policy"), has("warm_up") || !is_timed);
        let inputs = inputs.iter().map(|input| self.lower(input)).collect::<Lowered<_>>()?;
        let window = GivenWindow { window, has_nan_policy, has_warm_up };
        at(place, self.statistic(stat, inputs, window, place))
    }
}

/// The value of an option, as the text that statistics and windows read.
fn setting(Syntax { at: place, form }: &Syntax) -> Lowered<String> {
    Ok(match form {
        Form::Literal(Value::Int(integer)) => integer.to_string(),
        Form::Literal(Value::UInt(integer)) => integer.to_string(),
        Form::Literal(Value::Float(float)) => format!("{float:?}"),
        Form::Literal(Value::Bool(truth)) => truth.to_string(),
        Form::Literal(Value::Text(text)) => text.to_string(),
        Form::Duration(duration) => duration.to_string(),
        Form::Name(word) => word.clone(),
        Form::All => "all".into(),
        Form::Prefix(Op::Negate, operand) => format!("-{}", setting(operand)?),
        _ => return Err(Fault(*place, "this must be one number, duration or word".into())),
    })
}

fn whole_number<T: std::str::FromStr>(syntax: &Syntax) -> Lowered<T> {
    let number = setting(syntax).ok().and_then(|text| text.parse().ok());
    number.ok_or_else(|| Fault(syntax.at, "this must be a whole number, written out".into()))
}

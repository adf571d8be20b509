//! `--where`: comparisons joined by `and` and `or`.

use std::cmp::Ordering;

use twostack::Value;

use super::{Job, Read};
use crate::error::{Error, Result, quoted};
use crate::names;
use crate::parse::number;
use crate::record::{Datum, Type};

/// A row passes if it meets every condition.
#[derive(Default)]
pub struct Filter {
    conditions: Vec<Condition>,
    /// The results that the conditions name. None of them may be missing.
    results: Vec<usize>,
    /// The names that were taken for results although they are spelled otherwise.
    pub loose: Vec<String>,
}

/// Alternatives, each of which is comparisons that must all hold.
type Condition = Vec<Vec<Comparison>>;

struct Comparison {
    left: Operand,
    holds: fn(Ordering) -> bool,
    right: Operand,
}

enum Operand {
    Result(usize),
    Slot(usize),
    Constant(Value),
}

#[derive(Clone, Debug, PartialEq)]
enum Token<'a> {
    Word(&'a str),
    /// A name in backticks.
    Name(&'a str),
    Text(&'a str),
    Operator(&'a str),
}

const SYNTAX: &str = "write comparisons such as `db_max > 85`, joined by `and` or `or`; \
    text goes in quotes, and a name with spaces in backticks";

impl Filter {
    pub(super) fn new(job: &mut Job) -> Result<Self> {
        let mut filter = Self::default();
        for text in job.args.conditions.clone() {
            let condition = filter.condition(&text, job);
            let at_flag = |error: Error| error.at(format_args!("--where {}", quoted(&text)));
            filter.conditions.push(condition.map_err(at_flag)?);
        }
        Ok(filter)
    }

    fn condition(&mut self, text: &str, job: &mut Job) -> Result<Condition> {
        let is = |word: &'static str| move |token: &Token| matches!(token, Token::Word(it) if it.eq_ignore_ascii_case(word));
        let tokens = tokenize(text).ok_or_else(|| Error::usage(SYNTAX))?;
        let all =
            |all: &[Token]| all.split(is("and")).map(|one| self.comparison(one, job)).collect();
        tokens.split(is("or")).map(all).collect()
    }

    fn comparison(&mut self, tokens: &[Token], job: &mut Job) -> Result<Comparison> {
        let [left, Token::Operator(operator), right] = tokens else {
            return Err(Error::usage(SYNTAX));
        };
        let holds = match *operator {
            "<" => Ordering::is_lt,
            "<=" => Ordering::is_le,
            "=" | "==" => Ordering::is_eq,
            "!=" | "<>" => Ordering::is_ne,
            ">=" => Ordering::is_ge,
            ">" => Ordering::is_gt,
            _ => return Err(Error::usage(SYNTAX)),
        };
        let is_text_column = |token: &Token| match *token {
            Token::Word(name) | Token::Name(name) => {
                job.stated_type(Some(name)) == Some(Type::Text)
            }
            _ => false,
        };
        let textual = matches!((left, right), (Token::Text(_), _) | (_, Token::Text(_)))
            || is_text_column(left) && is_text_column(right);
        match (self.operand(left, textual, job)?, self.operand(right, textual, job)?) {
            (Operand::Constant(_), Operand::Constant(_)) => Err(Error::usage(SYNTAX)),
            (left, right) => Ok(Comparison { left, holds, right }),
        }
    }

    fn operand(&mut self, token: &Token, textual: bool, job: &mut Job) -> Result<Operand> {
        let name = match *token {
            Token::Text(text) => return Ok(Operand::Constant(text.into())),
            Token::Operator(_) => return Err(Error::usage(SYNTAX)),
            Token::Word(word) => match constant(word) {
                Some(Value::Float(value)) if value.is_nan() => {
                    return Err(Error::usage(
                        "no comparison with NaN holds; `x == x` keeps the rows that have a number",
                    ));
                }
                Some(value) => return Ok(Operand::Constant(value)),
                None if word.starts_with(|c: char| c.is_ascii_digit()) && word.contains(',') => {
                    return Err(Error::usage("write numbers with a decimal point and no commas"));
                }
                None => word,
            },
            Token::Name(name) => name,
        };
        let results = job.result_names();
        if !names::matches(name, &results).is_empty() {
            let index = names::find(name, &results)?;
            self.loose.extend((results[index] != name).then(|| name.to_owned()));
            if textual {
                return Err(Error::usage(format_args!("{name} is a number; drop the quotes")));
            }
            self.results.push(index);
            return Ok(Operand::Result(index));
        }
        if job.every.is_some() {
            let unknown = names::unknown(name, &results);
            return Err(Error::usage(format_args!("with --every it tests results, and {unknown}")));
        }
        let number = job.stated_type(Some(name)).filter(|&stated| stated != Type::Text);
        let read = if textual { Type::Text } else { number.unwrap_or(Type::Float) };
        Ok(Operand::Slot(job.slot(Some(name), Read::As(read))))
    }

    #[inline]
    pub fn passes(&self, values: &[Datum], results: &[Value]) -> bool {
        self.conditions.is_empty() || self.all_hold(values, results)
    }

    fn all_hold(&self, values: &[Datum], results: &[Value]) -> bool {
        let value = |operand: &Operand| match operand {
            Operand::Result(index) => results[*index].clone(),
            Operand::Slot(index) => values.get(*index).map_or(Value::Missing, Datum::to_value),
            Operand::Constant(value) => value.clone(),
        };
        let holds =
            |it: &Comparison| compare(&value(&it.left), &value(&it.right)).is_some_and(it.holds);
        self.results.iter().all(|&index| !matches!(results[index], Value::Missing))
            && self.conditions.iter().all(|any| any.iter().any(|all| all.iter().all(holds)))
    }
}

fn constant(word: &str) -> Option<Value> {
    let boolean = word.parse::<bool>().map(Value::from);
    let exact = boolean.or_else(|_| word.parse::<i64>().map(Value::from)).ok();
    exact.or_else(|| number::plain(word.as_bytes()).map(Value::from))
}

/// None if either side is missing or NaN.
fn compare(left: &Value, right: &Value) -> Option<Ordering> {
    match (left, right) {
        (Value::Text(left), Value::Text(right)) => Some(left.cmp(right)),
        (Value::Int(left), Value::Int(right)) => Some(left.cmp(right)),
        _ => left.to_f64()?.partial_cmp(&right.to_f64()?),
    }
}

/// None if a quote is not closed, or there are brackets.
fn tokenize(mut text: &str) -> Option<Vec<Token<'_>>> {
    let is_operator = |c: char| "<>=!".contains(c);
    let mut tokens = Vec::new();
    loop {
        text = text.trim_start();
        let Some(first) = text.chars().next() else { return Some(tokens) };
        let until =
            |end: &dyn Fn(char) -> bool| text.split_at(text.find(end).unwrap_or(text.len()));
        let (token, rest) = match first {
            '(' => return None,
            '"' | '\'' | '`' => {
                let (inner, rest) = text[1..].split_once(first)?;
                (if first == '`' { Token::Name(inner) } else { Token::Text(inner) }, rest)
            }
            _ if is_operator(first) => {
                let (operator, rest) = until(&|c| !is_operator(c));
                (Token::Operator(operator), rest)
            }
            _ => {
                let (word, rest) = until(&|c| c.is_whitespace() || is_operator(c));
                (Token::Word(word), rest)
            }
        };
        tokens.push(token);
        text = rest;
    }
}

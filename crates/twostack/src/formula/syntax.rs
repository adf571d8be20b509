//! The grammar of formulas: text to a tree. The operators bind as Python's do.

use winnow::combinator::{alt, cut_err, eof, not, opt, preceded, repeat, terminated};
use winnow::error::{ErrMode, ParserError};
use winnow::prelude::*;
use winnow::stream::{LocatingSlice, Location};
use winnow::token::{one_of, take_till, take_while};

use super::op::Op;
use crate::value::Value;
use crate::window::Duration;

/// The most bytes in one formula, and the deepest that brackets, calls and signs may nest.
pub(super) const LONGEST: usize = 100_000;
const DEEPEST: usize = 50;

/// A part of a formula, and the byte at which it starts.
#[derive(Debug)]
pub(super) struct Syntax {
    pub at: usize,
    pub form: Form,
}

#[derive(Debug)]
pub(super) enum Form {
    Literal(Value),
    Duration(Duration),
    Name(String),
    /// The word `all` without backticks: a window, or else a name.
    All,
    Prefix(Op, Box<Syntax>),
    /// Operators of one precedence. A list keeps a long sum from becoming a deep tree.
    Chain(Box<Syntax>, Vec<Link>),
    Call(Call),
}

/// An operator, its place, and the operand to its right.
#[derive(Debug)]
pub(super) struct Link(pub usize, pub Op, pub Syntax);

#[derive(Debug)]
pub(super) struct Call {
    pub name: String,
    pub arguments: Vec<Syntax>,
    /// Each option's place, name and value.
    pub options: Vec<(usize, String, Syntax)>,
}

/// What is wrong, and at which byte.
#[derive(Debug)]
pub(super) struct Fault(pub usize, pub String);

type Input<'a> = LocatingSlice<&'a str>;
type Parsed<T> = ModalResult<T, Fault>;

impl<'a> ParserError<Input<'a>> for Fault {
    type Inner = Self;

    fn from_input(input: &Input<'a>) -> Self {
        Self(input.current_token_start(), String::new())
    }

    fn into_inner(self) -> Result<Self, Self> {
        Ok(self)
    }
}

fn refuse<T>(at: usize, message: impl Into<String>) -> Parsed<T> {
    Err(ErrMode::Cut(Fault(at, message.into())))
}

/// Reads a whole formula.
pub(super) fn formula(text: &str) -> Result<Syntax, Fault> {
    finish(text, |input| preceded(blanks, whole).parse_next(input))
}

/// Reads `name = formula`, or nothing from a line that has only blanks and a comment.
pub(super) fn definition(line: &str) -> Result<Option<(String, Syntax)>, Fault> {
    finish(line, |input| {
        if preceded(blanks, opt(eof)).parse_next(input)?.is_some() {
            return Ok(None);
        }
        let at = input.current_token_start();
        match opt(terminated(name, equals)).parse_next(input)? {
            Some(name) => Ok(Some((name, whole(input)?))),
            None => refuse(at, "this is no definition; write NAME = FORMULA, one a line"),
        }
    })
}

fn finish<T>(text: &str, parse: impl FnOnce(&mut Input<'_>) -> Parsed<T>) -> Result<T, Fault> {
    if text.len() > LONGEST {
        let message = format!("a formula has at most {LONGEST} bytes; name some of its parts");
        return Err(Fault(0, message));
    }
    parse(&mut LocatingSlice::new(text)).map_err(|error| match error {
        ErrMode::Backtrack(fault) | ErrMode::Cut(fault) => fault,
        ErrMode::Incomplete(_) => Fault(text.len(), "the formula ends too soon".into()),
    })
}

fn whole(input: &mut Input<'_>) -> Parsed<Syntax> {
    let syntax = operation(input, 0, 0)?;
    if input.is_empty() { Ok(syntax) } else { unexpected(input, "an operator") }
}

/// Refuses the next character, with a way out for the operators of other languages.
fn unexpected<T>(input: &Input<'_>, wanted: &str) -> Parsed<T> {
    let advice = match input.chars().next() {
        None => format!("the formula ends where {wanted} belongs"),
        Some('=') => "write == to compare".into(),
        Some('^') => "write ** for a power".into(),
        Some('&' | '|' | '!' | '~') => "write and, or and not as words".into(),
        Some(other) => {
            format!("{other:?} stands where {wanted} belongs; put an odd name in backticks")
        }
    };
    refuse(input.current_token_start(), advice)
}

/// Passes over spaces and comments.
fn blanks(input: &mut Input<'_>) -> Parsed<()> {
    let comment = ('#', take_till(0.., '\n')).void();
    repeat(0.., alt((take_while(1.., char::is_whitespace).void(), comment))).parse_next(input)
}

fn in_word(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '.')
}

/// Takes the symbol or the whole word `text`, if it comes next.
fn take(input: &mut Input<'_>, text: &'static str) -> Parsed<bool> {
    let is_word = text.starts_with(char::is_alphabetic);
    let goes_on = one_of(move |next| is_word && in_word(next));
    Ok(opt((text, not(goes_on), blanks)).parse_next(input)?.is_some())
}

fn equals(input: &mut Input<'_>) -> Parsed<()> {
    ('=', not('='), blanks).void().parse_next(input)
}

/// Text between two of `mark`, in which a doubled mark stands for one.
fn quoted(input: &mut Input<'_>, mut mark: char) -> Parsed<String> {
    let (at, mut text) = (input.current_token_start(), String::new());
    mark.parse_next(input)?;
    loop {
        text += take_till(0.., mark).parse_next(input)?;
        if opt(mark).parse_next(input)?.is_none() {
            return refuse(at, format!("this {mark} is never closed; add another"));
        }
        if opt(mark).parse_next(input)?.is_none() {
            return blanks(input).map(|()| text);
        }
        text.push(mark);
    }
}

fn name(input: &mut Input<'_>) -> Parsed<String> {
    let first = one_of(|first: char| first.is_alphabetic() || first == '_');
    let bare = terminated((first, take_while(0.., in_word)).take(), blanks).map(String::from);
    alt((bare, |input: &mut Input<'_>| quoted(input, '`'))).parse_next(input)
}

/// The binary operators, from the loosest. Longer symbols come before their own beginnings.
const LEVELS: [&[(&str, Op)]; 5] = [
    &[("or", Op::Or)],
    &[("and", Op::And)],
    &[("<=", Op::Le), (">=", Op::Ge), ("==", Op::Eq), ("!=", Op::Ne), ("<", Op::Lt), (">", Op::Gt)],
    &[("+", Op::Add), ("-", Op::Subtract)],
    &[("*", Op::Multiply), ("/", Op::Divide), ("%", Op::Remainder)],
];
/// The level of the comparisons, which is also what `not` applies to.
const COMPARISONS: usize = 2;

/// Operands joined by the operators of `level`, inside `depth` brackets, calls and signs.
fn operation(input: &mut Input<'_>, level: usize, depth: usize) -> Parsed<Syntax> {
    let at = input.current_token_start();
    if depth > DEEPEST {
        return refuse(
            at,
            format!("a formula nests at most {DEEPEST} deep; name some of its parts"),
        );
    }
    let Some(operators) = LEVELS.get(level) else { return signed(input, depth) };
    if level == COMPARISONS && take(input, "not")? {
        let operand = operation(input, level, depth + 1)?;
        return Ok(Syntax { at, form: Form::Prefix(Op::Not, operand.into()) });
    }
    let (first, mut links) = (operation(input, level + 1, depth)?, Vec::new());
    'links: loop {
        let at = input.current_token_start();
        for &(symbol, op) in *operators {
            if take(input, symbol)? {
                links.push(Link(at, op, operation(input, level + 1, depth)?));
                continue 'links;
            }
        }
        break;
    }
    Ok(if links.is_empty() { first } else { Syntax { at, form: Form::Chain(first.into(), links) } })
}

/// A power binds tighter than a sign on its left, and looser than one on its right.
fn signed(input: &mut Input<'_>, depth: usize) -> Parsed<Syntax> {
    let at = input.current_token_start();
    for (symbol, op) in [("-", Op::Negate), ("+", Op::Plus)] {
        if take(input, symbol)? {
            let operand = operation(input, LEVELS.len(), depth + 1)?;
            return Ok(Syntax { at, form: Form::Prefix(op, operand.into()) });
        }
    }
    let base = atom(input, depth)?;
    let place = input.current_token_start();
    if !take(input, "**")? {
        return Ok(base);
    }
    let link = Link(place, Op::Power, operation(input, LEVELS.len(), depth + 1)?);
    Ok(Syntax { at, form: Form::Chain(base.into(), vec![link]) })
}

fn atom(input: &mut Input<'_>, depth: usize) -> Parsed<Syntax> {
    let (at, next) = (input.current_token_start(), input.chars().next());
    if take(input, "(")? {
        let inner = operation(input, 0, depth + 1)?;
        return if take(input, ")")? { Ok(inner) } else { unexpected(input, "a closing bracket") };
    }
    let form = match next {
        Some('0'..='9' | '.') => terminated(number, blanks).parse_next(input)?,
        Some(mark @ ('\'' | '"')) => Form::Literal(quoted(input, mark)?.into()),
        _ => match opt(name).parse_next(input)? {
            None => return unexpected(input, "a value"),
            Some(name) if next == Some('`') => Form::Name(name),
            Some(name) if ["and", "or", "not"].contains(&&*name) => {
                return refuse(at, format!("{name} stands where a value belongs; add brackets"));
            }
            Some(name) if take(input, "(")? => Form::Call(call(input, name, depth + 1)?),
            Some(name) => match &*name {
                "true" | "false" => Form::Literal((name == "true").into()),
                "all" => Form::All,
                _ => Form::Name(name),
            },
        },
    };
    Ok(Syntax { at, form })
}

/// A number or a duration.
fn number(input: &mut Input<'_>) -> Parsed<Form> {
    let at = input.current_token_start();
    let digits = || take_while(1.., ('0'..='9', '.'));
    let exponent = (digits(), one_of(['e', 'E']), one_of(['+', '-']));
    let text = cut_err((opt(exponent), take_while(0.., in_word)).take()).parse_next(input)?;
    if text.bytes().all(|byte| byte.is_ascii_digit()) {
        return match text.parse().map(Value::Int).or_else(|_| text.parse().map(Value::UInt)) {
            Ok(integer) => Ok(Form::Literal(integer)),
            Err(_) => refuse(at, "the integer does not fit in 64 bits; add .0 for a float"),
        };
    }
    match (text.parse::<f64>(), text.parse()) {
        (Ok(float), _) => Ok(Form::Literal(float.into())),
        (_, Ok(duration)) => Ok(Form::Duration(duration)),
        (_, Err(error)) if text.contains(char::is_alphabetic) => refuse(at, error.to_string()),
        _ => refuse(at, format!("{text} is not a number; write one such as 1000 or 0.5")),
    }
}

/// The rest of a call, after its opening bracket.
fn call(input: &mut Input<'_>, function: String, depth: usize) -> Parsed<Call> {
    let mut call = Call { name: function, arguments: Vec::new(), options: Vec::new() };
    while !take(input, ")")? {
        let at = input.current_token_start();
        match opt(terminated(name, equals)).parse_next(input)? {
            Some(option) => call.options.push((at, option, operation(input, 0, depth)?)),
            None if call.options.is_empty() => call.arguments.push(operation(input, 0, depth)?),
            None if input.is_empty() => return unexpected(input, "a closing bracket"),
            None => return refuse(at, "this comes after an option; put the options last"),
        }
        if !take(input, ",")? && !input.starts_with(')') {
            return unexpected(input, "a comma or a closing bracket");
        }
    }
    Ok(call)
}

//! Finding the elements of a JSON array in a stream of bytes. They are parsed one at a time.

use std::ops::Range;

#[derive(Debug, PartialEq, Eq)]
pub enum Element {
    At(Range<usize>),
    /// The bytes hold no further element, and end with the array's closing bracket.
    Closed,
    /// More input is needed.
    Short,
}

/// Finds the next element in `bytes`, which start before the array or just after an element.
pub fn next_element(bytes: &[u8]) -> Element {
    let is_between = |byte: &u8| byte.is_ascii_whitespace() || b"[,]".contains(byte);
    let Some(start) = bytes.iter().position(|byte| !is_between(byte)) else {
        let is_closed = bytes.trim_ascii_end().ends_with(b"]");
        return if is_closed { Element::Closed } else { Element::Short };
    };
    let (mut depth, mut in_string) = (0_usize, false);
    let mut rest = bytes.iter().enumerate().skip(start);
    while let Some((at, byte)) = rest.next() {
        match byte {
            b'\\' => drop(rest.next()),
            b'"' => in_string = !in_string,
            // No string holds a line end, so a lost quote spoils no more than its line.
            b'\n' => in_string = false,
            _ if in_string => {}
            b',' | b']' if depth == 0 => return Element::At(start..at),
            b'}' | b']' if depth <= 1 => return Element::At(start..at + 1),
            b'}' | b']' => depth -= 1,
            b'{' | b'[' => depth += 1,
            _ => {}
        }
    }
    Element::Short
}

/// An element without its line breaks and their indentation.
pub fn on_one_line(element: &[u8]) -> Vec<u8> {
    let lines = element.split(|byte| b"\r\n".contains(byte)).map(<[u8]>::trim_ascii);
    let mut joined = Vec::with_capacity(element.len());
    for line in lines {
        // Two values that lack their comma must not run together.
        let parts = joined.last().is_some_and(|last| !b"{[".contains(last));
        joined
            .extend((parts && line.first().is_some_and(|it| !b"}]".contains(it))).then_some(b' '));
        joined.extend_from_slice(line);
    }
    joined
}

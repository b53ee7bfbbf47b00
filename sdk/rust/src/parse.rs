use std::collections::BTreeMap;
use std::str::FromStr;

use crate::Value;

const MAX_DEPTH: usize = 128;

impl FromStr for Value {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut parser = Parser { rest: text };
        match parser.value(0) {
            Some(value) if parser.rest.trim_ascii().is_empty() => Ok(value),
            _ => Err(format!(
                "not valid JSON at byte {}",
                text.len() - parser.rest.len()
            )),
        }
    }
}

struct Parser<'a> {
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn eat(&mut self, token: &str) -> bool {
        self.rest = self.rest.trim_ascii_start();
        self.rest
            .strip_prefix(token)
            .map(|rest| self.rest = rest)
            .is_some()
    }

    fn take(&mut self, length: usize) -> Option<&'a str> {
        let (taken, rest) = self.rest.split_at_checked(length)?;
        self.rest = rest;
        Some(taken)
    }

    fn value(&mut self, depth: usize) -> Option<Value> {
        if depth > MAX_DEPTH {
            None
        } else if self.eat("\"") {
            self.string().map(Value::String)
        } else if self.eat("{") {
            let mut members = BTreeMap::new();
            self.items("}", |parser| {
                let name = parser.eat("\"").then(|| parser.string())??;
                members.insert(name, parser.eat(":").then(|| parser.value(depth + 1))??);
                Some(())
            })?;
            Some(Value::Object(members))
        } else if self.eat("[") {
            let mut items = Vec::new();
            self.items("]", |parser| {
                parser.value(depth + 1).map(|item| items.push(item))
            })?;
            Some(Value::Array(items))
        } else if self.eat("true") {
            Some(Value::Bool(true))
        } else if self.eat("false") {
            Some(Value::Bool(false))
        } else if self.eat("null") {
            Some(Value::Null)
        } else {
            let is_numeric = |b: &u8| matches!(b, b'0'..=b'9' | b'+' | b'-' | b'.' | b'e' | b'E');
            let length = self.rest.bytes().take_while(is_numeric).count();
            self.take(length)?.parse().ok().map(Value::Number)
        }
    }

    fn items(&mut self, end: &str, mut item: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        if self.eat(end) {
            return Some(());
        }
        loop {
            item(self)?;
            if !self.eat(",") {
                return self.eat(end).then_some(());
            }
        }
    }

    /// Reads on from after the opening quote.
    fn string(&mut self) -> Option<String> {
        let mut text = String::new();
        loop {
            let plain = self.rest.bytes().position(|b| b == b'"' || b == b'\\')?;
            text.push_str(self.take(plain)?);
            if self.take(1)? == "\"" {
                return Some(text);
            }
            text.push(match self.take(1)? {
                "\"" => '"',
                "\\" => '\\',
                "/" => '/',
                "b" => '\u{8}',
                "f" => '\u{c}',
                "n" => '\n',
                "r" => '\r',
                "t" => '\t',
                "u" => self.escaped_char()?,
                _ => return None,
            });
        }
    }

    fn escaped_char(&mut self) -> Option<char> {
        let first = self.code_unit()?;
        let mut second = None;
        if (0xD800..0xDC00).contains(&first) && self.rest.starts_with("\\u") {
            self.take(2)?;
            second = Some(self.code_unit()?);
        }
        let decoded = char::decode_utf16([first].into_iter().chain(second)).next()?;
        Some(decoded.unwrap_or(char::REPLACEMENT_CHARACTER))
    }

    fn code_unit(&mut self) -> Option<u16> {
        u16::from_str_radix(self.take(4)?, 16).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_every_kind_of_value() {
        let value: Value =
            r#" {"a": [1, -2.5e3, true, false, null, {}, []], "b": "\ud83d\ude42\u003c\n\/"} "#
                .parse()
                .unwrap();
        assert_eq!(
            value.get("a").to_string(),
            "[1,-2500,true,false,null,{},[]]"
        );
        assert_eq!(value.get("b").as_str(), Some("🙂<\n/"));
    }

    #[test]
    fn refuses_what_is_not_json() {
        let deep = "[".repeat(100_000);
        for text in [
            "", "{", "[1,]", "{\"a\"}", "{a:1}", "\"\\é\"", "\"\\u12", "1 1", "nul", &deep,
        ] {
            assert!(text.parse::<Value>().is_err(), "{text:.20}");
        }
    }
}

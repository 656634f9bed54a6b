//! Python pickles of protocols 2 to 5, parsed as data: a call is recorded, and never made.
//!
//! Values live in one list and refer to each other by index. An opcode adds at most one, so memory
//! is linear in the file, and neither nesting nor a cycle causes any recursion.

use std::collections::HashMap;
use std::io::Cursor;
use std::path::Path;
use std::{fs, str};

use super::npy::Array;
use crate::base::{Error, Result};

/// The index of a value.
pub(crate) type Id = usize;

enum Value {
    /// `None` and floats, which no reader here needs.
    Ignored,
    Int(i64),
    Bytes(Vec<u8>),
    Text(String),
    /// The name of a class or function, without its module.
    Global(String),
    /// A tuple, a list, or a dictionary with keys and values in turn.
    Items(Vec<Id>),
    /// What a call would have made, with the state and the items that it was given later.
    Object {
        class: Id,
        arguments: Id,
        state: Option<Id>,
        items: Vec<Id>,
    },
}

pub(crate) struct Pickle {
    pub file: String,
    pub root: Id,
    values: Vec<Value>,
}

impl Pickle {
    pub fn open(path: &Path) -> Result<Pickle> {
        let file = path.display().to_string();
        let bytes = fs::read(path).map_err(|error| Error::io(&file, error))?;
        let mut parser = Parser { rest: &bytes, ..Parser::default() };
        match parser.run() {
            Some(root) => Ok(Pickle { file, root, values: parser.values }),
            None if parser.ran_out => Err(Error::cut_short(file)),
            None => {
                let at = bytes.len() - parser.rest.len();
                Err(Error::invalid(
                    file,
                    format!("is not a binary pickle of plain data (byte {at}); download it again"),
                ))
            }
        }
    }

    /// How many values the file spells out.
    pub fn size(&self) -> usize {
        self.values.len()
    }

    /// The error for a file that should have held `expected`.
    pub fn unexpected(&self, expected: &str) -> Error {
        Error::invalid(&self.file, format!("does not hold {expected}; download it again"))
    }

    pub fn unsigned(&self, id: Id) -> Option<usize> {
        let Value::Int(value) = self.values[id] else {
            return None;
        };
        value.try_into().ok()
    }

    pub fn items(&self, id: Id) -> Option<&[Id]> {
        let (Value::Items(items) | Value::Object { items, .. }) = &self.values[id] else {
            return None;
        };
        Some(items)
    }

    pub fn shape(&self, id: Id) -> Option<Vec<usize>> {
        self.items(id)?.iter().map(|&length| self.unsigned(length)).collect()
    }

    /// The name of an object's class, the call's arguments, and the object's state.
    pub fn object(&self, id: Id) -> Option<(&str, &[Id], &[Id])> {
        let Value::Object { class, arguments, state, .. } = self.values[id] else {
            return None;
        };
        let Value::Global(name) = &self.values[class] else {
            return None;
        };
        Some((
            name,
            self.items(arguments)?,
            state.and_then(|state| self.items(state)).unwrap_or_default(),
        ))
    }

    pub fn attribute(&self, id: Id, name: &str) -> Option<Id> {
        let (pairs, _) = self.object(id)?.2.as_chunks();
        pairs.iter().find(|&&[key, _]| self.text(key) == Some(name)).map(|&[_, value]| value)
    }

    /// The NumPy array at `id`.
    pub fn array(&self, id: Id) -> Result<Array<'static>> {
        let parts = || {
            let (shape, dtype, column_major, data) = match self.object(id)? {
                ("_reconstruct", _, &[_, shape, dtype, fortran, data]) => {
                    (shape, dtype, self.unsigned(fortran)? == 1, data)
                }
                ("_frombuffer", &[data, dtype, shape, order], _) => {
                    (shape, dtype, self.text(order)? == "F", data)
                }
                _ => return None,
            };
            let ("dtype", &[kind, ..], &[_, byte_order, ..]) = self.object(dtype)? else {
                return None;
            };
            let dtype = [self.text(byte_order)?, self.text(kind)?].concat();
            Some((dtype, self.shape(shape)?, column_major, self.bytes(data)?))
        };
        let (dtype, shape, column_major, data) =
            parts().ok_or_else(|| self.unexpected("a NumPy array of numbers"))?;
        let size = data.len() as u64;
        Array::new(self.file.clone(), &dtype, shape, column_major, Cursor::new(data), size)
    }

    /// Python 2 has one type for text and bytes.
    fn text(&self, id: Id) -> Option<&str> {
        match &self.values[id] {
            Value::Text(text) => Some(text),
            Value::Bytes(bytes) => str::from_utf8(bytes).ok(),
            _ => None,
        }
    }

    /// In protocol 2, Python 3 writes bytes as `encode(text, "latin1")`, or as `bytes()`.
    fn bytes(&self, id: Id) -> Option<Vec<u8>> {
        match (&self.values[id], self.object(id)) {
            (Value::Bytes(bytes), _) => Some(bytes.clone()),
            (_, Some(("encode", &[text, _], _))) => {
                self.text(text)?.chars().map(|c| c.try_into().ok()).collect()
            }
            (_, Some(("bytes", [], _))) => Some(Vec::new()),
            _ => None,
        }
    }
}

#[derive(Default)]
struct Parser<'a> {
    rest: &'a [u8],
    ran_out: bool,
    values: Vec<Value>,
    stack: Vec<Id>,
    marks: Vec<usize>,
    memo: HashMap<usize, Id>,
}

impl<'a> Parser<'a> {
    /// Returns the root. The opcodes' names are those of Python's `pickletools`.
    fn run(&mut self) -> Option<Id> {
        loop {
            match self.take(1)?[0] {
                b'.' => return self.stack.pop(),                       // STOP
                0x80 => _ = self.take(1)?,                             // PROTO
                0x95 => _ = self.take(8)?,                             // FRAME
                b'(' => self.marks.push(self.stack.len()),             // MARK
                b'q' => self.number(1).and_then(|key| self.put(key))?, // BINPUT
                b'r' => self.number(4).and_then(|key| self.put(key))?, // LONG_BINPUT
                0x94 => self.put(self.memo.len())?,                    // MEMOIZE
                b'h' => self.get(1)?,                                  // BINGET
                b'j' => self.get(4)?,                                  // LONG_BINGET
                b'a' => self.pop(1).and_then(|new| self.extend(new))?, // APPEND
                b's' => self.pop(2).and_then(|new| self.extend(new))?, // SETITEM
                b'e' | b'u' => self.marked().and_then(|new| self.extend(new))?, // APPENDS, SETITEMS
                b'b' => self.build()?,                                 // BUILD
                opcode => {
                    let value = self.value(opcode)?;
                    self.stack.push(self.values.len());
                    self.values.push(value);
                }
            }
        }
    }

    fn value(&mut self, opcode: u8) -> Option<Value> {
        Some(match opcode {
            b'N' => Value::Ignored,                                             // NONE
            b'G' => self.take(8).map(|_| Value::Ignored)?,                      // BINFLOAT
            0x88 | 0x89 => Value::Int((opcode == 0x88).into()),                 // NEWTRUE, NEWFALSE
            b'K' => Value::Int(self.number(1)? as i64),                         // BININT1
            b'M' => Value::Int(self.number(2)? as i64),                         // BININT2
            b'J' => signed(self.take(4)?)?,                                     // BININT
            0x8a => signed(self.counted(1)?)?,                                  // LONG1
            b'U' | b'C' => Value::Bytes(self.counted(1)?.into()), // SHORT_BINSTRING, SHORT_BINBYTES
            b'T' | b'B' => Value::Bytes(self.counted(4)?.into()), // BINSTRING, BINBYTES
            0x8e | 0x96 => Value::Bytes(self.counted(8)?.into()), // BINBYTES8, BYTEARRAY8
            0x8c => Value::Text(utf8(self.counted(1)?)?),         // SHORT_BINUNICODE
            b'X' => Value::Text(utf8(self.counted(4)?)?),         // BINUNICODE
            b')' | b']' | b'}' => Value::Items(Vec::new()), // EMPTY_TUPLE, EMPTY_LIST, EMPTY_DICT
            0x85..=0x87 => Value::Items(self.pop(usize::from(opcode - 0x84))?), // TUPLE1 to TUPLE3
            b't' => Value::Items(self.marked()?),           // TUPLE
            b'c' => Value::Global(utf8(self.line().and_then(|_module| self.line())?)?), // GLOBAL
            // STACK_GLOBAL
            0x93 => match self.pop(2).map(|names| &self.values[names[1]])? {
                Value::Text(name) if name.len() <= 255 => Value::Global(name.clone()),
                _ => return None,
            },
            // REDUCE, NEWOBJ
            b'R' | 0x81 => {
                let call = self.pop(2)?;
                Value::Object { class: call[0], arguments: call[1], state: None, items: Vec::new() }
            }
            _ => return None,
        })
    }

    fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        self.ran_out = count > self.rest.len();
        self.rest.split_off(..count)
    }

    fn number(&mut self, size: usize) -> Option<usize> {
        Some(self.take(size)?.iter().rev().fold(0, |number, &byte| number << 8 | usize::from(byte)))
    }

    /// Bytes after their count, which takes `size` bytes.
    fn counted(&mut self, size: usize) -> Option<&'a [u8]> {
        self.number(size).and_then(|count| self.take(count))
    }

    fn line(&mut self) -> Option<&'a [u8]> {
        let length = self.rest.iter().take_while(|&&byte| byte != b'\n').count();
        Some(&self.take(length + 1)?[..length])
    }

    fn pop(&mut self, count: usize) -> Option<Vec<Id>> {
        Some(self.stack.split_off(self.stack.len().checked_sub(count)?))
    }

    fn marked(&mut self) -> Option<Vec<Id>> {
        let mark = self.marks.pop()?;
        self.pop(self.stack.len().checked_sub(mark)?)
    }

    fn put(&mut self, key: usize) -> Option<()> {
        self.memo.insert(key, *self.stack.last()?);
        Some(())
    }

    fn get(&mut self, size: usize) -> Option<()> {
        let key = self.number(size)?;
        self.stack.push(*self.memo.get(&key)?);
        Some(())
    }

    fn extend(&mut self, new: Vec<Id>) -> Option<()> {
        let (Value::Items(items) | Value::Object { items, .. }) =
            &mut self.values[*self.stack.last()?]
        else {
            return None;
        };
        items.extend(new);
        Some(())
    }

    fn build(&mut self) -> Option<()> {
        let new = self.stack.pop()?;
        let Value::Object { state, .. } = &mut self.values[*self.stack.last()?] else {
            return None;
        };
        *state = Some(new);
        Some(())
    }
}

fn utf8(bytes: &[u8]) -> Option<String> {
    str::from_utf8(bytes).ok().map(String::from)
}

/// A little-endian integer in two's complement.
fn signed(bytes: &[u8]) -> Option<Value> {
    let sign = if bytes.last().is_some_and(|&byte| byte >= 0x80) { -1 } else { 0 };
    (bytes.len() <= 8).then(|| {
        Value::Int(bytes.iter().rev().fold(sign, |number, &byte| number << 8 | i64::from(byte)))
    })
}

//! Errors as the command reports them.

use crate::interrupt;

/// Why the command did not finish.
pub enum Failure {
    BadInput(String),
    Other(String),
    Interrupted(String),
}

impl Failure {
    pub fn status(&self) -> u8 {
        match self {
            Failure::Other(_) => 1,
            Failure::BadInput(_) => 2,
            Failure::Interrupted(_) => interrupt::status(),
        }
    }

    pub fn cause(&self) -> &str {
        let (Failure::BadInput(cause) | Failure::Other(cause) | Failure::Interrupted(cause)) = self;
        cause
    }
}

impl From<halograph::Error> for Failure {
    fn from(error: halograph::Error) -> Failure {
        let kind = if error.is_bad_input() { Failure::BadInput } else { Failure::Other };
        kind(error.to_string())
    }
}

//! The argument of `--allow`.

use plimsoll_core::diagnostic::{Code, did_you_mean};

pub fn code(name: &str) -> Result<Code, String> {
    Code::from_name(name).ok_or_else(|| {
        let help = did_you_mean(name, Code::ALL.iter().map(|code| code.name()));
        let help = help.as_deref().unwrap_or("a code is the word in brackets, as in `warning[unused-value]`");
        format!("no diagnostic has this code; {help}")
    })
}

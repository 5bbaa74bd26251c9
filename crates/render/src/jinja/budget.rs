//! Limits on what templates may do in one render.

use plimsoll_core::diagnostic::{Code, Diagnostic, Result};
use plimsoll_core::yaml::{MAX_DEPTH, Node};

/// A step is one instruction, 64 bytes that a template builds, or 8 bytes that a filter reads.
/// A fuzzer gets through more inputs if they end sooner.
pub const MAX_STEPS: u64 = if cfg!(feature = "fuzz") { 20_000 } else { 30_000_000 };
/// The steps that any render may take. Input and output each allow more, so a loop that produces nothing is stopped
/// before it takes much memory.
const FREE_STEPS: u64 = 4_000_000;
const STEPS_PER_VALUE: usize = 100;
const BYTES_PER_STEP: usize = 2;

/// Any step may have built this much, and a value in the output takes about as much.
const BYTES_RETAINED_PER_STEP: u64 = 64;
const MAX_RETAINED_BYTES: u64 = 320 << 20;

/// The most that one expression may give.
const MAX_TEXT_BYTES: usize = 64 << 20;
pub const MAX_VALUES: usize = 2_000_000;

const MAX_OUTPUT_BYTES: usize = 128 << 20;
const MAX_OUTPUT_VALUES: usize = 4_000_000;
/// Each segment of a template's text is kept with its position until the template ends, and so is each value.
const MAX_PIECES: usize = 4_000_000;
const MAX_PLACEHOLDERS: usize = 2_000_000;
const MAX_DOCUMENTS: usize = 200_000;
pub const MAX_NESTED_PARTIALS: usize = 16;

#[derive(Default)]
pub struct JinjaBudget {
    /// The steps that may be taken before there is more output. Output raises this, up to `max_steps_left`.
    steps_left: u64,
    max_steps_left: u64,
    pub steps: u64,
    /// The steps whose results may still be in memory. Output does not lower this.
    pub retained: u64,
    bytes: usize,
    values: usize,
}

fn steps_allowed_for((values, bytes): (usize, usize)) -> u64 {
    (values * STEPS_PER_VALUE + bytes / BYTES_PER_STEP) as u64
}

impl JinjaBudget {
    pub fn new(input: &Node) -> Self {
        let max_steps_left = FREE_STEPS + steps_allowed_for(input.size());
        Self { steps_left: max_steps_left, max_steps_left, ..Self::default() }
    }

    pub fn spend(&mut self, steps: u64) -> Result<()> {
        self.steps += steps;
        self.steps_left =
            self.steps_left.checked_sub(steps).filter(|_| self.steps <= MAX_STEPS).ok_or_else(out_of_steps)?;
        self.retained += steps;
        let retained = (self.retained + self.values as u64) * BYTES_RETAINED_PER_STEP + self.bytes as u64;
        if retained > MAX_RETAINED_BYTES { Err(too_much_retained()) } else { Ok(()) }
    }

    pub fn produce(&mut self, values: usize, bytes: usize) -> Result<()> {
        self.values += values;
        self.bytes += bytes;
        self.steps_left = self.max_steps_left.min(self.steps_left + steps_allowed_for((values, bytes)));
        if self.values > MAX_OUTPUT_VALUES || self.bytes > MAX_OUTPUT_BYTES { Err(too_much_output()) } else { Ok(()) }
    }
}

pub fn out_of_steps() -> Diagnostic {
    Diagnostic::error(Code::Limit, "the templates take too many steps for what they produce")
        .help("look for nested loops over large ranges, or for text that keeps growing")
}

fn too_much_retained() -> Diagnostic {
    Diagnostic::error(Code::Limit, format!("the templates may be holding more than {} MiB", MAX_RETAINED_BYTES >> 20))
        .help("look for a long loop that keeps lists or texts in a namespace(), or that runs inside a macro")
}

fn too_much_output() -> Diagnostic {
    let message =
        format!("the templates produce more than {MAX_OUTPUT_VALUES} values or {} MiB", MAX_OUTPUT_BYTES >> 20);
    Diagnostic::error(Code::Limit, message).help("split the release into several")
}

pub fn check_pieces(pieces: usize, placeholders: usize) -> Result<()> {
    if pieces <= MAX_PIECES && placeholders <= MAX_PLACEHOLDERS {
        return Ok(());
    }
    let message = format!("a template prints more than {MAX_PLACEHOLDERS} expressions, or {MAX_PIECES} pieces in all");
    Err(Diagnostic::error(Code::Limit, message).help("look for nested loops, or split it into several templates"))
}

pub fn check_documents(documents: usize) -> Result<()> {
    if documents <= MAX_DOCUMENTS {
        return Ok(());
    }
    Err(Diagnostic::error(Code::Limit, format!("a template prints more than {MAX_DOCUMENTS} documents")))
}

pub fn check_values(values: usize) -> Result<()> {
    if values <= MAX_VALUES {
        return Ok(());
    }
    Err(Diagnostic::error(Code::Limit, format!("an expression holds more than {MAX_VALUES} values")))
}

pub fn check_depth(depth: usize) -> Result<()> {
    if depth <= MAX_DEPTH {
        return Ok(());
    }
    Err(Diagnostic::error(Code::Limit, format!("an expression nests maps and lists more than {MAX_DEPTH} deep")))
}

pub fn check_text(bytes: usize) -> Result<()> {
    if bytes <= MAX_TEXT_BYTES {
        return Ok(());
    }
    Err(Diagnostic::error(Code::Limit, format!("a template builds a text of more than {} MiB", MAX_TEXT_BYTES >> 20)))
}

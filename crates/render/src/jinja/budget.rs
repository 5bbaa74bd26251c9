//! Limits on what templates may do in one render.

use plimsoll_core::diagnostic::{Code, Diagnostic, Result};
use plimsoll_core::yaml::{MAX_DEPTH, Node};

/// A step is one instruction, 64 bytes that a template builds, or 8 bytes that a filter reads.
/// A fuzzer gets through more inputs if they end sooner.
pub const MAX_STEPS: u64 = if cfg!(feature = "fuzz") { 20_000 } else { 30_000_000 };
/// Steps beyond these are earned by input and by output, which stops a runaway loop before it takes much memory.
const FREE_STEPS: u64 = 4_000_000;
const STEPS_PER_VALUE: usize = 100;
const BYTES_PER_STEP: usize = 2;

/// Any step may have built this much, and a value in the output takes about as much.
const BYTES_HELD_PER_STEP: u64 = 64;
const MAX_HELD_BYTES: u64 = 320 << 20;

/// The most that one expression may give.
const MAX_TEXT_BYTES: usize = 64 << 20;
pub const MAX_VALUES: usize = 2_000_000;

const MAX_OUTPUT_BYTES: usize = 128 << 20;
const MAX_OUTPUT_VALUES: usize = 4_000_000;
/// Each stretch of a template's text is kept with its position until the template ends, and so is each value.
const MAX_PIECES: usize = 4_000_000;
const MAX_HOLES: usize = 2_000_000;
const MAX_DOCUMENTS: usize = 200_000;
pub const MAX_NESTED_PARTIALS: usize = 16;

#[derive(Default)]
pub struct JinjaBudget {
    /// The steps that may be taken before there is more output. What output earns cannot be saved up past `allowance`.
    credit: u64,
    allowance: u64,
    pub steps: u64,
    /// The steps whose results may still be in memory. Output does not earn these back.
    pub held: u64,
    bytes: usize,
    values: usize,
}

fn earnings((values, bytes): (usize, usize)) -> u64 {
    (values * STEPS_PER_VALUE + bytes / BYTES_PER_STEP) as u64
}

impl JinjaBudget {
    pub fn new(input: &Node) -> Self {
        let allowance = FREE_STEPS + earnings(input.size());
        Self { credit: allowance, allowance, ..Self::default() }
    }

    pub fn spend(&mut self, steps: u64) -> Result<()> {
        self.steps += steps;
        self.credit = self.credit.checked_sub(steps).filter(|_| self.steps <= MAX_STEPS).ok_or_else(out_of_steps)?;
        self.held += steps;
        let held = (self.held + self.values as u64) * BYTES_HELD_PER_STEP + self.bytes as u64;
        if held > MAX_HELD_BYTES { Err(too_much_held()) } else { Ok(()) }
    }

    pub fn produce(&mut self, values: usize, bytes: usize) -> Result<()> {
        self.values += values;
        self.bytes += bytes;
        self.credit = self.allowance.min(self.credit + earnings((values, bytes)));
        if self.values > MAX_OUTPUT_VALUES || self.bytes > MAX_OUTPUT_BYTES { Err(too_much_output()) } else { Ok(()) }
    }
}

pub fn out_of_steps() -> Diagnostic {
    Diagnostic::error(Code::Limit, "the templates take too many steps for what they produce")
        .help("look for nested loops over large ranges, or for text that keeps growing")
}

fn too_much_held() -> Diagnostic {
    Diagnostic::error(Code::Limit, format!("the templates may be holding more than {} MiB", MAX_HELD_BYTES >> 20))
        .help("look for a long loop that keeps lists or texts in a namespace(), or that runs inside a macro")
}

fn too_much_output() -> Diagnostic {
    let message =
        format!("the templates produce more than {MAX_OUTPUT_VALUES} values or {} MiB", MAX_OUTPUT_BYTES >> 20);
    Diagnostic::error(Code::Limit, message).help("split the release into several")
}

pub fn check_pieces(pieces: usize, holes: usize) -> Result<()> {
    if pieces <= MAX_PIECES && holes <= MAX_HOLES {
        return Ok(());
    }
    let message = format!("a template prints more than {MAX_HOLES} expressions, or {MAX_PIECES} pieces in all");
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

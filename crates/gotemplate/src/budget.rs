//! The limits on what templates may spend: steps, nesting and memory.

use std::cell::Cell;

use plimsoll_core::diagnostic::{Code, Diagnostic, Result};

/// A step is one action, call or loop iteration. Reading and building data cost steps too.
/// A fuzzer gets through more inputs if they end sooner.
pub const MAX_STEPS: usize = if cfg!(feature = "fuzz") { 40_000 } else { 30_000_000 };
/// The largest string, and the most that one chart may print.
pub const MAX_TEXT: usize = if cfg!(feature = "fuzz") { 1 << 20 } else { 64 << 20 };
/// The deepest nesting of maps and lists that is printed, copied, merged or compared.
pub const MAX_VALUE_DEPTH: usize = 200;
/// Templates, blocks and parentheses that are running at once.
const MAX_NESTING: usize = 10_000;
const MAX_MEMORY: usize = 256 << 20;

const BYTES_READ_PER_STEP: usize = 16;
/// Lists and maps are copied in bulk. Text is often escaped or converted, a character at a time.
const BYTES_BUILT_PER_STEP: usize = 128;
const TEXT_BUILT_PER_STEP: usize = 32;

/// More than any function needs between two calls of [`TemplateBudget::nested`].
const STACK_MARGIN: usize = 1 << 20;
const STACK_SEGMENT: usize = 8 << 20;

// Values never leave their thread, and are dropped far from any `Budget`.
thread_local! {
    static BYTES_IN_USE: Cell<usize> = const { Cell::new(0) };
    static BUILT: Cell<usize> = const { Cell::new(0) };
}

/// Counts some bytes towards the memory limit for as long as it lives.
#[derive(Default)]
pub struct MemoryCharge(Cell<usize>);

impl MemoryCharge {
    pub fn new(bytes: usize) -> Self {
        let memory = Self::default();
        memory.grow(bytes);
        memory
    }

    pub fn text(bytes: usize) -> Self {
        BUILT.set(BUILT.get() + bytes * (BYTES_BUILT_PER_STEP / TEXT_BUILT_PER_STEP - 1));
        Self::new(bytes)
    }

    pub fn grow(&self, bytes: usize) {
        self.0.set(self.0.get() + bytes);
        BYTES_IN_USE.set(BYTES_IN_USE.get() + bytes);
        BUILT.set(BUILT.get() + bytes);
    }
}

impl Drop for MemoryCharge {
    fn drop(&mut self) {
        BYTES_IN_USE.set(BYTES_IN_USE.get() - self.0.get());
    }
}

pub struct TemplateBudget {
    max_steps: usize,
    steps: Cell<usize>,
    nesting: Cell<usize>,
    in_use_before: usize,
    built_before: usize,
}

impl TemplateBudget {
    pub fn new(max_steps: usize) -> Self {
        let (in_use_before, built_before) = (BYTES_IN_USE.get(), BUILT.get());
        Self { max_steps, steps: Cell::new(0), nesting: Cell::new(0), in_use_before, built_before }
    }

    /// Adds steps without checking the limit. The next [`TemplateBudget::spend`] checks it.
    pub fn record(&self, steps: usize) {
        self.steps.set(self.steps.get().saturating_add(steps));
    }

    pub fn record_read(&self, bytes: usize) {
        self.record(bytes / BYTES_READ_PER_STEP);
    }

    pub fn steps_used(&self) -> usize {
        self.steps.get().saturating_add((BUILT.get() - self.built_before) / BYTES_BUILT_PER_STEP)
    }

    pub fn spend(&self, steps: usize) -> Result<()> {
        self.record(steps);
        if self.steps_used() > self.max_steps {
            let message = format!("the chart's templates take more than {} steps", self.max_steps);
            return Err(Diagnostic::error(Code::Limit, message).help("look for a loop over a very long range"));
        }
        if BYTES_IN_USE.get() > self.in_use_before + MAX_MEMORY {
            let message = format!("the chart's templates hold more than {} MiB", MAX_MEMORY >> 20);
            return Err(
                Diagnostic::error(Code::Limit, message).help("look for a list or a string that grows in a loop")
            );
        }
        Ok(())
    }

    /// Runs one level deeper, on a stack that has room for it.
    pub fn nested<T>(&self, run: impl FnOnce() -> Result<T>) -> Result<T> {
        let nesting = self.nesting.get();
        if nesting >= MAX_NESTING {
            let message = format!("templates and their blocks are nested more than {MAX_NESTING} deep");
            return Err(
                Diagnostic::error(Code::Limit, message).help("look for an `include` or `tpl` that reaches itself")
            );
        }
        self.nesting.set(nesting + 1);
        let result = stacker::maybe_grow(STACK_MARGIN, STACK_SEGMENT, run);
        self.nesting.set(nesting);
        result
    }
}

impl Drop for TemplateBudget {
    fn drop(&mut self) {
        plimsoll_core::budget::add_steps(self.steps_used().min(self.max_steps) as u64);
    }
}

/// Refuses a string or a list of this many bytes, before it is built.
pub fn check_size(bytes: usize) -> Result<()> {
    if bytes > MAX_TEXT {
        let message = format!("the result would be larger than {} MiB", MAX_TEXT >> 20);
        return Err(Diagnostic::error(Code::Limit, message).help("check the counts and widths that lead here"));
    }
    Ok(())
}

pub fn check_depth(depth: usize) -> Result<()> {
    if depth > MAX_VALUE_DEPTH {
        let message = format!("this value holds itself, or is nested more than {MAX_VALUE_DEPTH} deep");
        return Err(Diagnostic::error(Code::Limit, message)
            .help("a map that is `set` inside itself has no end; store a `deepCopy` of it instead"));
    }
    Ok(())
}

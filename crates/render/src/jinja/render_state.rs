//! The state of one render, which the hooks, filters and functions of its templates share.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use minijinja::{Environment, Error, State, Value};
use plimsoll_core::diagnostic::{Code, Diagnostic, Diagnostics, Span};
use plimsoll_core::yaml::Node;

use super::budget::{JinjaBudget, MAX_NESTED_PARTIALS};
use super::instrument::Templates;
use super::output::{JinjaOutput, Placeholder};
use super::view::Tracker;
use super::{assemble, data, error};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Manifest,
    Partial,
}

/// What can keep a value past the iteration of the loop that built it.
pub enum RetainedBy {
    /// It may have been passed to a partial.
    Namespace,
    /// minijinja keeps the variables around a macro or a `call` block until the template ends.
    Macro,
}

pub struct RenderState {
    pub templates: Templates,
    pub tracker: Arc<Tracker>,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    /// The manifest that is running, then each partial within it.
    frames: Vec<Frame>,
    budget: JinjaBudget,
    diagnostics: Diagnostics,
    generates_secrets: bool,
    /// The site of the value about to be printed, and that value's origin if the site knows it.
    next_print: Option<(u32, Option<Span>)>,
    /// Set while a value is printed. A write that reaches the sink clears it; one into a macro's result does not.
    is_probing: bool,
}

#[derive(Default)]
struct Frame {
    output: JinjaOutput,
    /// The steps of this frame that have been charged to the budget.
    steps: u64,
    /// How the current iteration of each loop began. A iteration that may have kept something is forgotten.
    iterations: HashMap<usize, LoopIteration>,
}

struct LoopIteration {
    retained: u64,
    printed: usize,
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl RenderState {
    /// The render in which a filter runs.
    pub fn of(state: &State<'_, '_>) -> Result<Arc<Self>, Error> {
        state
            .get_extension::<Arc<Self>>()
            .cloned()
            .ok_or_else(|| error::failure("this runs only as a filter or a test"))
    }

    pub fn new(templates: Templates, input: &Node) -> Self {
        let progress = Progress { budget: JinjaBudget::new(input), ..Progress::default() };
        Self { templates, tracker: Arc::default(), progress: Mutex::new(progress) }
    }

    /// Runs a template and returns its documents. Mistakes in them are kept for [`RenderState::take_diagnostics`].
    pub fn run(
        &self,
        environment: &Environment<'_>,
        name: &str,
        variables: Value,
        role: Role,
    ) -> Result<Vec<Node>, Error> {
        let template = environment.get_template(name)?;
        if lock(&self.progress).frames.len() > MAX_NESTED_PARTIALS {
            let message = format!("partials are nested more than {MAX_NESTED_PARTIALS} deep");
            return Err(error::raise(Diagnostic::error(Code::Limit, message)));
        }
        lock(&self.progress).frames.push(Frame::default());
        let outcome =
            template.render_captured_to(variables, Sink(self)).and_then(|done| self.check_steps(done.state()));
        let progress = &mut *lock(&self.progress);
        let output = progress.frames.pop().unwrap_or_default().output;
        if role == Role::Manifest {
            progress.budget.retained = 0;
        }
        outcome?;
        assemble::documents(output, &self.templates, role, &mut progress.budget, &mut progress.diagnostics)
            .map_err(error::raise)
    }

    pub fn check_steps(&self, state: &State<'_, '_>) -> Result<(), Error> {
        let progress = &mut *lock(&self.progress);
        let (Some((steps, _)), Some(frame)) = (state.fuel_levels(), progress.frames.last_mut()) else { return Ok(()) };
        let new = steps.saturating_sub(std::mem::replace(&mut frame.steps, steps));
        progress.budget.spend(new + self.tracker.take_steps()).map_err(error::raise)
    }

    /// Charges the budget for work that minijinja does not count, before it is done.
    pub fn spend(&self, state: &State<'_, '_>, steps: usize) -> Result<(), Error> {
        state.consume_fuel(steps as u64).and_then(|()| self.check_steps(state))
    }

    /// Starts an iteration. If the last one retained nothing, the memory that it took no longer counts. That holds only
    /// if it printed something, since otherwise a macro or a block may be collecting the loop's text.
    pub fn begin_iteration(&self, id: usize, is_first: bool) {
        let Progress { frames, budget, .. } = &mut *lock(&self.progress);
        let Some(Frame { iterations, output, .. }) = frames.last_mut() else { return };
        let printed = output.text.len();
        match iterations.get(&id).filter(|_| !is_first) {
            Some(last) if last.printed == printed => return,
            Some(last) => budget.retained = last.retained,
            None => {}
        }
        iterations.insert(id, LoopIteration { retained: budget.retained, printed });
    }

    pub fn mark_retained(&self, retained_by: RetainedBy) {
        let reach = match retained_by {
            RetainedBy::Namespace => usize::MAX,
            RetainedBy::Macro => 1,
        };
        lock(&self.progress).frames.iter_mut().rev().take(reach).for_each(|frame| frame.iterations.clear());
    }

    pub fn steps(&self) -> u64 {
        lock(&self.progress).budget.steps
    }

    pub fn set_next_print(&self, site: u32, origin: Option<Span>) {
        lock(&self.progress).next_print = Some((site, origin));
    }

    /// In a template's output a value leaves a placeholder. In a macro or a `set` block it is text, which the template
    /// may go on to hash, compare or slice.
    pub fn print(&self, out: &mut minijinja::Output<'_>, state: &State<'_, '_>, value: &Value) -> Result<(), Error> {
        let (site, origin) = lock(&self.progress).next_print.take().unzip();
        lock(&self.progress).is_probing = true;
        out.write_str("")?;
        if std::mem::take(&mut lock(&self.progress).is_probing) {
            self.check_steps(state)?;
            return Ok(out.write_str(&data::text(state, value)?)?);
        }
        let mut node = data::to_node(state, &self.tracker, value)?;
        node.span = origin.flatten().or(node.span);
        let span = site.and_then(|site| self.templates.site(site as usize)).map(|site| site.span.clone());
        let progress = &mut *lock(&self.progress);
        let (values, bytes) = node.size();
        progress.budget.produce(values, bytes).map_err(error::raise)?;
        if let Some(frame) = progress.frames.last_mut() {
            frame
                .output
                .push_placeholder(Placeholder { node, site, is_blank: value.is_undefined() }, span)
                .map_err(error::raise)?;
        }
        Ok(())
    }

    /// Reports something without stopping; with no position of its own, at the place that the template has reached.
    pub fn report(&self, mut diagnostic: Diagnostic) {
        let progress = &mut *lock(&self.progress);
        diagnostic.span = diagnostic.span.take().or_else(|| progress.frames.last()?.output.origins.end());
        progress.diagnostics.push(diagnostic);
    }

    pub fn take_diagnostics(&self) -> Diagnostics {
        std::mem::take(&mut lock(&self.progress).diagnostics)
    }

    pub fn note_generated_secret(&self) {
        lock(&self.progress).generates_secrets = true;
    }

    pub fn generates_secrets(&self) -> bool {
        lock(&self.progress).generates_secrets
    }
}

/// Receives whatever a template writes outside macros and `set` blocks. It relies on minijinja not buffering.
struct Sink<'a>(&'a RenderState);

impl io::Write for Sink<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    /// Unlike the default, this also sees an empty write.
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        let progress = &mut *lock(&self.0.progress);
        progress.is_probing = false;
        if let Some(frame) = progress.frames.last_mut().filter(|_| !bytes.is_empty()) {
            let span = self.0.templates.locate(bytes);
            // Each piece also takes memory for its position, however short it is.
            let charged = progress.budget.produce(0, bytes.len().max(16));
            charged.map_err(|error| io::Error::other(error.at(span.as_ref())))?;
            frame.output.push_literal(&String::from_utf8_lossy(bytes), span).map_err(io::Error::other)?;
        }
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

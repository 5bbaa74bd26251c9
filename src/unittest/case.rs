//! Runs one test.

use std::time::{Duration, Instant};

use plimsoll_core::diagnostic::{Diagnostics, Result, Span, Text};
use plimsoll_core::object::{Object, Secrets};
use plimsoll_render::TemplateRunner;
use serde::Serialize;

use super::discover::SuiteFile;
use super::render::{Placeholders, TestOutput, TestedPackage};
use super::snapshots::{SnapshotFile, SnapshotTaker, TakenSnapshot};
use super::suite::{Expectation, Suite, TestCase};
use super::verify;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum CaseStatus {
    Passed,
    Failed,
    Skipped,
}

pub struct CaseResult {
    pub name: Text,
    pub span: Option<Span>,
    pub status: CaseStatus,
    pub skip_reason: Option<Text>,
    /// Why it failed, and any warnings. Secrets are already masked.
    pub diagnostics: Diagnostics,
    /// What its snapshot assertions saw, in order.
    pub snapshots: Vec<TakenSnapshot>,
    pub duration: Duration,
}

/// A test, with all that surrounds it.
pub struct Case<'a> {
    pub package: &'a TestedPackage<'a>,
    pub file: &'a SuiteFile,
    pub suite: &'a Suite,
    pub test: &'a TestCase,
}

impl Case<'_> {
    pub fn run(&self, runner: &mut TemplateRunner, stored: &SnapshotFile) -> CaseResult {
        let (test, options, started) = (self.test, self.package.options, Instant::now());
        let mut snapshots = SnapshotTaker::new(stored, &test.name, options.update_snapshots);
        let (mut found, mut secrets, mut skip_reason) = (Diagnostics::new(), Secrets::default(), test.skipped.clone());
        if skip_reason.is_none() {
            found.extend(test.mistakes.iter().cloned());
        }
        if skip_reason.is_none() && !found.has_errors() {
            match self.verify(runner, &mut snapshots, &mut secrets, &mut found) {
                Ok(0) if !found.has_errors() => skip_reason = Some("no document matches its selector".into()),
                Ok(_) => {}
                Err(error) if error.span.is_none() => found.push(error.at(test.span.as_ref())),
                Err(error) => found.push(error.related(test.span.as_ref(), "in this test")),
            }
        }
        if !options.show_secrets {
            found.iter_mut().for_each(|diagnostic| *diagnostic = secrets.hide_in(diagnostic));
        }
        let status = match skip_reason {
            Some(_) => CaseStatus::Skipped,
            None if found.has_errors() => CaseStatus::Failed,
            None => CaseStatus::Passed,
        };
        let (name, span, duration) = (test.name.clone(), test.span.clone(), started.elapsed());
        CaseResult { name, span, status, skip_reason, diagnostics: found, snapshots: snapshots.taken, duration }
    }

    /// Returns how many assertions were not skipped.
    fn verify(
        &self,
        runner: &mut TemplateRunner,
        snapshots: &mut SnapshotTaker<'_>,
        secrets: &mut Secrets,
        found: &mut Diagnostics,
    ) -> Result<usize> {
        let (test, values) = (self.test, self.values(secrets)?);
        let output = self.render(&values, Placeholders::HelmUnittest, runner)?;
        let mut verified = 0;
        for assertion in &test.assertions {
            let outcome = match (&assertion.expectation, &output) {
                (Expectation::Failure { message, pattern }, _) => {
                    verify::failure(self, assertion, (message.as_deref(), pattern.as_deref()), &output)
                }
                (_, TestOutput::Failure(failure)) => {
                    found
                        .extend(failure.errors.iter().map(|it| it.clone().related(test.span.as_ref(), "in this test")));
                    break;
                }
                (_, TestOutput::Documents(documents)) => match self.select(assertion, documents) {
                    Ok(none)
                        if none.is_empty() && test.selector.as_ref().is_some_and(|it| it.skips_empty_templates) =>
                    {
                        continue;
                    }
                    selected => selected.and_then(|selected| {
                        found.extend(verify::split_key(assertion, &selected));
                        verify::documents(assertion, &selected, snapshots, self.package.options.show_secrets)
                    }),
                },
            };
            verified += 1;
            if let Err(mut error) = outcome {
                error.message = format!("{}: {}", test.name, error.message);
                found.push(error.at(assertion.span.as_ref()).label(format!("this `{}` fails", assertion.name)));
            }
        }
        if let TestOutput::Documents(documents) = &output {
            if self.package.options.check {
                self.check(&values, runner, secrets, found)?;
            }
            if !found.is_empty() {
                secrets
                    .add_from(&Vec::from_iter(documents.values().flatten().map(|node| Object { node: node.clone() })));
            }
        }
        Ok(verified)
    }
}

//! The flags of `unittest`. Those that helm-unittest also has keep its names.

use std::path::PathBuf;

use clap::{ArgAction, Args, ValueEnum};

use super::Connection;
use super::source::RegistryFlags;
use crate::unittest::UnittestOptions;

// `-v` means --values here, so the global --verbose loses it.
#[derive(Args)]
#[command(mut_args = |arg| if arg.get_id() == "verbose" { arg.short(None) } else { arg })]
pub struct UnittestArgs {
    /// The directory of a chart or a package
    #[arg(value_name = "PACKAGE", required = true)]
    pub packages: Vec<PathBuf>,
    /// The suites to run, from the package's directory (repeats) [default: tests/*_test.yaml]
    #[arg(short, long = "file", value_name = "PATTERN")]
    files: Vec<String>,
    /// A values file for every test, over the suite's files and under the test's (repeats)
    #[arg(short, long, value_name = "FILE")]
    values: Vec<String>,
    /// Replace the snapshots that differ, and drop those that no test takes
    #[arg(short, long)]
    update_snapshot: bool,
    /// Also put each test's output through the offline checks
    #[arg(long)]
    check: bool,
    /// More CRDs for --check: a file, a directory or a package (repeats)
    #[arg(long, value_name = "SOURCE", requires = "check")]
    schemas: Vec<PathBuf>,
    /// Fail on warnings too
    #[arg(long)]
    pub strict: bool,
    /// Stop at the first test that fails
    #[arg(short = 'q', long, alias = "fail-fast")]
    failfast: bool,
    /// Also run the suites of the enabled subcharts in charts/
    #[arg(short = 's', long, value_name = "BOOL", action = ArgAction::Set, num_args = 0..=1, require_equals = true,
          default_value_t = true, default_missing_value = "true")]
    with_subchart: bool,
    /// A chart in the package's directory whose templates print further suites
    #[arg(long, value_name = "DIR")]
    chart_tests_path: Option<PathBuf>,
    /// Do not check the values against values.schema.json
    #[arg(long)]
    skip_schema_validation: bool,
    /// Run the post-renderers that the suites of subcharts name
    #[arg(long)]
    allow_exec: bool,
    /// Show the values of Secrets in failures
    #[arg(long)]
    show_secrets: bool,
    /// The format of the results
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    pub output: UnittestFormat,
    /// Also write the results to this file, as JUnit XML
    #[arg(long, value_name = "FILE")]
    pub output_file: Option<PathBuf>,
    /// helm-unittest's flag, which changes nothing here: --output-file writes JUnit
    #[arg(short = 't', long, hide = true, value_parser = ["junit"], ignore_case = true)]
    output_type: Option<String>,
    #[command(flatten, next_help_heading = "Remote dependencies")]
    registry: RegistryFlags,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum UnittestFormat {
    Text,
    Json,
    Junit,
}

impl UnittestArgs {
    pub fn options(&self, connection: &Connection) -> UnittestOptions {
        UnittestOptions {
            files: self.files.clone(),
            suites_chart: self.chart_tests_path.clone(),
            values: self.values.clone(),
            with_subcharts: self.with_subchart,
            update_snapshots: self.update_snapshot,
            fail_fast: self.failfast,
            skip_schema: self.skip_schema_validation,
            check: self.check,
            schemas: self.schemas.clone(),
            allow_exec: self.allow_exec,
            show_secrets: self.show_secrets,
            source: self.registry.options(connection),
        }
    }
}

//! Arguments, and all printing, colour, prompts and progress.

mod argocd;
mod args;
mod commands;
mod diff;
mod hooks;
mod progress;
mod project;
#[cfg(test)]
mod reference;
mod report;
mod session;
mod signals;
mod ui;

use std::process::ExitCode;

use args::{Cli, CliCommand};
use clap::{CommandFactory, Parser};
use plimsoll_core::budget;
use plimsoll_core::diagnostic::{Code, Diagnostic, Result};
use report::RunReport;
use session::{Exit, Session};
use ui::Ui;

pub fn main() -> ExitCode {
    let Cli { command, connection, color, no_color, verbose, allow } = match Cli::from_command_line() {
        Ok(cli) => cli,
        Err(error) => return refuse_arguments(&error),
    };
    if verbose {
        crate::log::start(ui::print_log_line);
    }
    let ui = Ui::new(if no_color { clap::ColorChoice::Never } else { color });
    let mut session = Session::new(&ui, connection);
    session.report.allowed = allow;
    let factor = match budget_factor() {
        Ok(factor) => factor,
        Err(error) => return session.finish(Err(error)).into(),
    };
    budget::run(factor, || {
        let result = apply_helm_variables(&command, &mut session).and_then(|()| run(command, &mut session));
        let cleanup = std::mem::take(&mut session.cleanup);
        let failures = budget::exempt(|| cleanup.iter().filter(|hook| !hooks::run(hook, &mut session)).count());
        session.finish(result.map(|exit| if failures > 0 { Exit::Failed } else { exit })).into()
    })
}

/// What the user multiplies the budget of a run by.
fn budget_factor() -> Result<f64> {
    let name = budget::FACTOR_VARIABLE;
    let Some(given) = std::env::var_os(name).filter(|given| !given.is_empty()) else { return Ok(1.0) };
    let factor = given.to_str().and_then(|given| given.trim().parse::<f64>().ok()).filter(|factor| *factor > 0.0);
    factor.ok_or_else(|| Diagnostic::error(Code::Usage, format!("{name} must be a number above 0, such as 10")))
}

fn apply_helm_variables(command: &CliCommand, session: &mut Session<'_>) -> Result<()> {
    let is_online = match command {
        CliCommand::Render(_) => false,
        CliCommand::Diff(args) => args.against.is_none(),
        CliCommand::Apply(_) | CliCommand::Rollback(_) | CliCommand::Delete(_) => true,
        CliCommand::List(_) | CliCommand::Status(_) | CliCommand::History(_) => true,
        CliCommand::Get(_) | CliCommand::Test(_) | CliCommand::HandBack(_) => true,
        _ => return Ok(()),
    };
    let warnings = args::helm_variables::apply(&mut session.connection, is_online)?;
    session.warn_at_once(&warnings);
    Ok(())
}

fn run(command: CliCommand, session: &mut Session<'_>) -> Result<Exit> {
    session.command = match command {
        CliCommand::Render(_) => "render",
        CliCommand::Check(_) => "check",
        CliCommand::Diff(_) => "diff",
        CliCommand::Apply(_) => "apply",
        CliCommand::Delete(_) => "delete",
        _ => "project",
    };
    match command {
        CliCommand::Render(args) => commands::render::run(&args, session),
        CliCommand::Diff(args) => commands::deploy::diff(&args, session),
        CliCommand::Apply(args) => commands::deploy::apply(&args, session),
        // What was applied once can always be applied again.
        CliCommand::Rollback(args) => budget::exempt(|| commands::deploy::rollback(&args, session)),
        CliCommand::Delete(args) => commands::deploy::delete(&args, session),
        CliCommand::Check(args) => Ok(commands::check::run(&args, session)),
        CliCommand::Project(args) => Ok(commands::project::run(&args, session)),
        CliCommand::UpgradeReport(args) => commands::upgrade::run(&args, session),
        CliCommand::Lock(args) => commands::lock::run(&args, session),
        CliCommand::Values(args) => commands::values::run(&args, session),
        CliCommand::List(args) => commands::list::run(&args, session),
        CliCommand::Status(args) => commands::status::run(&args, session),
        CliCommand::History(args) => commands::history::run(&args, session),
        CliCommand::Get(command) => commands::get::run(&command, session),
        CliCommand::Test(args) => commands::test::run(&args, session),
        CliCommand::HandBack(args) => commands::hand_back::run(&args, session),
        CliCommand::Init(args) => commands::init::run(&args, session),
        CliCommand::Unittest(args) => commands::unittest::run(&args, session),
        CliCommand::Vendor(args) => Ok(commands::vendor::run(&args, session)),
        CliCommand::Package(args) => commands::publish::package(&args, session),
        CliCommand::Push(args) => Ok(commands::publish::push(&args, session)),
        CliCommand::Lsp { .. } => commands::lsp::run(session),
        CliCommand::Explain { code } => commands::explain::run(code.as_deref(), session),
        CliCommand::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "plimsoll", &mut script);
            session.ui.print(&String::from_utf8_lossy(&script));
            Ok(Exit::Done)
        }
        CliCommand::ArgocdPlugin => {
            let invocation = argocd::invocation()?;
            let cli = Cli::try_parse_from(&invocation.arguments).map_err(|error| usage(&error))?;
            session.connection = cli.connection;
            session.connection.repository_top = Some(argocd::repository_top());
            run(cli.command, session)
        }
    }
}

/// Also prints `--help` and `--version`, which clap reports as errors.
fn refuse_arguments(error: &clap::Error) -> ExitCode {
    let ui = Ui::new(clap::ColorChoice::Auto);
    let report = RunReport::of(usage(error));
    if args::helm::advice(error).is_some() {
        ui.say(&report.text(&report.diagnostics, ui.stderr));
    } else {
        // A closed pipe is not worth a message.
        let _ = error.print();
    }
    if !error.use_stderr() {
        return Exit::Done.into();
    }
    if args::asks_for_json() {
        ui.print_json(&serde_json::json!({"diagnostics": report.json(), "changes": []}));
    }
    Exit::Failed.into()
}

fn usage(error: &clap::Error) -> Diagnostic {
    if let Some((typed, advice)) = args::helm::advice(error) {
        return Diagnostic::error(Code::Usage, format!("plimsoll does not take Helm's `{typed}` here")).help(advice);
    }
    let text = error.to_string();
    let reason = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
    Diagnostic::error(Code::Usage, reason.split_whitespace().collect::<Vec<_>>().join(" "))
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn the_arguments_are_consistent() {
        super::Cli::command().debug_assert();
    }
}

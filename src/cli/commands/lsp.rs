//! `lsp`.

use std::io;

use clap::CommandFactory;
use plimsoll_core::diagnostic::Result;

use crate::cli::args::Cli;
use crate::cli::session::{Exit, Session};
use crate::lsp::{self, ServerOptions};

pub fn run(session: &mut Session<'_>) -> Result<Exit> {
    let mut command = Cli::command();
    command.build();
    let flags = command.find_subcommand("apply").into_iter().flat_map(clap::Command::get_arguments);

    let flag_help = flags.filter_map(|flag| Some((format!("--{}", flag.get_long()?), flag.get_help()?.to_string())));
    let options = ServerOptions {
        allowed: session.report.allowed.clone(),
        budget_factor: crate::cli::budget_factor()?,
        flag_help: flag_help.collect(),
    };
    // The protocol asks for 1 if the editor did not say `shutdown`.
    Ok(if lsp::serve(io::stdin().lock(), Box::new(io::stdout()), options) { Exit::Done } else { Exit::Found })
}

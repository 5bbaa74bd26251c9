//! `values`.

mod commented;
mod computed;

use plimsoll_core::diagnostic::{Result, SourceKind, Span};
use plimsoll_core::yaml::{Node, to_yaml};
use plimsoll_render::values::origins;
use plimsoll_render::{RenderContext, computed_values};
use serde_json::json;

use crate::cli::args::{DataFormat, ValuesArgs};
use crate::cli::session::{Exit, Session};
use crate::cli::ui::{DIM, Printable};
use crate::pipeline::ReleaseSpec;

pub fn run(args: &ValuesArgs, session: &mut Session<'_>) -> Result<Exit> {
    let spec = ReleaseSpec {
        package: args.package.clone(),
        source: args.source.options(&session.connection),
        values: args.values.inputs(),
        schemas: args.schemas.clone(),
        ..Default::default()
    };
    let Some(release) = session.load(spec) else { return Ok(Exit::Failed) };
    if args.schema {
        let title = format!("Values of {}", release.package.name().unwrap_or(&args.package));
        session.ui.print_json(&release.outline().json_schema(&title));
        return Ok(Exit::Done);
    }
    let (package, user, context) = (&release.package, &release.values.node, RenderContext::placeholder());
    let mut values = match args.show_secrets {
        true => computed_values(package, user, &context)?,
        false => computed::masked(package, user, &context)?,
    };
    if let Some(native) = package.native() {
        native.validate(user, &mut session.report.diagnostics);
    }
    values.restore_integers();
    if args.strict {
        session.fail_on_warnings();
    }
    if session.has_failed() {
        return Ok(Exit::Failed);
    }
    match (args.origins, args.output) {
        (false, DataFormat::Yaml) => match release.package.values_file().filter(|_| release.spec.values.is_empty()) {
            Some(file) => session.ui.print(&commented::with_comments(file.text(), &values)),
            None => session.ui.print(&to_yaml(&values)),
        },
        (false, DataFormat::Json) => session.ui.print_json(&values),
        (true, DataFormat::Yaml) => print_origins(&values, session),
        (true, DataFormat::Json) => {
            let entries = origins(&values).into_iter().map(|(path, value, span)| {
                let (file, line, column) =
                    (span.map(|span| span.source().name()), span.map(Span::line), span.map(Span::column));
                json!({"path": path.to_string(), "value": value, "file": file, "line": line, "column": column})
            });
            session.ui.print_json(&entries.collect::<Vec<_>>());
        }
    }
    Ok(Exit::Done)
}

fn print_origins(values: &Node, session: &Session<'_>) {
    const COMMENT_COLUMN: usize = 48;
    let line = |(path, value, span): (_, &Node, Option<&Span>)| {
        let origin = span.map_or("computed".into(), |span| match span.source().kind() {
            SourceKind::Flag => span.source().name().to_owned(),
            _ => format!("{}:{}", span.source().name(), span.line()),
        });
        let setting = Printable(&format!("{path}: {value}")).to_string();
        format!("{setting:COMMENT_COLUMN$} {}\n", session.ui.stdout.paint(DIM, format!("# {origin}")))
    };
    session.ui.print(&origins(values).into_iter().map(line).collect::<String>());
}

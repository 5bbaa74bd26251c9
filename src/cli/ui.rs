//! All output: results go to standard output, and everything else to standard error.

use std::fmt::{self, Display};
use std::io::{self, BufRead, IsTerminal, Write};
use std::sync::{Mutex, PoisonError};

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use serde::Serialize;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const RED: Style = AnsiColor::Red.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const CYAN: Style = AnsiColor::Cyan.on_default();

/// Whether a stream takes colour.
#[derive(Clone, Copy, PartialEq)]
pub enum Palette {
    Plain,
    Colour,
}

impl Palette {
    /// Also escapes control characters, since names and messages come from files and clusters.
    pub fn paint(self, style: Style, text: impl Display) -> String {
        let style = if self == Self::Colour { style } else { Style::new() };
        format!("{style}{}{style:#}", Printable(&text.to_string()))
    }
}

pub struct Printable<'a>(pub &'a str);

impl Display for Printable<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| match c {
            _ if c.is_control() && !matches!(c, '\n' | '\t') => c.escape_default().fmt(f),
            _ => fmt::Write::write_char(f, c),
        })
    }
}

pub struct Ui {
    pub stdout: Palette,
    pub stderr: Palette,
    failure: Mutex<Option<io::Error>>,
}

impl Ui {
    /// `Auto` looks at each stream, at `NO_COLOR` and at `CLICOLOR_FORCE`.
    pub fn new(choice: clap::ColorChoice) -> Self {
        let palette = |detected| match choice {
            clap::ColorChoice::Always => Palette::Colour,
            clap::ColorChoice::Auto if detected != ColorChoice::Never => Palette::Colour,
            _ => Palette::Plain,
        };
        let (stdout, stderr) = (palette(AutoStream::choice(&io::stdout())), palette(AutoStream::choice(&io::stderr())));
        Self { stdout, stderr, failure: Mutex::default() }
    }

    /// Prints a result. A closed pipe is not a failure; a full disk is, see [`Ui::take_failure`].
    pub fn print(&self, text: &str) {
        self.print_all(&[text]);
    }

    /// Prints a result that is in parts, without joining them first.
    pub fn print_all(&self, parts: &[impl AsRef<[u8]>]) {
        let mut stdout = io::BufWriter::with_capacity(64 << 10, io::stdout().lock());
        match parts.iter().try_for_each(|part| stdout.write_all(part.as_ref())).and_then(|()| stdout.flush()) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                *self.failure.lock().unwrap_or_else(PoisonError::into_inner) = Some(error);
            }
            _ => {}
        }
    }

    pub fn print_json(&self, value: &impl Serialize) {
        self.print(&(serde_json::to_string_pretty(value).unwrap_or_default() + "\n"));
    }

    /// Prints a line that is not the result.
    pub fn say(&self, line: &str) {
        let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
    }

    pub fn is_interactive(&self) -> bool {
        io::stdin().is_terminal() && io::stderr().is_terminal()
    }

    pub fn confirm(&self, question: &str) -> bool {
        let _ = write!(io::stderr(), "{} [y/N] ", self.stderr.paint(BOLD, question));
        let answer = io::stdin().lock().lines().next().and_then(Result::ok).unwrap_or_default();
        matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
    }

    /// Why the result did not all reach standard output, if it did not.
    pub fn take_failure(&self) -> Option<io::Error> {
        self.failure.lock().unwrap_or_else(PoisonError::into_inner).take()
    }
}

/// For the debug log, which any thread may write to.
pub fn print_log_line(line: &str) {
    let _ = io::stderr().write_all(format!("{}\n", Printable(line)).as_bytes());
}

/// Columns as kubectl prints them.
pub fn table<const N: usize>(heading: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = [heading.map(String::from)].into_iter().chain(rows).collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let cells = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| format!("{cell}{}", " ".repeat(width + 3 - cell.chars().count())));
        format!("{}\n", Printable(cells.collect::<String>().trim_end()))
    };
    rows.iter().map(line).collect()
}

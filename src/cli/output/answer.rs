//! Prints the answers to requests.

use std::io::{self, Write};

use parvecmf::{Answer, Column, EventKind, Evidence, Explanation, Notice, Progress, Reader, Request};

use super::{
    cell::{Cell, strip_control_characters},
    rows::RowWriter,
    stdout::Output,
    terminal::Terminal,
};
use crate::cli::{error::Result, hints::to_flag_name};

pub fn print_answer(output: &mut Output, terminal: &Terminal, reader: &Reader, request: &Request) -> Result {
    if let Request::Explain(_) = request {
        return reader.answer(request, |answer| match answer {
            Answer::Explanation(explanation) => print_explanation(output, &explanation),
            _ => Ok(()),
        });
    }
    let mut printer = AnswerPrinter::new(output, terminal, request);
    printer.print_rows(reader, request)?;
    printer.flush()
}

/// Prints the rows of requests with the same columns under one header, and each notice once.
pub struct AnswerPrinter<'a> {
    /// Moved into `rows` at the first result, so that a failed request prints no header.
    output: Option<&'a mut Output>,
    rows: Option<RowWriter<&'a mut dyn Write>>,
    columns: &'static [Column],
    terminal: &'a Terminal,
    printed_notices: Vec<Notice>,
}

impl<'a> AnswerPrinter<'a> {
    pub fn new(output: &'a mut Output, terminal: &'a Terminal, request: &Request) -> Self {
        Self { output: Some(output), rows: None, columns: request.columns(), terminal, printed_notices: Vec::new() }
    }

    pub fn print_rows(&mut self, reader: &Reader, request: &Request) -> Result {
        reader.answer(request, |answer| match answer {
            Answer::Notice(notice) => {
                self.print_notice(notice);
                Ok(())
            }
            _ => {
                self.print_header()?;
                let Some(rows) = &mut self.rows else { return Ok(()) };
                Ok(answer.each_row(|row| rows.write_row(row.iter().copied().map(Cell::from)))?)
            }
        })
    }

    pub fn flush(&mut self) -> Result {
        self.print_header()?;
        Ok(self.rows.iter_mut().try_for_each(RowWriter::flush)?)
    }

    /// Flushes the rows, then prints `mark` on its own line.
    pub fn print_end_mark(&mut self, mark: &str) -> Result {
        self.flush()?;
        Ok(writeln!(io::stdout(), "{mark}")?)
    }

    fn print_header(&mut self) -> Result {
        if let Some(output) = self.output.take() {
            self.rows = Some(output.start_rows(&Vec::from_iter(self.columns.iter().map(|column| column.name())))?);
        }
        Ok(())
    }

    fn print_notice(&mut self, notice: Notice) {
        if !self.printed_notices.contains(&notice) {
            self.printed_notices.push(notice);
            self.terminal.warning(&match notice {
                Notice::UnmatchedFilter(filter) => format!("{} matches no item in the store", to_flag_name(filter)),
                _ => notice.to_string(),
            });
        }
    }
}

fn print_explanation(output: &mut Output, explanation: &Explanation) -> Result {
    if !output.is_table() {
        return Ok(output.print_summary(explanation)?);
    }
    let (Explanation { score, stars, basis, parts, evidence }, output) = (explanation, output.as_writer());
    let stars = if stars.is_nan() { String::new() } else { format!(", {stars:.1} stars predicted") };
    writeln!(output, "{:18}{score:7.3}  ({}{stars})", "score", basis.name())?;
    let format_item = |item: &str, title: &Option<String>| {
        title.as_ref().map_or(item.to_owned(), |title| format!("{item} ({title})"))
    };
    parts.iter().try_for_each(|(signal, part)| writeln!(output, "  {:16}{part:7.3}", signal.replace('_', " ")))?;
    for evidence in evidence {
        let line = match evidence {
            Evidence::PastItem { item, title, rating, .. } => {
                format!("you gave {rating} to {}", format_item(item, title))
            }
            Evidence::PastEvent { item, title, event, .. } => match event {
                EventKind::View => format!("you looked at {}", format_item(item, title)),
                EventKind::Cart => format!("you put {} in your cart", format_item(item, title)),
                _ => format!("you bought {}", format_item(item, title)),
            },
            Evidence::Quote { rating, summary, text, .. } => {
                let parts: Vec<&str> =
                    [summary, text].into_iter().map(String::as_str).filter(|part| !part.is_empty()).collect();
                format!("a reviewer gave {rating}: \"{}\"", parts.join(": "))
            }
            Evidence::Words { words } => format!("known for: {}", words.join(", ")),
            _ => continue,
        };
        writeln!(output, "{}", strip_control_characters(&line))?;
    }
    Ok(())
}

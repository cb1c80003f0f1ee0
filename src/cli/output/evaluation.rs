//! Prints the results of an evaluation.

use std::io::Write;

use parvecmf::{Coverage, Evaluation, Figure, Protocol};

use super::{cell::Cell, rows::OutputFormat, stdout::Output};
use crate::cli::error::Result;

pub fn print_evaluation(output: &mut Output, evaluation: &Evaluation) -> Result {
    match output.format {
        OutputFormat::Json => return Ok(output.print_summary(evaluation)?),
        OutputFormat::Csv => return print_metrics(output, evaluation),
        OutputFormat::Table => {}
    }
    if let Some(verdict) = evaluation.foremost().verdict() {
        writeln!(output.as_writer(), "{verdict}\n")?;
    }
    if let Some(replay) = &evaluation.replay {
        writeln!(output.as_writer(), "Replay of the newest 20% of the rows:")?;
        print_metrics(output, replay)?;
        print_coverage(output.as_writer(), replay)?;
        writeln!(output.as_writer(), "\nCross-validation, which ignores time:")?;
    }
    print_metrics(output, evaluation)?;
    print_coverage(output.as_writer(), evaluation)
}

fn print_metrics(output: &mut Output, evaluation: &Evaluation) -> Result {
    let (is_table, names) = (output.is_table(), evaluation.figure_names());
    let mut columns = vec!["model".to_owned(), "dims".to_owned()];
    for &name in &names {
        columns.push(name.to_owned());
        if !is_table {
            columns.push(format!("{name}_sd"));
        }
    }
    let format_figure = |figure: Option<&Figure>| match figure {
        Some(figure) if evaluation.folds > 1 => format!("{:.4} ±{:.4}", figure.mean, figure.spread),
        Some(figure) => format!("{:.4}", figure.mean),
        None => String::new(),
    };
    let mut rows = output.start_rows(&columns.iter().map(String::as_str).collect::<Vec<_>>())?;
    for result in &evaluation.results {
        let (model, figures) = (result.model.to_string(), names.iter().map(|name| result.figure(name)));
        let texts: Vec<String> = figures.clone().map(format_figure).collect();
        let mut cells = vec![Cell::Text(&model), result.dims.map_or(Cell::Null, Cell::from_count)];
        if is_table {
            cells.extend(texts.iter().map(|text| Cell::Text(text)));
        } else {
            cells.extend(figures.flat_map(|figure| {
                figure.map_or([Cell::Null; 2], |value| [value.mean, value.spread].map(Cell::Exact))
            }));
        }
        rows.write_row(cells)?;
    }
    Ok(rows.flush()?)
}

fn print_coverage(output: &mut dyn Write, evaluation: &Evaluation) -> Result {
    let Coverage { scored_users, cold_users, cold_items, cold_item_reviews } = evaluation.counts;
    let split_name = if evaluation.protocol == Protocol::Cv { "folds" } else { "periods" };
    match evaluation.folds {
        1 => writeln!(output, "\n{scored_users} lists scored.")?,
        folds => {
            writeln!(output, "\nMean ± standard deviation over {folds} {split_name}; {scored_users} lists scored.")?
        }
    }
    for (model, days) in evaluation.results.iter().filter_map(|result| Some((result.model, result.half_life?))) {
        writeln!(output, "{model} is shown at its best half-life, {days} days.")?;
    }
    let activity_bands = evaluation
        .results
        .iter()
        .take(1)
        .flat_map(|first| first.by_activity.iter().map(move |band| (first.model, band)));
    for (model, band) in activity_bands.filter(|(_, band)| band.reviews == "0") {
        writeln!(
            output,
            "Cold users, scored separately: {cold_users}, with ndcg@10 {:.4} from the visitor's list of {model}.",
            band.ndcg
        )?;
    }
    writeln!(output, "Cold items: {cold_items}, with {cold_item_reviews} relevant reviews that count as misses.")?;
    Ok(evaluation.text_effect.iter().try_for_each(|effect| writeln!(output, "{effect}"))?)
}

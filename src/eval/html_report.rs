//! Renders an evaluation as one self-contained HTML page. It contains metrics and item titles, but no user id and no
//! review text.

use html_escape::encode_text;

use super::{
    chart::{Point, Series, render_bar_chart, render_line_chart},
    metrics::Metric,
    options::Protocol,
    results::{Contender, Coverage, Evaluation, Example, ModelResult},
};

/// `html_report.css` has a colour for each `Method`, by discriminant, followed by this one.
const EXTERNAL_LISTS_COLOR_INDEX: usize = 8;

// This method is here because in `results` it would make an import cycle.
impl Evaluation {
    /// Renders a page with charts, which needs no script and no other file.
    pub fn to_html(&self) -> String {
        let verdict = self.foremost().verdict().map(|verdict| format!("<p class='verdict'>{verdict}</p>"));
        format!(
            "<!doctype html><html lang='en'><meta charset='utf-8'>\
             <meta name='viewport' content='width=device-width, initial-scale=1'>\
             <title>parvecmf evaluation</title><style>{style}</style>\
             <h1>parvecmf evaluation</h1>{verdict}{examples}{sections}</html>\n",
            style = include_str!("html_report.css"),
            verdict = verdict.unwrap_or_default(),
            examples = render_examples(&self.foremost().examples),
            sections = self.replay.as_deref().into_iter().chain([self]).map(render_section).collect::<String>(),
        )
    }
}

fn render_examples(examples: &[Example]) -> String {
    if examples.is_empty() {
        return String::new();
    }
    let render_item = |label: &str, is_hit: bool| match is_hit {
        true => format!("<li><mark>{}</mark>", encode_text(label)),
        false => format!("<li>{}", encode_text(label)),
    };
    let render_unmarked = |labels: &[String]| labels.iter().map(|label| render_item(label, false)).collect::<String>();
    let render_example = |Example { history, list, chosen }: &Example| {
        format!(
            "<div class='example'><div><h3>History</h3><ul>{}</ul></div><div><h3>Recommended</h3><ol>{}</ol></div>\
             <div><h3>Relevant (held out)</h3><ul>{}</ul></div></div>",
            render_unmarked(history),
            list.iter().map(|(label, is_hit)| render_item(label, *is_hit)).collect::<String>(),
            render_unmarked(chosen),
        )
    };
    format!(
        "<h2>Example lists</h2><p>These users were sampled independently of their results. \
         <mark>Hits</mark> are highlighted; with any recommender, most top-10 lists have none.</p>{}",
        examples.iter().map(render_example).collect::<String>()
    )
}

fn render_section(evaluation: &Evaluation) -> String {
    let Evaluation { folds, threshold, reviews, events, results, .. } = evaluation;
    let (event_clause, purchase_clause) =
        if *events > 0 { (format!(" and {events} events"), "a purchase, or ") } else { Default::default() };
    let Coverage { scored_users, cold_users, cold_items, cold_item_reviews } = evaluation.counts;
    let (heading, protocol) = match evaluation.protocol {
        Protocol::Time => ("Time-ordered replay", format!("with the newest 20% replayed in {folds} periods")),
        Protocol::Last => ("Leave-last-out", "with each user's last review or basket held out".to_owned()),
        Protocol::Test => ("Test set", "with the test rows held out".to_owned()),
        Protocol::Cv if evaluation.plain_folds => ("Cross-validation", format!("in {folds} plain folds")),
        Protocol::Cv => ("Cross-validation", format!("in {folds} folds, with all copies of a review in the same fold")),
    };
    let text_effects: String =
        evaluation.text_effect.iter().map(|effect| format!("<p><strong>{effect}</strong></p>")).collect();
    format!(
        "<h2>{heading}</h2><p>{reviews} reviews{event_clause}, {protocol}. {scored_users} lists were ranked over the \
         whole catalogue; {purchase_clause}a rating of {threshold} or more is relevant.{error_note}</p>{text_effects}\
         <div class='charts'>{model_chart}{activity_chart}{map_chart}{mrr_chart}</div>\
         <div class='scroll'><table>{table}</table></div>\
         <p>Cold users, who have no training history, get the visitor's list and are excluded from the table \
         (lists: {cold_users}). Relevant reviews of cold items count as misses (items: {cold_items}, \
         reviews: {cold_item_reviews}).</p>",
        error_note = if *folds > 1 { " Error bars and ± show one standard deviation." } else { "" },
        model_chart = render_model_chart(results),
        activity_chart = render_activity_chart(results),
        map_chart = render_dims_chart(results, "map@5", "MAP@5 by dimensions"),
        mrr_chart = render_dims_chart(results, "mrr@5", "MRR@5 by dimensions"),
        table = render_table(evaluation),
    )
}

fn render_model_chart(results: &[ModelResult]) -> String {
    let bars = select_best_results(results).into_iter().map(|result| create_series(result, get_primary_point(result)));
    render_bar_chart("nDCG@10", &Vec::from_iter(bars))
}

fn render_activity_chart(results: &[ModelResult]) -> String {
    let buckets = results.iter().take(1).flat_map(|result| &result.by_activity);
    let labels: Vec<String> = buckets.map(|bucket| format!("{}\n({})", bucket.reviews, bucket.users)).collect();
    let create_line = |result: &ModelResult| {
        let buckets = result.by_activity.iter().enumerate();
        create_series(result, buckets.map(|(x_index, bucket)| Point { x_index, value: bucket.ndcg, error: 0.0 }))
    };
    let lines: Vec<Series> = select_best_results(results).into_iter().map(create_line).collect();
    render_line_chart("nDCG@10 by user activity", "training reviews (lists scored)", &labels, &lines)
}

fn render_dims_chart(results: &[ModelResult], metric_name: &str, title: &str) -> String {
    let mut all_dims: Vec<usize> = results.iter().filter_map(|result| result.dims).collect();
    all_dims.sort_unstable();
    all_dims.dedup();
    let create_line = |group: &[ModelResult]| {
        let points = all_dims.iter().enumerate().filter_map(|(x_index, &dims)| {
            get_point(group.iter().find(|result| result.dims == Some(dims))?, metric_name, x_index)
        });
        create_series(&group[0], points)
    };
    let lines: Vec<Series> = group_by_model(results).map(create_line).filter(|line| !line.points.is_empty()).collect();
    let labels: Vec<String> = all_dims.iter().map(usize::to_string).collect();
    render_line_chart(title, "dimensions", &labels, &lines)
}

fn render_table(evaluation: &Evaluation) -> String {
    let names = evaluation.figure_names();
    let mut html =
        format!("<tr><th>model<th>dims{}", names.iter().map(|name| format!("<th>{name}")).collect::<String>());
    for result in &evaluation.results {
        html +=
            &format!("<tr><th>{}<td>{}", result.model, result.dims.map(|dims| dims.to_string()).unwrap_or_default());
        html.extend(names.iter().map(|name| match result.figure(name) {
            Some(figure) if evaluation.folds > 1 => {
                format!("<td>{:.4} <small>±{:.4}</small>", figure.mean, figure.spread)
            }
            Some(figure) => format!("<td>{:.4}", figure.mean),
            None => "<td>".to_owned(),
        }));
    }
    html
}

fn group_by_model(results: &[ModelResult]) -> impl Iterator<Item = &[ModelResult]> {
    results.chunk_by(|left, right| left.model == right.model)
}

/// Returns each model's best result, in descending order of the primary metric.
fn select_best_results(results: &[ModelResult]) -> Vec<&ModelResult> {
    let get_value = |result: &ModelResult| get_primary_point(result).map_or(0.0, |point| point.value);
    let compare_descending = |left: &&ModelResult, right: &&ModelResult| get_value(right).total_cmp(&get_value(left));
    let mut best_results =
        Vec::from_iter(group_by_model(results).filter_map(|group| group.iter().min_by(compare_descending)));
    best_results.sort_by(compare_descending);
    best_results
}

fn get_point(result: &ModelResult, metric_name: &str, x_index: usize) -> Option<Point> {
    result.figure(metric_name).map(|figure| Point { x_index, value: figure.mean, error: figure.spread })
}

fn get_primary_point(result: &ModelResult) -> Option<Point> {
    get_point(result, &Metric::PRIMARY.to_string(), 0)
}

fn create_series(result: &ModelResult, points: impl IntoIterator<Item = Point>) -> Series {
    let color_index = match result.model {
        Contender::Method(method) => method as usize,
        Contender::Lists => EXTERNAL_LISTS_COLOR_INDEX,
    };
    Series { name: result.model.to_string(), color_index, points: points.into_iter().collect() }
}

//! Small SVG charts. Colours and fonts come from the report's style sheet.
//!
//! Labels are not escaped, so they must be constants or numbers, never user data.

const CHART_WIDTH: f64 = 420.0;

/// One line or bar of a chart.
pub struct Series {
    pub name: String,
    /// Selects the CSS class `s0`, `s1` and so on.
    pub color_index: usize,
    pub points: Vec<Point>,
}

#[derive(Clone, Copy)]
pub struct Point {
    /// The index of its label on the x axis.
    pub x_index: usize,
    pub value: f64,
    /// Half the length of its error bar.
    pub error: f64,
}

/// Returns a round axis limit of at least `max_value`, and the ticks from 0 to that limit.
fn compute_axis(max_value: f64) -> (f64, Vec<f64>) {
    let min_step = max_value.max(1e-4) / 4.0;
    let magnitude = 10f64.powf(min_step.log10().floor());
    let mut round_steps = [1.0, 2.0, 5.0].into_iter().map(|digit| digit * magnitude);
    let step = round_steps.find(|&step| step >= min_step).unwrap_or(10.0 * magnitude);
    let step_count = (max_value / step).ceil().max(1.0);
    (step_count * step, (0..=step_count as u32).map(|tick| (f64::from(tick) * step * 1e6).round() / 1e6).collect())
}

fn render_figure(title: &str, height: f64, body: &str, legend: &str) -> String {
    format!(
        "<figure><figcaption>{title}</figcaption><svg viewBox='0 0 {CHART_WIDTH} {height}' role='img' \
         aria-label='{title}'>{body}</svg>{legend}</figure>"
    )
}

/// Plots each series over a categorical x axis, with error bars. Returns an empty string for fewer than 2 `x_labels`.
pub fn render_line_chart(title: &str, x_title: &str, x_labels: &[String], series: &[Series]) -> String {
    if x_labels.len() < 2 {
        return String::new();
    }
    let (left, top, bottom) = (48.0, 10.0, 200.0);
    let all_points = series.iter().flat_map(|series| &series.points);
    let (axis_limit, ticks) = compute_axis(all_points.map(|point| point.value + point.error).fold(0.0, f64::max));
    let to_x = |x_index: usize| left + (CHART_WIDTH - left) * (x_index as f64 + 0.5) / x_labels.len() as f64;
    let to_y = |value: f64| bottom - (bottom - top) * value.max(0.0) / axis_limit;

    let mut body = format!("<text x='{}' y='248' text-anchor='middle'>{x_title}</text>", left.midpoint(CHART_WIDTH));
    for tick in ticks {
        let y = to_y(tick);
        body += &format!(
            "<path class='grid' d='M{left} {y:.1}H{CHART_WIDTH}'/>\
             <text x='42' y='{:.1}' text-anchor='end'>{tick}</text>",
            y + 4.0
        );
    }
    for (x_index, label) in x_labels.iter().enumerate() {
        for (y, line) in [216, 230].into_iter().zip(label.lines()) {
            body += &format!("<text x='{:.1}' y='{y}' text-anchor='middle'>{line}</text>", to_x(x_index));
        }
    }
    let mut legend = String::new();
    for (series_index, Series { name, color_index, points }) in series.iter().enumerate() {
        // Each series is shifted horizontally, so that error bars do not overlap.
        let to_shifted_x = |x_index| to_x(x_index) + 5.0 * (series_index as f64 - (series.len() - 1) as f64 / 2.0);
        let vertices: Vec<String> =
            points.iter().map(|point| format!("{:.1},{:.1}", to_shifted_x(point.x_index), to_y(point.value))).collect();
        body += &format!("<g class='s{color_index}'><polyline points='{}'/>", vertices.join(" "));
        for &Point { x_index, value, error } in points {
            let (x, y, low, high) = (to_shifted_x(x_index), to_y(value), to_y(value - error), to_y(value + error));
            body += &format!(
                "<path d='M{x:.1} {low:.1}V{high:.1}'/>\
                 <circle cx='{x:.1}' cy='{y:.1}' r='3.5'><title>{name}: {value:.4}</title></circle>"
            );
        }
        body += "</g>";
        legend += &format!("<span><i class='s{color_index}'></i>{name}</span>");
    }
    render_figure(title, 254.0, &body, &format!("<p class='legend'>{legend}</p>"))
}

/// Plots the first point of each series as a horizontal bar. Returns an empty string for fewer than 2 series.
pub fn render_bar_chart(title: &str, series: &[Series]) -> String {
    if series.len() < 2 {
        return String::new();
    }
    let (left, right, row_height) = (120.0, CHART_WIDTH - 50.0, 26.0);
    let bars = series.iter().filter_map(|series| Some((series, series.points.first()?)));
    let axis_limit = bars.clone().map(|(_, point)| point.value + point.error).fold(1e-9, f64::max);
    let to_x = |value: f64| left + (right - left) * value.max(0.0) / axis_limit;
    let mut body = String::new();
    for (row_index, (Series { name, color_index, .. }, &Point { value, error, .. })) in bars.enumerate() {
        let (y, low, high) = (row_height * (row_index as f64 + 0.5), to_x(value - error), to_x(value + error));
        body += &format!(
            "<text x='{name_x}' y='{text_y}' text-anchor='end'>{name}</text>\
             <rect class='s{color_index}' x='{left}' y='{bar_y}' width='{bar_width:.1}' height='16'/>\
             <path class='whisker' d='M{low:.1} {y}H{high:.1}'/><text x='{value_x:.1}' y='{text_y}'>{value:.4}</text>",
            name_x = left - 8.0,
            bar_y = y - 8.0,
            text_y = y + 4.0,
            bar_width = to_x(value) - left,
            value_x = high + 6.0,
        );
    }
    render_figure(title, row_height * series.len() as f64, &body, "")
}

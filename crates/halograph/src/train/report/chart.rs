//! Lines and dots, as SVG.

use super::html::Text;

const SIZE: [f64; 2] = [440.0, 240.0];
/// The plot within it: left, right, top and bottom.
const FRAME: [f64; 4] = [48.0, 424.0, 10.0, 204.0];
const COLOURS: usize = 6;

pub(super) struct Line {
    pub name: String,
    /// Finite.
    pub points: Vec<[f64; 2]>,
}

/// What a chart shows beside its lines.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Style {
    /// They go over the epochs, and this is the best.
    Epochs(usize),
    /// Both axes go from 0 to 1, perhaps with the diagonal.
    Shares { diagonal: bool },
    /// Their points are dots, about the diagonal.
    Dots,
}

/// `label` names the horizontal axis. It is empty if no line has a point.
pub(super) fn chart(title: &str, label: &str, lines: &[Line], style: Style) -> String {
    let lines = Vec::from_iter(lines.iter().filter(|line| !line.points.is_empty()));
    if lines.is_empty() {
        return String::new();
    }
    let values = |axis: usize| {
        lines.iter().flat_map(move |line| line.points.iter().map(move |point| point[axis]))
    };
    let [left, right, top, bottom] = FRAME;
    let axis = |axis: usize, ends| match style {
        Style::Epochs(_) if axis == 0 => Axis::over(values(0).chain([0.0, 4.0]), ends),
        Style::Epochs(_) => Axis::over(values(1), ends),
        Style::Shares { .. } => Axis::over([0.0, 1.0].into_iter(), ends),
        Style::Dots => Axis::over(values(0).chain(values(1)), ends),
    };
    let across = axis(0, [left, right]);
    let up = axis(1, [bottom, top]);

    let mut svg = String::new();
    for (y, label) in up.ticks() {
        svg += &format!(
            "<path class=grid d='M{left} {y:.1}H{right}'/><text x={} y={:.1} text-anchor=end>{label}</text>",
            left - 6.0,
            y + 4.0
        );
    }
    for (x, label) in across.ticks() {
        svg += &format!("<text x={x:.1} y={} text-anchor=middle>{label}</text>", bottom + 16.0);
    }
    svg += &format!(
        "<text x={} y={} text-anchor=middle>{}</text>",
        (left + right) / 2.0,
        bottom + 32.0,
        Text(label)
    );
    svg += &match style {
        Style::Epochs(best) => {
            format!("<path class=best d='M{:.1} {top}V{bottom}'/>", across.place(best as f64))
        }
        Style::Shares { diagonal: false } => String::new(),
        _ => format!("<path class=best d='M{left} {bottom}L{right} {top}'/>"),
    };
    let mut legend = String::new();
    for (number, Line { name, points }) in lines.iter().enumerate() {
        if style == Style::Dots {
            let dots = points
                .iter()
                .map(|&[x, y]| format!("M{:.0} {:.0}h0", across.place(x), up.place(y)));
            svg += &format!("<path class='dots c0' d='{}'/>", String::from_iter(dots));
            continue;
        }
        // The first point twice, so that a line of one is a dot.
        let points = points[..1]
            .iter()
            .chain(points)
            .map(|&[x, y]| format!("{:.1},{:.1} ", across.place(x), up.place(y)));
        svg += &format!(
            "<polyline class=c{} points='{}'/>",
            number % COLOURS,
            String::from_iter(points)
        );
        if lines.len() > 1 {
            legend += &format!("<span class=c{}>{}</span>", number % COLOURS, Text(name));
        }
    }
    let [width, height] = SIZE;
    let title = Text(title);
    format!(
        "<figure><figcaption><b>{title}</b>{legend}</figcaption><svg viewBox='0 0 {width} {height}' role=img aria-label='{title}'>{svg}</svg></figure>\n"
    )
}

/// From `first` to `last` steps, which are 1, 2 or 5 times a power of ten.
struct Axis {
    step: f64,
    first: f64,
    last: f64,
    ends: [f64; 2],
}

impl Axis {
    fn over(values: impl Iterator<Item = f64>, ends: [f64; 2]) -> Axis {
        let (least, most) = values
            .fold((f64::MAX, f64::MIN), |(least, most), value| (least.min(value), most.max(value)));
        let rough = (most - least).max(most.abs() * 1e-3).max(1e-4) / 5.0;
        let power = 10f64.powf(rough.log10().floor());
        let step = [1.0, 2.0, 5.0]
            .map(|factor| factor * power)
            .into_iter()
            .find(|&step| step >= rough)
            .unwrap_or(10.0 * power);
        let first = (least / step).floor();
        Axis { step, first, last: (most / step).ceil().max(first + 1.0), ends }
    }

    fn place(&self, value: f64) -> f64 {
        self.ends[0]
            + (self.ends[1] - self.ends[0]) * (value / self.step - self.first)
                / (self.last - self.first)
    }

    fn ticks(&self) -> impl Iterator<Item = (f64, String)> {
        let decimals = (-self.step.log10().floor()).max(0.0) as usize;
        (self.first as i64..=self.last as i64).map(|count| count as f64 * self.step).map(
            move |value| {
                (
                    self.place(value),
                    if value.abs() < 1e6 {
                        format!("{value:.decimals$}")
                    } else {
                        format!("{value:.1e}")
                    },
                )
            },
        )
    }
}

//! Draws cost against stop time as SVG. It has no background, and its colours show on white and
//! on dark pages.

mod scale;

use std::f64::consts::TAU;

use anyhow::Result;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use self::scale::Scale;

const SIZE: (u32, u32) = (800, 500);
/// The width of the labels on the left.
const LEFT: i32 = 84;
const INK: RGBColor = RGBColor(0x76, 0x7d, 0x87);

/// The colour and the marker of each series in turn.
const LOOKS: [(RGBColor, Marker); 5] = [
    (RGBColor(0x1f, 0x83, 0xe0), Marker(8, 0.0625, 5.4)),
    (RGBColor(0xd9, 0x8a, 0x00), Marker(4, 0.0, 5.6)),
    (RGBColor(0x00, 0xa0, 0x78), Marker(4, 0.125, 5.6)),
    (RGBColor(0xe0, 0x4f, 0x39), Marker(3, 0.0, 6.4)),
    (RGBColor(0xb0, 0x6c, 0xd0), Marker(3, 0.5, 6.4)),
];

/// A regular polygon: its corners, its rotation in turns, and its radius.
#[derive(Clone, Copy)]
struct Marker(u32, f64, f64);

impl Marker {
    fn corners(self) -> Vec<(i32, i32)> {
        let Self(count, turns, radius) = self;
        let corner = |index| {
            let (sin, cos) = ((turns + f64::from(index) / f64::from(count)) * TAU).sin_cos();
            (
                (radius * sin).round() as i32,
                (-radius * cos).round() as i32,
            )
        };
        (0..count).map(corner).collect()
    }
}

pub struct Series {
    pub name: &'static str,
    pub points: Vec<Point>,
    /// Whether a line joins the points.
    pub is_curve: bool,
}

pub struct Point {
    pub stop_us: f64,
    pub cost_pct: f64,
    pub label: Option<String>,
}

pub fn draw(title: &str, subtitle: &str, series: &[Series]) -> Result<String> {
    let font = |size: u32| ("sans-serif", size).into_font().color(&INK);
    let points = series.iter().flat_map(|series| &series.points);
    let stops = Scale::around(points.clone().map(|point| point.stop_us));
    let costs = Scale::around(points.map(|point| point.cost_pct).chain([0.0]));
    let zero = [stops.range().start, stops.range().end].map(|stop| (stop, 0.0));

    let mut svg = String::new();
    let root = SVGBackend::with_string(&mut svg, SIZE).into_drawing_area();
    root.draw_text(title, &font(22), (LEFT, 8))?;
    root.draw_text(subtitle, &font(16), (LEFT, 34))?;
    let mut chart = ChartBuilder::on(&root)
        .margin_top(86)
        .margin_right(20)
        .x_label_area_size(50)
        .y_label_area_size(LEFT - 8)
        .margin_left(8)
        .margin_bottom(6)
        .build_cartesian_2d(stops, costs)?;
    chart
        .configure_mesh()
        .x_desc("Time to stop at p99 (µs)")
        .y_desc("Cost over the plain kernel (%)")
        .x_labels(16)
        .y_labels(16)
        .label_style(font(17))
        .axis_style(INK)
        .bold_line_style(INK.mix(0.2))
        .light_line_style(TRANSPARENT)
        .draw()?;
    chart.draw_series(LineSeries::new(zero, INK))?;

    // The first series is drawn last, on top.
    for (place, (series, (colour, marker))) in series.iter().zip(LOOKS).enumerate().rev() {
        let mark = || Polygon::new(marker.corners(), colour.mix(0.8));
        let at = |point: &Point| (point.stop_us, point.cost_pct);
        if series.is_curve {
            let line = LineSeries::new(series.points.iter().map(at), colour.stroke_width(2));
            chart.draw_series(line)?;
        }
        for point in &series.points {
            let area = chart.plotting_area();
            area.draw(&(EmptyElement::at(at(point)) + mark()))?;
            if let Some(label) = point.label.clone() {
                // Neighbouring curves have their labels on opposite sides.
                let (offset, side) = [((-6, 14), HPos::Right), ((6, -12), HPos::Left)][place % 2];
                let style = font(16).color(&colour).pos(Pos::new(side, VPos::Center));
                area.draw(&(EmptyElement::at(at(point)) + Text::new(label, offset, style)))?;
            }
        }
        let name = font(17).pos(Pos::new(HPos::Left, VPos::Center));
        let key = EmptyElement::at((LEFT + 6 + 136 * place as i32, 68));
        root.draw(&(key + mark() + Text::new(series.name, (12, 0), name)))?;
    }
    root.present()?;
    drop((chart, root));
    Ok(svg)
}

//! Lines and text as SVG or PNG. The font is built in, so that no system font is needed.

use std::io;

use ab_glyph::{Font, FontRef, OutlineCurve};
use tiny_skia::{FillRule, LineCap, LineJoin, Paint, PathBuilder, Pixmap, Stroke, Transform};

pub type Color = [u8; 3];

const FONT_SIZE: f32 = 12.0;
const MAX_LABEL: usize = 60;
/// Pixels of a PNG to each unit of the picture.
const PNG_SCALE: f32 = 2.0;

#[derive(Clone, Copy)]
pub enum Anchor {
    Start,
    Middle,
    End,
}

enum Shape {
    Line { points: Vec<(f32, f32)>, width: f32 },
    Text { x: f32, y: f32, anchor: Anchor, text: String },
}

pub struct Picture {
    width: f32,
    height: f32,
    shapes: Vec<(Shape, Color)>,
    font: Option<FontRef<'static>>,
}

impl Picture {
    pub fn new(width: f32, height: f32) -> Self {
        let font = FontRef::try_from_slice(dejavu::sans::regular()).ok();
        Self { width, height, shapes: Vec::new(), font }
    }

    pub fn line(&mut self, mut points: Vec<(f32, f32)>, color: Color, mut width: f32) {
        // A lone point becomes a dot.
        if let [(x, y)] = points[..] {
            points.push((x + 0.1, y));
            width *= 2.0;
        }
        self.shapes.push((Shape::Line { points, width }, color));
    }

    /// Adds text on the baseline `y`, and gives its width.
    pub fn text(&mut self, x: f32, y: f32, anchor: Anchor, color: Color, text: &str) -> f32 {
        // XML has no way at all to write most control characters, or these two.
        let is_unfit = |c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}');
        let fit = text.chars().map(|c| if is_unfit(c) { '\u{fffd}' } else { c });
        let ellipsis = text.chars().nth(MAX_LABEL).map(|_| '…');
        let text: String = fit.take(MAX_LABEL).chain(ellipsis).collect();
        let width = self.font.as_ref().map_or(0.0, |font| width_of(font, &text));
        self.shapes.push((Shape::Text { x, y, anchor, text }, color));
        width
    }

    pub fn to_svg(&self) -> String {
        let Self { width, height, .. } = self;
        let mut svg = format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" \
             viewBox=\"0 0 {width} {height}\" font-family=\"DejaVu Sans, Verdana, sans-serif\" \
             font-size=\"{FONT_SIZE}\" stroke-linejoin=\"round\" stroke-linecap=\"round\">\n\
             <rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n"
        );
        for (shape, [red, green, blue]) in &self.shapes {
            let color = format!("#{red:02x}{green:02x}{blue:02x}");
            svg += &match shape {
                Shape::Line { points, width } => {
                    let points: Vec<_> =
                        points.iter().map(|(x, y)| format!("{x:.1},{y:.1}")).collect();
                    let style =
                        format!("fill=\"none\" stroke=\"{color}\" stroke-width=\"{width}\"");
                    format!("<polyline {style} points=\"{}\"/>\n", points.join(" "))
                }
                Shape::Text { x, y, anchor, text } => {
                    let anchor = ["start", "middle", "end"][*anchor as usize];
                    let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
                    let style = format!("fill=\"{color}\" text-anchor=\"{anchor}\"");
                    format!("<text x=\"{x:.1}\" y=\"{y:.1}\" {style}>{text}</text>\n")
                }
            };
        }
        svg + "</svg>\n"
    }

    pub fn to_png(&self) -> io::Result<Vec<u8>> {
        let pixmap = Pixmap::new((self.width * PNG_SCALE) as u32, (self.height * PNG_SCALE) as u32);
        let (Some(mut pixmap), Some(font)) = (pixmap, &self.font) else {
            return Err(io::Error::other("the picture cannot be drawn as PNG; use .svg"));
        };
        pixmap.fill(tiny_skia::Color::WHITE);
        let scale = Transform::from_scale(PNG_SCALE, PNG_SCALE);
        for (shape, [red, green, blue]) in &self.shapes {
            let mut paint = Paint::default();
            paint.set_color_rgba8(*red, *green, *blue, 255);
            match shape {
                Shape::Line { points, width } => {
                    let (line_cap, line_join) = (LineCap::Round, LineJoin::Round);
                    let stroke = Stroke { width: *width, line_cap, line_join, ..Stroke::default() };
                    if let Some(path) = polyline(points) {
                        pixmap.stroke_path(&path, &paint, &stroke, scale, None);
                    }
                }
                Shape::Text { x, y, anchor, text } => {
                    let left = x - width_of(font, text) * f32::from(*anchor as u8) / 2.0;
                    let place = scale.pre_translate(left, *y).pre_scale(unit(font), -unit(font));
                    if let Some(path) = outline(font, text) {
                        pixmap.fill_path(&path, &paint, FillRule::Winding, place, None);
                    }
                }
            }
        }
        pixmap.encode_png().map_err(io::Error::other)
    }
}

/// The size in the picture of one unit of the font.
fn unit(font: &FontRef) -> f32 {
    FONT_SIZE / font.units_per_em().unwrap_or(2048.0)
}

fn width_of(font: &FontRef, text: &str) -> f32 {
    text.chars().map(|c| font.h_advance_unscaled(font.glyph_id(c))).sum::<f32>() * unit(font)
}

fn polyline(points: &[(f32, f32)]) -> Option<tiny_skia::Path> {
    let ((x, y), rest) = points.split_first()?;
    let mut path = PathBuilder::new();
    path.move_to(*x, *y);
    for (x, y) in rest {
        path.line_to(*x, *y);
    }
    path.finish()
}

/// The shapes of the letters, in the units of the font.
fn outline(font: &FontRef, text: &str) -> Option<tiny_skia::Path> {
    let (mut path, mut pen) = (PathBuilder::new(), 0.0);
    for glyph in text.chars().map(|c| font.glyph_id(c)) {
        let mut last = None;
        for curve in font.outline(glyph).map_or(Vec::new(), |outline| outline.curves) {
            let (OutlineCurve::Line(from, to)
            | OutlineCurve::Quad(from, _, to)
            | OutlineCurve::Cubic(from, _, _, to)) = curve;
            if last.replace(to) != Some(from) {
                path.move_to(pen + from.x, from.y);
            }
            match curve {
                OutlineCurve::Line(..) => path.line_to(pen + to.x, to.y),
                OutlineCurve::Quad(_, a, _) => path.quad_to(pen + a.x, a.y, pen + to.x, to.y),
                OutlineCurve::Cubic(_, a, b, _) => {
                    path.cubic_to(pen + a.x, a.y, pen + b.x, b.y, pen + to.x, to.y);
                }
            }
        }
        pen += font.h_advance_unscaled(glyph);
    }
    path.finish()
}

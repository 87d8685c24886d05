//! `brand.color`, and the colours that a mail needs beside it to stay readable.

use serde::Deserialize;

use crate::Palette;

type Rgb = [u8; 3];

const BLACK: Rgb = [0; 3];
const WHITE: Rgb = [0xff; 3];
/// Of the backgrounds on which the built-in mail has links, those with the least contrast.
const LIGHT_PAGE: Rgb = [0xf4, 0xf5, 0xf8];
const DARK_CARD: Rgb = [0x1a, 0x1d, 0x24];
/// What WCAG 2 asks of text, at level AA.
const READABLE: f64 = 4.5;

#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct BrandColor(pub Palette);

impl TryFrom<String> for BrandColor {
    type Error = &'static str;

    fn try_from(typed: String) -> Result<Self, Self::Error> {
        let parsed = csscolorparser::parse(typed.trim().trim_end_matches(';'));
        let parsed =
            parsed.map_err(|_| "expected a colour, such as \"#0a7d5a\", \"rgb(10, 125, 90)\" or \"teal\"")?;
        let [red, green, blue, u8::MAX] = parsed.to_rgba8() else {
            return Err("expected a colour that is not transparent");
        };
        let color = [red, green, blue];
        Ok(Self(Palette {
            color: hex(color),
            // Where white is not readable, black is.
            text_on_color: hex(if contrast(color, WHITE) >= READABLE { WHITE } else { BLACK }),
            color_on_light: hex(readable_on(LIGHT_PAGE, color, BLACK)),
            color_on_dark: hex(readable_on(DARK_CARD, color, WHITE)),
        }))
    }
}

/// `color`, with as little of `added` as it takes.
fn readable_on(background: Rgb, color: Rgb, added: Rgb) -> Rgb {
    let mixed = |percent: u16| {
        [0, 1, 2]
            .map(|at| ((u16::from(color[at]) * (100 - percent) + u16::from(added[at]) * percent) / 100) as u8)
    };
    (0..100).map(mixed).find(|mix| contrast(*mix, background) >= READABLE).unwrap_or(added)
}

fn contrast(one: Rgb, other: Rgb) -> f64 {
    let ratio = (luminance(one) + 0.05) / (luminance(other) + 0.05);
    ratio.max(ratio.recip())
}

fn luminance(color: Rgb) -> f64 {
    let [red, green, blue] = color.map(|channel| match f64::from(channel) / 255.0 {
        dark @ ..=0.04045 => dark / 12.92,
        light => ((light + 0.055) / 1.055).powf(2.4),
    });
    0.2126 * red + 0.7152 * green + 0.0722 * blue
}

fn hex([red, green, blue]: Rgb) -> String {
    format!("#{red:02x}{green:02x}{blue:02x}")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn palette(typed: &str) -> Result<Palette, &'static str> {
        BrandColor::try_from(typed.to_owned()).map(|color| color.0)
    }

    #[test]
    fn a_colour_is_read_as_people_type_it() {
        for typed in
            ["#008080", " 008080\n", "Teal", "rgb(0, 128, 128)", "rgb(0 128 128);", "hsl(180 100% 25.1%)"]
        {
            assert_eq!(palette(typed).unwrap().color, "#008080", "{typed:?}");
        }
        assert_eq!(palette("#F0A").unwrap().color, "#ff00aa");
        for typed in ["#12345", "tael", "#ééé", "red;background:url(//a.example)", "transparent", "#00808080"]
        {
            assert!(palette(typed).is_err(), "{typed:?}");
        }
    }

    #[test]
    fn text_is_readable_whatever_the_colour() {
        assert!((contrast([0x76; 3], WHITE) - 4.54).abs() < 0.01);
        let rgb = |hex: &str| [1, 3, 5].map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap());
        for short in (0..=0xfff).step_by(7) {
            let palette = palette(&format!("#{short:03x}")).unwrap();
            assert!(contrast(rgb(&palette.text_on_color), rgb(&palette.color)) >= 4.5, "{palette:?}");
            assert!(contrast(rgb(&palette.color_on_light), LIGHT_PAGE) >= 4.5, "{palette:?}");
            assert!(contrast(rgb(&palette.color_on_dark), DARK_CARD) >= 4.5, "{palette:?}");
        }
    }
}

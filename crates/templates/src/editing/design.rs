//! A version's colour, logo and frame.

use onceword_contracts::BrandColor;
use toml_edit::{table, value};

use crate::brand::LogoUrl;
use crate::built_in::built_in_sources;
use crate::manifest::{self, Manifest};
use crate::{Fault, NEWEST_BUILT_IN, TemplateSource, catalogue};

/// The file around the text of every kind of mail.
pub const FRAME: &str = "layout.html";

/// How the older built-in versions, and so their copies, spell the colours that the brand's replace.
const FIXED_COLORS: [(&str, &str); 5] = [
    ("background:#4a54e1", "background:{{ brand.color }}"),
    ("color:#fff;text-decoration", "color:{{ brand.text_on_color }};text-decoration"),
    ("a.button{color:#fff", "a.button{color:{{ brand.text_on_color }}"),
    ("color:#3f48cc", "color:{{ brand.color_on_light }}"),
    ("color:#a5b0ff", "color:{{ brand.color_on_dark }}"),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BrandKey {
    Color,
    Logo,
}

impl BrandKey {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Color => "color",
            Self::Logo => "logo_url",
        }
    }

    /// What was typed, as a manifest keeps it. Empty leaves the value to the settings.
    pub fn read(self, typed: &str) -> Result<String, &'static str> {
        Ok(match self {
            _ if typed.trim().is_empty() => String::new(),
            Self::Color => BrandColor::try_from(typed.to_owned())?.0.color,
            Self::Logo => LogoUrl::try_from(typed.to_owned())?.0.into(),
        })
    }
}

impl TemplateSource {
    /// Empty if the version has none of its own.
    pub fn brand(&self, key: BrandKey) -> String {
        let manifest = self.toml(manifest::FILE).unwrap_or_default();
        let written = manifest.get("brand").and_then(|brand| brand.get(key.as_str())?.as_str());
        written.unwrap_or_default().to_owned()
    }

    /// `text` is what [`BrandKey::read`] gave.
    pub fn set_brand(&mut self, key: BrandKey, text: &str) -> Result<(), Fault> {
        self.change_toml(manifest::FILE, |manifest| {
            let brand = manifest.entry("brand").or_insert_with(table).as_table_like_mut()?;
            _ = if text.is_empty() {
                brand.remove(key.as_str())
            } else {
                brand.insert(key.as_str(), value(text))
            };
            if brand.is_empty() {
                manifest.remove("brand");
            }
            Some(())
        })?;
        if key == BrandKey::Color && !text.is_empty() {
            for (_, html) in self.files.iter_mut().filter(|(path, _)| path.ends_with(".html")) {
                // White text is the button's only where the button has the built-in colour.
                let has_button = html.contains(FIXED_COLORS[0].0);
                for (fixed, branded) in
                    FIXED_COLORS.iter().filter(|(it, _)| has_button || !it.contains("#fff"))
                {
                    *html = html.replace(fixed, branded);
                }
            }
        }
        Ok(())
    }

    /// Whether one [`FRAME`] can be around this mail and the built-in ones alike.
    pub fn takes_frame(&self) -> bool {
        let body = self.files.get("body.html").map_or("", String::as_str);
        self.files.contains_key(FRAME) && body.contains(FRAME) && body.contains("block content")
    }

    /// Whether it comes from an older built-in version than the newest.
    pub fn is_of_older_form(&self) -> bool {
        let is_newest = |it: Manifest| it.languages.is_some_and(|name| name.get_ref() == NEWEST_BUILT_IN);
        self.newest_built_in().is_some() && Manifest::read(&self.files).is_ok_and(|it| !is_newest(it))
    }

    /// Takes the newest built-in design, and keeps its own catalogues, brand, variables and choice of languages.
    pub fn move_to_newest_form(&mut self) -> Result<(), Fault> {
        let Some(newest) = self.newest_built_in() else { return Ok(()) };
        let mut moved = newest.renamed(&self.version)?;
        let old: toml_edit::DocumentMut = self.files[manifest::FILE].parse().unwrap_or_default();
        moved.change_toml(manifest::FILE, |manifest| {
            for key in ["only", "brand"] {
                manifest.extend(old.get(key).map(|item| (key, item.clone())));
            }
            let variables = manifest.entry("variables").or_insert_with(table).as_table_like_mut()?;
            for (name, need) in
                old.get("variables").and_then(|it| it.as_table_like()).iter().flat_map(|it| it.iter())
            {
                variables.insert(name, need.clone());
            }
            Some(())
        })?;
        let catalogues = self.files.iter().filter(|(path, _)| catalogue::tag_of(path).is_some());
        moved.files.extend(catalogues.map(|(path, text)| (path.clone(), text.clone())));
        *self = moved;
        Ok(())
    }

    /// Whether both would give the same mail for the same sentences and brand.
    pub fn has_design_of(&self, other: &Self) -> bool {
        let manifest = |source: &Self| {
            let mut manifest = source.toml(manifest::FILE)?;
            manifest.retain(|key, _| !["version", "only", "brand"].contains(&key));
            Some(manifest)
        };
        let is_design = |(path, _): &(&String, &String)| !path.ends_with(".toml");
        self.files.iter().filter(is_design).eq(other.files.iter().filter(is_design))
            && manifest(self) == manifest(other)
    }

    pub(crate) fn has_built_in_design(&self) -> bool {
        self.has_catalogues() && built_in_sources().iter().any(|it| self.has_design_of(it))
    }

    fn newest_built_in(&self) -> Option<&'static Self> {
        built_in_sources().iter().rfind(|source| source.kind == self.kind)
    }
}

//! `[brand]` in a manifest: a version's own colour and logo, which take the place of the settings'.

use onceword_contracts::{Brand, BrandColor};
use serde::Deserialize;
use url::{Host, Url};

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct OwnBrand {
    pub color: Option<BrandColor>,
    pub logo_url: Option<LogoUrl>,
}

impl OwnBrand {
    pub fn apply_to(&self, brand: &mut Brand) {
        if let Some(color) = &self.color {
            brand.palette = Some(color.0.clone());
        }
        if let Some(logo) = &self.logo_url {
            brand.logo_url = Some(logo.0.to_string());
        }
    }
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct LogoUrl(pub Url);

impl TryFrom<String> for LogoUrl {
    type Error = &'static str;

    fn try_from(typed: String) -> Result<Self, Self::Error> {
        let is_loopback = |url: &Url| matches!(url.host(), Some(Host::Ipv4(ip)) if ip.is_loopback());
        let url = Url::parse(typed.trim()).ok().filter(|url| {
            let is_served = url.scheme() == "https" || url.scheme() == "http" && is_loopback(url);
            is_served && url.username().is_empty() && url.password().is_none()
        });
        let url =
            url.ok_or("expected the picture's address on the web, such as https://example.com/logo.png")?;
        if url.path().to_ascii_lowercase().ends_with(".svg") {
            return Err("expected a PNG, JPEG or GIF, because many mail clients show no SVG");
        }
        Ok(Self(url))
    }
}

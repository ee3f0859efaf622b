//! The settings whose text has to be of a certain form.

use std::path::PathBuf;

use anyhow::ensure;
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use hyper::Uri;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// For all the patterns of a list. Matching takes time by their length, and a project can set them.
const MOST_PATTERN_BYTES: usize = 16 << 10;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct ReportDirectory(pub PathBuf);

impl TryFrom<String> for ReportDirectory {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        if text.trim().is_empty() { Err("expected a folder") } else { Ok(Self(text.trim().into())) }
    }
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Upstream(pub String);

impl TryFrom<String> for Upstream {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        check_base_url(&text).map(|()| Self(text))
    }
}

/// Whatever is added to a URL that passes can be no part of its host.
pub fn check_base_url(text: &str) -> Result<(), &'static str> {
    let url = text.parse::<Uri>().ok().filter(|url| matches!(url.scheme_str(), Some("http" | "https")));
    let authority = url.as_ref().and_then(Uri::authority).filter(|authority| !authority.host().is_empty());
    let authority = authority.ok_or("expected a URL that starts with http:// or https://")?;
    let after_host = authority.as_str().strip_prefix(authority.host()).filter(|_| !authority.as_str().contains('@'));
    match after_host.ok_or("expected a URL without a user or password")? {
        // A port that is no number would quietly become the default one.
        port if !port.is_empty() && authority.port().is_none() => Err("expected a port between 0 and 65535"),
        _ if text.contains('#') => Err("expected a URL without a #"),
        _ => Ok(()),
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Vec<String>", into = "Vec<String>")]
pub struct Globs {
    patterns: Vec<String>,
    pub set: GlobSet,
}

impl TryFrom<Vec<String>> for Globs {
    type Error = anyhow::Error;

    fn try_from(patterns: Vec<String>) -> Result<Self, Self::Error> {
        let bytes: usize = patterns.iter().map(String::len).sum();
        ensure!(bytes <= MOST_PATTERN_BYTES, "expected patterns of at most {MOST_PATTERN_BYTES} bytes in all");
        let mut set = GlobSetBuilder::new();
        for pattern in &patterns {
            // `*` may cross `/`: a pattern that protects too much does less harm than one that protects too little.
            let forward = pattern.replace('\\', "/");
            set.add(GlobBuilder::new(forward.trim_start_matches("./")).build()?);
        }
        Ok(Self { set: set.build()?, patterns })
    }
}

impl From<Globs> for Vec<String> {
    fn from(globs: Globs) -> Self {
        globs.patterns
    }
}

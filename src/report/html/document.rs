//! What a page is made of. The templates escape every string here, and nothing is marked safe but other templates.

use std::sync::LazyLock;

use askama::Template;
use askama::filters::HtmlSafe;
use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha256};

use super::chart::Chart;
use super::figure::Meter;
use super::{Card, Figure, Tile};
use crate::model::printable;

const STYLE: &str = include_str!("../../../templates/style.css");
const SCRIPT: &str = include_str!("../../../templates/live.js");

/// The content security policy: our one style sheet and our one script, which may ask only for our own pages.
pub static POLICY: LazyLock<String> = LazyLock::new(|| {
    let [style, script] = [STYLE, SCRIPT].map(|text| BASE64_STANDARD.encode(Sha256::digest(text)));
    format!(
        "default-src 'none'; style-src 'sha256-{style}'; script-src 'sha256-{script}'; img-src data:; \
         connect-src 'self'; form-action 'self'; base-uri 'none'"
    )
});

#[derive(Default, Template)]
#[template(path = "document.html")]
pub struct Document {
    pub(super) heading: String,
    /// Short facts below the heading.
    pub(super) about: Vec<String>,
    pub(super) sections: Vec<Section>,
    /// The overview's URL. Only the dashboard has one, and its pages follow the ledger.
    pub(super) home: Option<String>,
    /// It has a link back to the overview.
    pub(super) is_inner: bool,
    pub(super) filters: Option<Filters>,
    /// It has no figures, and so needs no key to them.
    pub(super) is_message: bool,
}

pub struct Filters {
    pub key: String,
    pub choices: Vec<Choice>,
}

pub struct Choice {
    pub name: &'static str,
    pub label: &'static str,
    /// Each value with its label.
    pub options: Vec<(String, String)>,
    pub chosen: String,
}

#[derive(Template)]
#[template(path = "section.html")]
pub struct Section {
    id: String,
    /// Without one, the blocks stand on the page itself and not on a panel.
    heading: Option<String>,
    pub(super) blocks: Vec<Block>,
}

pub enum Block {
    Tiles(Vec<Tile>),
    Chart(Box<Chart>),
    Table(Table),
    Cards(Vec<Card>),
    Text(String),
    /// What qualifies the rest.
    Aside(String),
    /// A line for the reader to type.
    Command(&'static str),
    /// A row of cells, such as links.
    Row(Vec<Cell>),
    /// Sections that are closed until they are asked for.
    Folded {
        summary: String,
        is_open: bool,
        sections: Vec<Section>,
    },
}

#[derive(Template)]
#[template(path = "table.html")]
pub struct Table {
    /// Each heading, and whether its column holds numbers.
    columns: Vec<(String, bool)>,
    rows: Vec<Vec<Cell>>,
}

#[derive(Clone)]
pub enum Cell {
    Text(String),
    Link { text: String, href: String },
    Figure(Figure),
    Meter(Meter),
}

impl HtmlSafe for Section {}
impl HtmlSafe for Table {}

impl Document {
    pub fn new(heading: String, about: Vec<String>, sections: Vec<Section>) -> Self {
        Self { heading, about, sections, ..Self::default() }
    }

    pub(super) fn message(heading: &str, blocks: Vec<Block>) -> Self {
        Self { is_message: true, ..Self::new(heading.into(), vec![], vec![Section::bare("message", blocks)]) }
    }

    /// Characters that would reorder the text around them are made visible, as in the terminal.
    pub fn html(&self) -> askama::Result<String> {
        Ok(self.render()?.split('\n').flat_map(|line| [printable_with_tabs(line), "\n".into()]).collect())
    }
}

impl Section {
    pub fn new(id: impl Into<String>, heading: impl Into<String>, blocks: Vec<Block>) -> Self {
        Self { id: id.into(), heading: Some(heading.into()), blocks }
    }

    pub fn bare(id: impl Into<String>, blocks: Vec<Block>) -> Self {
        Self { id: id.into(), heading: None, blocks }
    }
}

impl Table {
    /// `alignment` has a character for each column: `<` for text, `>` for numbers.
    pub fn new(alignment: &str, headings: &[&str], rows: impl IntoIterator<Item = Vec<Cell>>) -> Self {
        let columns = headings.iter().zip(alignment.chars()).map(|(&heading, side)| (heading.to_owned(), side == '>'));
        Self { columns: columns.collect(), rows: rows.into_iter().collect() }
    }
}

impl From<Figure> for Cell {
    fn from(figure: Figure) -> Self {
        Self::Figure(figure)
    }
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

/// A diff needs its tabs.
fn printable_with_tabs(line: &str) -> String {
    Vec::from_iter(line.split('\t').map(printable)).join("\t")
}

//! Lays out text for a terminal or a chat. Whatever is put on a page stays text: it cannot carry escape sequences.

use std::fmt::Display;

use anstyle::Style;
use comfy_table::{CellAlignment, Table, presets};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::model::printable;

const WIDTH: usize = 100;
/// What OpenCode leaves for an answer in a terminal of 80 columns, or in a wider one beside its sidebar.
const CHAT_WIDTH: usize = 72;

#[derive(Clone, Debug, Default)]
pub struct Page {
    blocks: Vec<(Style, Block)>,
}

#[derive(Clone, Debug, PartialEq)]
enum Block {
    Paragraph {
        indent: usize,
        text: String,
    },
    /// An entry of a list.
    Item(String),
    /// A table's row, or a gap.
    Line(String),
}

impl Page {
    /// Starts a section.
    pub fn heading(&mut self, text: impl Display) {
        self.gap();
        self.styled(Style::new().bold(), 0, text);
    }

    pub fn text(&mut self, indent: usize, text: impl Display) {
        self.styled(Style::new(), indent, text);
    }

    /// For what qualifies the rest.
    pub fn aside(&mut self, indent: usize, text: impl Display) {
        self.styled(Style::new().dimmed(), indent, text);
    }

    /// One entry of a list of lesser things.
    pub fn item(&mut self, text: impl Display) {
        self.blocks.push((Style::new().dimmed(), Block::Item(printable(&text.to_string()))));
    }

    /// A paragraph, wrapped at spaces only, so that paths and ids can be copied.
    pub fn styled(&mut self, style: Style, indent: usize, text: impl Display) {
        self.blocks.push((style, Block::Paragraph { indent, text: printable(&text.to_string()) }));
    }

    /// `columns` has a character for each: `<` to align it left, `>` right. An empty `header` is left out.
    pub fn table(&mut self, columns: &str, header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) {
        let mut table = Table::new();
        table.load_style(presets::NOTHING).force_no_tty();
        if !header.is_empty() {
            table.add_row(header.to_vec());
        }
        table.add_rows(rows.into_iter().map(|row| row.iter().map(|cell| printable(cell)).collect::<Vec<_>>()));
        for (column, alignment) in table.column_iter_mut().zip(columns.chars()) {
            column.set_padding((2, 0));
            column.set_cell_alignment(if alignment == '>' { CellAlignment::Right } else { CellAlignment::Left });
        }
        self.blocks.extend(table.lines().enumerate().map(|(number, line)| {
            let style = if number == 0 && !header.is_empty() { Style::new().dimmed() } else { Style::new() };
            (style, Block::Line(line.trim_end().to_owned()))
        }));
    }

    pub fn gap(&mut self) {
        let gap = Block::Line(String::new());
        if self.blocks.last().is_some_and(|(_, last)| *last != gap) {
            self.blocks.push((Style::new(), gap));
        }
    }

    /// With colour, for a stream that strips it where it is not wanted.
    pub fn ansi(&self) -> String {
        self.lines(WIDTH).map(|(style, line)| format!("{style}{line}{style:#}\n")).collect()
    }

    /// As a Markdown code block, in which columns line up and nothing is taken for markup.
    pub fn fenced(&self) -> String {
        let text: String = self.lines(CHAT_WIDTH).map(|(_, line)| narrowed(&line) + "\n").collect();
        let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or_default();
        let fence = "`".repeat(3.max(longest_run + 1));
        format!("{fence}\n{text}{fence}")
    }

    fn lines(&self, width: usize) -> impl Iterator<Item = (Style, String)> {
        self.blocks.iter().flat_map(move |(style, block)| block.lines(width).into_iter().map(|line| (*style, line)))
    }
}

impl Block {
    fn lines(&self, width: usize) -> Vec<String> {
        let wrap = |text: &str, [first, rest]: [&str; 2]| {
            let options = textwrap::Options::new(width).initial_indent(first).subsequent_indent(rest);
            let options = options.break_words(false).word_splitter(textwrap::WordSplitter::NoHyphenation);
            textwrap::wrap(text, options).into_iter().map(Into::into).collect()
        };
        match self {
            Self::Line(line) => vec![line.clone()],
            Self::Item(text) => wrap(text, ["  - ", "    "]),
            Self::Paragraph { indent, text } => wrap(text, [" ".repeat(*indent).as_str(); 2]),
        }
    }
}

/// A table's row for a chat: without its bar, and with its last cell wrapped where there is room for that.
fn narrowed(line: &str) -> String {
    const NARROWEST_CELL: usize = 16;
    let line = line.trim_end_matches(['█', ' ']);
    let (cells, last) = line.split_at(line.rfind("  ").map_or(0, |gap| gap + 2));
    let margin = textwrap::core::display_width(cells);
    let Some(room) = CHAT_WIDTH.checked_sub(margin).filter(|room| *room >= NARROWEST_CELL) else { return line.into() };
    let options = textwrap::Options::new(room).break_words(false).word_splitter(textwrap::WordSplitter::NoHyphenation);
    cells.to_owned() + &textwrap::wrap(last, options).join(&format!("\n{:margin$}", ""))
}

/// At most `most` characters, ending in an ellipsis if there were more.
pub(crate) fn shortened(text: &str, most: usize) -> String {
    if text.chars().nth(most).is_some() { text.chars().take(most - 1).chain(['…']).collect() } else { text.into() }
}

pub(crate) fn local_time(moment: Timestamp, zone: &TimeZone) -> String {
    moment.to_zoned_datetime(zone.clone()).strftime("%Y-%m-%d %H:%M").to_string()
}

pub(crate) fn percentage(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

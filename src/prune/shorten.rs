//! Leaves text out, at line ends where it can, and never inside a character.

use std::sync::LazyLock;

use foldhash::HashSet;
use regex::Regex;

use crate::wire::request::Size;

/// Lines from the middle that report a failure may take this share of the room.
const ERROR_SHARE: usize = 4;
const LONGEST_ERROR_LINE: usize = 500;

/// The start and the end of `text`, and the error lines between them, in about `room` characters all told.
pub fn middle_out(text: &str, room: usize, head_ratio: f64, saved_in: &str) -> String {
    let notice = |left_out: &str| {
        format!(
            "[spanknsave: {} characters ({} lines) were left out here to save space. The whole text is saved in {saved_in} ]",
            Size::of_text(left_out.as_bytes()).chars,
            left_out.lines().count(),
        )
    };
    let (errors_open, errors_close) = ("[Lines among those that look like errors:]", "[End of those lines]");
    let room = room.saturating_sub(notice(text).len() + errors_open.len() + errors_close.len() + 4);
    let split = |room: usize| {
        let head_room = (room as f64 * head_ratio) as usize;
        let head = head_of(text, head_room);
        let tail = tail_of(&text[head.len()..], room - head_room);
        (head, &text[head.len()..text.len() - tail.len()], tail)
    };
    let errors = error_lines(split(room - room / ERROR_SHARE).1, room / ERROR_SHARE);
    let (head, middle, tail) = split(room - errors.iter().map(|line| line.len() + 1).sum::<usize>());
    let errors: Vec<&str> = errors.into_iter().filter(|line| middle.contains(line)).collect();
    let errors = if errors.is_empty() {
        String::new()
    } else {
        format!("{errors_open}\n{}\n{errors_close}\n", errors.join("\n"))
    };
    let line_end = if head.is_empty() || head.ends_with('\n') { "" } else { "\n" };
    format!("{head}{line_end}{}\n{errors}{tail}", notice(middle))
}

/// The opening lines of a text, with nothing added.
pub fn opening(text: &str, room: usize) -> String {
    let head = head_of(text.trim_start(), room).trim_end();
    if head.is_empty() { text } else { head }.to_owned()
}

/// On one line, and marked if it is cut.
pub fn clip(text: &str, room: usize) -> String {
    let text = text.trim();
    let start = &text[..text.floor_char_boundary(room)];
    let words = start.split_whitespace().collect::<Vec<_>>().join(" ");
    if start.len() < text.len() { words + "…" } else { words }
}

/// A line end is taken unless that would give up more than half of the room.
fn head_of(text: &str, room: usize) -> &str {
    let head = &text[..bytes_within(text.chars(), room)];
    let line_end = head.rfind('\n').map(|at| at + 1).filter(|&end| end * 2 >= head.len() && head.len() < text.len());
    &head[..line_end.unwrap_or(head.len())]
}

fn tail_of(text: &str, room: usize) -> &str {
    let tail = &text[text.len() - bytes_within(text.chars().rev(), room)..];
    &tail[tail.find('\n').map(|at| at + 1).filter(|&start| start * 2 <= tail.len()).unwrap_or(0)..]
}

fn bytes_within(chars: impl Iterator<Item = char>, room: usize) -> usize {
    let mut units = 0;
    let fitting = chars.take_while(|char| {
        units += char.len_utf16();
        units <= room
    });
    fitting.map(char::len_utf8).sum()
}

fn error_lines(text: &str, room: usize) -> Vec<&str> {
    static PATTERNS: LazyLock<Option<(Regex, Regex)>> = LazyLock::new(|| {
        let failure = r"(?i-u:\b(errors?|fail(s|ed|ure|ures|ing)?|fatal|panic(ked)?|traceback|not ok)\b)|(Error|Exception)(?-u:\b)|[✗✖✕]";
        let success = r"(?-u:\b(ok|PASS(ED)?)\s*$|^\s*(ok|PASS(ED)?)\b)|[✓✔]";
        Regex::new(failure).ok().zip(Regex::new(success).ok())
    });
    let Some((failure, success)) = PATTERNS.as_ref() else { return Vec::new() };
    let (mut seen, mut used) = (HashSet::default(), 0);
    let errors = text.lines().filter(|line| failure.is_match(line) && !success.is_match(line) && seen.insert(*line));
    let fitting = errors.map(|line| &line[..line.floor_char_boundary(LONGEST_ERROR_LINE)]).take_while(|line| {
        used += line.len() + 1;
        used <= room
    });
    fitting.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_in_the_middle_and_the_closing_count_survive() {
        let passes =
            |range: std::ops::Range<u32>| range.map(|n| format!("test handles error {n} ... ok\n")).collect::<String>();
        let text =
            format!("{}error[E0308]: mismatched types\n{}1 failed, 5000 passed", passes(0..2500), passes(2500..5000));

        let cut = middle_out(&text, 4000, 0.7, "/archive/a.txt");

        assert!(
            cut.len() <= 4000
                && cut.contains("\nerror[E0308]: mismatched types\n")
                && cut.ends_with("1 failed, 5000 passed")
        );
        assert!(cut.lines().all(|line| line.starts_with('[') || text.lines().any(|original| original == line)));
    }

    #[test]
    fn any_room_gives_whole_characters_within_it() {
        let text = "日本語😀é".repeat(200);
        for room in 220..420 {
            let cut = middle_out(&text, room, 0.7, "/a");

            assert!(cut.encode_utf16().count() <= room, "{room}");
        }
    }
}

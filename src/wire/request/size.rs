//! How large a piece of a prompt is, before it is turned into tokens.

use std::iter::Sum;
use std::ops::Add;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Size {
    /// UTF-16 units, in which the budgets of the settings are measured.
    pub chars: u64,
    /// UTF-8 bytes. Tokens follow these more closely across scripts, so calibrated estimates use them.
    pub bytes: u64,
}

impl Size {
    /// The role and delimiters that a provider wraps around each part: a few tokens.
    pub const FRAMING: u64 = 24;

    /// Providers scale an image down to about 1,600 tokens, however large its file.
    const IMAGE: Self = Self::plain(6_000);

    pub const fn plain(bytes: u64) -> Self {
        Self { chars: bytes, bytes }
    }

    /// Base64 would count a hundred times too much as text, so the block's two ends are searched for what it holds.
    pub fn of_opaque(block: &[u8]) -> Self {
        let ends = [&block[..block.len().min(200)], &block[block.len().saturating_sub(200)..]];
        let mentions = |word: &str| ends.iter().any(|end| memchr::memmem::find(end, word.as_bytes()).is_some());
        if ["\"image", "_image\""].into_iter().any(mentions) {
            Self::IMAGE
        } else if ["base64", "\"bytes\"", "\"inlineData\"", "\"input_audio\""].into_iter().any(mentions) {
            // A page of a PDF is some 50 KB of base64, and costs about as much as an image.
            Self::plain(block.len() as u64 / 8).larger(Self::IMAGE)
        } else {
            Self::of_json(block)
        }
    }

    /// Signed or encrypted reasoning is billed as the text that it hides, not as its base64.
    pub fn of_sealed(sealed: &[u8]) -> Self {
        const ENVELOPE: u64 = 300;
        Self::plain((sealed.len() as u64 * 3 / 4).saturating_sub(ENVELOPE))
    }

    pub fn of_text(text: &[u8]) -> Self {
        let bytes = text.len() as u64;
        if text.is_ascii() {
            return Self::plain(bytes);
        }
        let units = |byte: &u8| u64::from(byte & 0xC0 != 0x80) + u64::from(*byte >= 0xF0);
        Self { chars: text.iter().map(units).sum(), bytes }
    }

    /// The size that JSON has once its escapes are decoded.
    pub fn of_json(json: &[u8]) -> Self {
        let (mut size, mut next) = (Self::of_text(json), 0);
        for at in memchr::memchr_iter(b'\\', json) {
            if at >= next {
                let (chars, bytes) = if json.get(at + 1) == Some(&b'u') { (5, 3) } else { (1, 1) };
                size = Self { chars: size.chars.saturating_sub(chars), bytes: size.bytes.saturating_sub(bytes) };
                next = at + 2;
            }
        }
        size
    }

    pub fn larger(self, other: Self) -> Self {
        if other.bytes > self.bytes { other } else { self }
    }

    /// What it adds to a prompt, as one part.
    pub fn weight(self) -> u64 {
        self.bytes + Self::FRAMING
    }
}

impl Add for Size {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self { chars: self.chars + other.chars, bytes: self.bytes + other.bytes }
    }
}

impl Sum for Size {
    fn sum<I: Iterator<Item = Self>>(sizes: I) -> Self {
        sizes.fold(Self::default(), Add::add)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn characters_are_counted_as_javascript_counts_them() {
        let text = "tab\t \"quoted\" back\\\\slash\\u 日本語 😀 \u{1}";
        let json = serde_json::to_string(text).unwrap();

        assert_eq!(Size::of_json(&json.as_bytes()[1..json.len() - 1]).chars, text.encode_utf16().count() as u64);
    }
}

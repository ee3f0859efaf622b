//! The neutral view of a conversation: a flat list of parts, each knowing where its bytes are.

use jiff::SignedDuration;

use super::Size;
use crate::model::Digest;
use crate::wire::json::{Malformed, Member, Object, Raw, Span};

/// A text, a reasoning block, a call or a result.
#[derive(Clone, Debug, PartialEq)]
pub struct Part {
    pub side: Side,
    pub kind: PartKind,
    pub size: Size,
    /// Of its content. A cache marker, or a string turning into a list of one text, leaves it as it is.
    pub digest: Digest,
    /// Of this part and all before it.
    pub chain: Digest,
    /// It carries a signature or citations, so it cannot be reworded and its step cannot stay without it.
    pub signed: bool,
    pub(super) site: Site,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    System,
    /// Tool results are on this side too.
    User,
    Assistant,
}

impl Side {
    pub(super) fn of(message: &Object<'_>) -> Result<Self, Malformed> {
        match message.keyword("role") {
            b"system" | b"developer" => Ok(Self::System),
            b"user" => Ok(Self::User),
            b"assistant" => Ok(Self::Assistant),
            _ => Err(Malformed),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum PartKind {
    Text,
    /// When `required`, the provider wants it for as long as its message stays.
    Reasoning {
        required: bool,
    },
    Call {
        id: String,
        tool: String,
    },
    /// When not `plain`, it holds an image or something else that is no text.
    Result {
        id: String,
        failed: bool,
        plain: bool,
    },
    /// It points at history that the provider keeps.
    Reference,
    /// An image, a document, a server tool's block, or a type that we do not know.
    Opaque,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Site {
    /// The list element or object member that holds the part.
    pub span: Span,
    /// A call's arguments, or the strings of any other part.
    pub texts: Vec<TextSite>,
    pub marker: Option<Marker>,
    pub takes_marker: bool,
    /// The `id` member by which OpenAI ties an item to the reasoning before it.
    pub server_id: Option<Span>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct TextSite {
    /// The list element around `value`, if there is one.
    pub element: Span,
    pub value: Span,
}

/// A client's request to cache the prompt up to some point.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Marker {
    /// The member or list element to drop in order to remove it.
    pub span: Span,
    pub value: Span,
    pub lifetime: Option<SignedDuration>,
}

impl Marker {
    pub fn new(span: Span, value: Raw<'_>) -> Self {
        let lifetime = value.get(&["ttl"]).and_then(Raw::text).and_then(|ttl| ttl.parse().ok());
        Self { span, value: value.span, lifetime }
    }

    pub fn of(block: &Object<'_>) -> Option<Self> {
        block.member("cache_control").map(|member| Self::new(member.span(), member.value))
    }
}

/// The strings of a value that is one string or a list of blocks, and whatever else it holds.
#[derive(Default)]
pub(super) struct Content<'a> {
    pub texts: Vec<(Span, Raw<'a>)>,
    pub others: Vec<Raw<'a>>,
    pub marker: Option<Marker>,
}

impl<'a> Content<'a> {
    pub fn of(value: Option<Raw<'a>>) -> Self {
        let mut content = Self::default();
        let Some(value) = value else { return content };
        if value.is_string() {
            content.texts.push((value.span, value));
            return content;
        }
        for item in value.items().unwrap_or_else(|_| vec![value]) {
            let block = item.object().ok();
            content.marker = block.as_ref().and_then(Marker::of).or(content.marker);
            match block.as_ref().and_then(text_of_block) {
                Some(text) => content.texts.push((item.span, text)),
                None => content = content.with_other(item),
            }
        }
        content
    }

    pub fn with_other(mut self, other: Raw<'a>) -> Self {
        self.others.push(other);
        self
    }

    pub fn text(&self) -> String {
        self.texts.iter().filter_map(|(_, value)| value.text()).collect::<Vec<_>>().join("\n")
    }
}

impl Part {
    pub fn weight(&self) -> u64 {
        self.size.weight()
    }

    pub fn is_reasoning(&self) -> bool {
        matches!(self.kind, PartKind::Reasoning { .. })
    }

    /// Whether another text can take the place of this one.
    pub fn is_rewordable(&self) -> bool {
        let has_text = matches!(self.kind, PartKind::Text | PartKind::Result { plain: true, .. });
        has_text && !self.signed && !self.site.texts.is_empty()
    }

    pub fn is_marked(&self) -> bool {
        self.site.marker.is_some()
    }

    pub fn takes_marker(&self) -> bool {
        self.site.takes_marker
    }

    /// Providers refuse a marker on reasoning or on an empty text, and may on what we do not know.
    pub(super) fn is_markable_content(&self) -> bool {
        match self.kind {
            PartKind::Text => self.size.bytes > 0,
            PartKind::Call { .. } | PartKind::Result { .. } => true,
            PartKind::Reasoning { .. } | PartKind::Reference | PartKind::Opaque => false,
        }
    }

    pub(super) fn text(side: Side, span: Span, content: &Content<'_>) -> Self {
        let kind = if content.others.is_empty() { PartKind::Text } else { PartKind::Opaque };
        Self::with_content(side, kind, span, content, &[b"text"])
    }

    pub(super) fn result(span: Span, id: String, failed: bool, content: &Content<'_>) -> Self {
        let kind = PartKind::Result { id, failed, plain: content.others.is_empty() };
        Self::with_content(Side::User, kind, span, content, &[b"result", &[u8::from(failed)]])
    }

    /// Ids stay out of the digest: some clients invent new ones for each request.
    pub(super) fn call(span: Span, id: String, tool: String, arguments: Option<Raw<'_>>) -> Self {
        let bytes = arguments.map(Raw::bytes).unwrap_or_default();
        let digest = Digest::of([b"call", tool.as_bytes(), bytes]);
        let mut part = Self::new(Side::Assistant, PartKind::Call { id, tool }, span, Size::of_json(bytes), digest);
        part.site.texts.extend(arguments.map(|value| TextSite { element: value.span, value: value.span }));
        part
    }

    pub(super) fn reasoning(span: Span, visible: Option<Raw<'_>>, sealed: Option<Raw<'_>>) -> Self {
        let sealed = sealed.map(Raw::bytes).unwrap_or_default();
        let kind = PartKind::Reasoning { required: false };
        let words = Content { texts: Content::of(visible).texts, ..Content::default() };
        let mut part = Self::with_content(Side::Assistant, kind, span, &words, &[b"reasoning", sealed]);
        part.size = part.size.larger(Size::of_sealed(sealed));
        part
    }

    pub(super) fn opaque(side: Side, block: &Object<'_>) -> Self {
        let content = block.members.iter().filter(|member| member.key.spelling() != b"cache_control");
        let digest = Digest::of(content.map(|member| member.value.bytes()));
        Self::new(side, PartKind::Opaque, block.raw.span, Size::of_opaque(block.raw.bytes()), digest).marked_as(block)
    }

    /// A block that is a text, or else opaque.
    pub(super) fn text_or_opaque(side: Side, block: &Object<'_>) -> Self {
        match text_of_block(block) {
            Some(text) => Self::text(side, block.raw.span, &Content::of(Some(text))).marked_as(block),
            None => Self::opaque(side, block),
        }
    }

    /// The parts of a message whose content is one string or a list of texts and attachments.
    pub(super) fn all_of(side: Side, message: &Object<'_>, content: Option<Raw<'_>>) -> Vec<Self> {
        match content.and_then(|content| content.items().ok()) {
            Some(items) => {
                items.iter().filter_map(|item| item.object().ok()).map(|it| Self::text_or_opaque(side, &it)).collect()
            }
            None => vec![Self::text(side, message.raw.span, &Content::of(content))],
        }
    }

    pub(super) fn marked_as(mut self, block: &Object<'_>) -> Self {
        self.site.marker = Marker::of(block).or(self.site.marker);
        self
    }

    pub(super) fn with_server_id(mut self, item: &Object<'_>) -> Self {
        self.site.server_id = item.member("id").map(Member::span);
        self
    }

    fn with_content(side: Side, kind: PartKind, span: Span, content: &Content<'_>, labels: &[&[u8]]) -> Self {
        let texts = || content.texts.iter().map(|(_, value)| value.spelling());
        let digest =
            Digest::of(labels.iter().copied().chain(texts()).chain(content.others.iter().map(|it| it.bytes())));
        let size = texts().map(Size::of_json).chain(content.others.iter().map(|it| Size::of_opaque(it.bytes()))).sum();
        let mut part = Self::new(side, kind, span, size, digest);
        part.site.texts =
            content.texts.iter().map(|&(element, value)| TextSite { element, value: value.span }).collect();
        part.site.marker = content.marker;
        part
    }

    fn new(side: Side, kind: PartKind, span: Span, size: Size, digest: Digest) -> Self {
        Self {
            side,
            kind,
            size,
            digest,
            chain: Digest::default(),
            signed: false,
            site: Site { span, ..Site::default() },
        }
    }
}

/// Every dialect keeps a block's words under `text`, and either gives it no type or one that ends in "text".
fn text_of_block<'a>(block: &Object<'a>) -> Option<Raw<'a>> {
    let kind = block.keyword("type");
    block.get("text").filter(|text| text.is_string() && (kind.is_empty() || kind.ends_with(b"text")))
}

//! Which page of the dashboard is wanted, as a URL's query says it.

use std::fmt;

use jiff::{Span, Timestamp, ZonedDateTime};

/// It has no `Debug`, so that its secret is not logged.
#[derive(Clone, Default)]
pub struct Address {
    pub key: String,
    pub(super) session: Option<String>,
    pub(super) project: Option<String>,
    pub(super) model: Option<String>,
    pub(super) period: Period,
    /// Of the list of sessions, from 0.
    pub(super) page: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Period {
    pub name: &'static str,
    pub label: &'static str,
    /// Before today, counted as `--since` counts them.
    days: Option<i16>,
}

impl Address {
    pub fn home(key: &str) -> Self {
        Self { key: key.to_owned(), ..Self::default() }
    }

    /// What is empty or not understood keeps its default.
    pub fn parse(query: &str) -> Self {
        let mut address = Self::default();
        for (name, value) in form_urlencoded::parse(query.as_bytes()).filter(|(_, value)| !value.is_empty()) {
            match &*name {
                "key" => address.key = value.into(),
                "session" => address.session = Some(value.into()),
                "project" => address.project = Some(value.into()),
                "model" => address.model = Some(value.into()),
                "period" => address.period = Period::ALL.into_iter().find(|it| it.name == value).unwrap_or_default(),
                "page" => address.page = value.parse().unwrap_or_default(),
                _ => {}
            }
        }
        address
    }

    /// The filters are carried through a session's page, so that the way back keeps them.
    pub(super) fn of_session(&self, id: &str) -> Self {
        Self { session: Some(id.to_owned()), ..self.clone() }
    }

    pub(super) fn overview(&self) -> Self {
        Self { session: None, ..self.clone() }
    }
}

/// As a relative URL.
impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let page = self.page.to_string();
        let pairs = [
            ("key", Some(self.key.as_str())),
            ("session", self.session.as_deref()),
            ("project", self.project.as_deref()),
            ("model", self.model.as_deref()),
            ("period", (self.period != Period::default()).then_some(self.period.name)),
            ("page", (self.page > 0).then_some(page.as_str())),
        ];
        let present = pairs.into_iter().filter_map(|(name, value)| Some((name, value?)));
        write!(f, "?{}", form_urlencoded::Serializer::new(String::new()).extend_pairs(present).finish())
    }
}

impl Period {
    const MONTH: Self = Self { name: "30d", label: "Last 30 days", days: Some(30) };

    pub const ALL: [Self; 5] = [
        Self { name: "today", label: "Today", days: Some(0) },
        Self { name: "7d", label: "Last 7 days", days: Some(7) },
        Self::MONTH,
        Self { name: "90d", label: "Last 90 days", days: Some(90) },
        Self { name: "all", label: "All time", days: None },
    ];

    pub fn start(self, now: &ZonedDateTime) -> Option<Timestamp> {
        Some(now.checked_sub(Span::new().days(self.days?)).ok()?.start_of_day().ok()?.timestamp())
    }
}

impl Default for Period {
    fn default() -> Self {
        Self::MONTH
    }
}

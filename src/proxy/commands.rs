//! Answers a command in the model's place.

use std::sync::Arc;

use hyper::Response;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use jiff::{Timestamp, ZonedDateTime};

use super::body::Body;
use super::conversation::Asked;
use super::services::Services;
use crate::control::Chat;
use crate::opencode::commands::SIGNATURE;
use crate::session::Origin;
use crate::wire::response::{Delivery, Synthetic};

const TITLE: &str = "spanknsave";
const SWALLOWED: &str = "OpenCode compacted the session before your command arrived. Please type it again.";
const INTERRUPTED: &str = "This command has paused the agent. Send any message, such as \"continue\", to go on.";
const BROKEN: &str = "The command failed inside spanknsave. Its log has the place; please report it.";

/// Nothing is sent on, and nothing recorded.
pub async fn answer(services: Arc<Services>, origin: &Origin, asked: Asked, delivery: Delivery) -> Response<Body> {
    let session = origin.session.clone();
    let signed = |paragraphs: Vec<String>| [paragraphs, vec![SIGNATURE.to_owned()]].concat().join("\n\n");
    let text = match asked {
        Asked::Title => TITLE.to_owned(),
        Asked::Swallowed => signed(vec![SWALLOWED.to_owned()]),
        Asked::Commands { typed, project, interrupts } => {
            let answers = tokio::task::spawn_blocking(move || {
                let (store, source, project) = (&services.store, &*services.source, project.as_deref());
                let chat = Chat { store, source, session: &session, project, now: ZonedDateTime::now() };
                typed.iter().map(|typed| chat.answer(typed)).chain(interrupts.then(|| INTERRUPTED.to_owned())).collect()
            });
            signed(answers.await.unwrap_or_else(|_| vec![BROKEN.to_owned()]))
        }
    };
    let serial = Timestamp::now().as_nanosecond().unsigned_abs();
    let (content_type, body) =
        Synthetic { dialect: origin.dialect, model: &origin.model, serial, text: &text }.encode(delivery);
    let mut response = Response::new(Body::rope([body.into()]));
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

//! Everything that we add to OpenCode's config. `run` puts it in a variable, and `setup` in a file.

use std::net::SocketAddr;

use serde_json::Value;

use super::peer;
use super::routing::Route;
use crate::config::Configs;
use crate::opencode::commands::{GROUPS, Seal, is_ours};
use crate::opencode::config::{Document, Pointer};
use crate::opencode::launch::Line;
use crate::store::Secret;

/// One value to set in a document.
#[derive(Clone, Debug, PartialEq)]
pub struct Addition {
    pub pointer: Pointer,
    pub value: Value,
}

impl Addition {
    pub fn new<const N: usize>(pointer: [&str; N], value: impl Into<Value>) -> Self {
        Self { pointer: pointer.map(str::to_owned).into(), value: value.into() }
    }
}

/// What `document` needs for `routes` to go through the proxy at `address`, each in the form that the document uses.
pub fn to_config<'a>(
    document: Document<'_>,
    configs: &Configs,
    routes: impl IntoIterator<Item = &'a Route>,
    address: SocketAddr,
) -> Vec<Addition> {
    let mut additions = Vec::new();
    for Route { provider, .. } in routes {
        // In OpenCode 2 a model's own URL beats its provider's, wherever each is set.
        let models = configs.model_urls(provider).filter(|_| document.line == Line::Two);
        let pointers = models.map(|(model, _)| document.model_url_pointer(provider, model));
        for pointer in [document.base_url_pointer(provider)].into_iter().chain(pointers) {
            additions.push(Addition { pointer, value: peer::url(address, provider).into() });
        }
    }
    additions
}

/// Our commands for `document`. A name that the user has given to a command of their own stays theirs.
pub fn commands(document: Document<'_>, configs: &Configs, secret: &Secret) -> Vec<Addition> {
    let [shared, newer] = GROUPS;
    let group = if document.line == Line::Two && document.json[newer].is_object() { newer } else { shared };
    let is_taken = |name: &str| {
        let documents = configs.files.iter().map(|file| &file.json).chain([document.json]);
        documents.flat_map(|json| GROUPS.map(|group| &json[group][name])).any(|it| !it.is_null() && !is_ours(it))
    };
    let free = Seal::new(secret.reveal()).definitions().into_iter().filter(|(name, _)| !is_taken(name));
    free.map(|(name, definition)| Addition::new([group, name], definition)).collect()
}

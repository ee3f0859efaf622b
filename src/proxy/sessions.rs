//! The conversations that are held in memory. One that is let go is read from the store when it comes back.

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;

use super::conversation::Conversation;
use super::services::Services;

const MOST_BYTES: usize = 64 << 20;
const MOST_SESSIONS: usize = 256;

#[derive(Default)]
pub struct Sessions(Mutex<Table>);

#[derive(Default)]
struct Table {
    entries: HashMap<String, Entry>,
    uses: u64,
}

struct Entry {
    conversation: Arc<Conversation>,
    last_use: u64,
    bytes: usize,
}

impl Sessions {
    pub fn get(&self, session: &str, services: &Arc<Services>) -> Arc<Conversation> {
        let table = &mut *self.0.lock();
        table.uses += 1;
        let new = || Entry { conversation: Arc::new(Conversation::new(services.clone())), last_use: 0, bytes: 0 };
        let entry = table.entries.entry(session.to_owned()).or_insert_with(new);
        entry.last_use = table.uses;
        let conversation = entry.conversation.clone();
        table.trim();
        conversation
    }

    pub fn find(&self, session: &str) -> Option<Arc<Conversation>> {
        self.0.lock().entries.get(session).map(|entry| entry.conversation.clone())
    }

    pub fn all(&self) -> Vec<Arc<Conversation>> {
        self.0.lock().entries.values().map(|entry| entry.conversation.clone()).collect()
    }

    pub fn weigh(&self, session: &str, bytes: usize) {
        if let Some(entry) = self.0.lock().entries.get_mut(session) {
            entry.bytes = bytes;
        }
    }
}

impl Table {
    /// Lets go of the least recently used, but never of one with a request under way.
    fn trim(&mut self) {
        while self.entries.len() > MOST_SESSIONS
            || self.entries.values().map(|entry| entry.bytes).sum::<usize>() > MOST_BYTES
        {
            let idle = self.entries.iter().filter(|(_, entry)| Arc::strong_count(&entry.conversation) == 1);
            let Some(oldest) = idle.min_by_key(|(_, entry)| entry.last_use).map(|(id, _)| id.clone()) else { return };
            self.entries.remove(&oldest);
        }
    }
}

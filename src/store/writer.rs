//! The thread that writes the ledger, so that no request waits for it.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread;
use std::time::Duration;

use foldhash::HashSet;
use jiff::Timestamp;
use parking_lot::Mutex;

use super::codec::Packer;
use super::database::Database;
use super::retention::Sweeper;
use super::{Error, Result, ledger, warn_seldom};
use crate::config::Folders;
use crate::model::RequestRecord;

/// The most entries that wait in the queue, and the most that are held while the ledger cannot be written.
const BACKLOG: usize = 4096;

/// An entry is queued just as its response goes out, and writing it at once would take a core from the client.
const GIVE_WAY: Duration = Duration::from_millis(1);

/// Entries that keep coming share a commit, for at most this many pauses of [`GIVE_WAY`].
const MOST_PAUSES: usize = 25;

pub enum Entry {
    Record(Box<RequestRecord>),
    /// Encoded on the writer's thread, and only if no newer one has come.
    State {
        session: String,
        json: Box<dyn Fn() -> String + Send>,
    },
}

enum Message {
    Write(Entry),
    Config(String),
    /// Dropped once all that came before it has been dealt with.
    Flush(mpsc::Sender<()>),
}

#[derive(Debug)]
pub struct Writer {
    queue: SyncSender<Message>,
    trouble: Trouble,
}

impl Writer {
    pub fn start(folders: &Folders) -> Self {
        let (queue, messages) = mpsc::sync_channel(BACKLOG);
        let trouble = Trouble::default();
        let started = Packer::new().and_then(|packer| {
            let ledger = Database::new(&folders.state, &ledger::FORMAT);
            let sweeper = Sweeper::new(folders);
            let clerk =
                Clerk { ledger, packer, sweeper, config: None, unwritten: Vec::new(), trouble: trouble.clone() };
            thread::Builder::new().name("ledger".into()).spawn(move || clerk.run(&messages))
        });
        if let Err(error) = started {
            trouble.set(format!("cannot start the ledger's writer: {error}; restart spanknsave"));
        }
        Self { queue, trouble }
    }

    pub fn send(&self, entry: Entry) {
        if self.queue.try_send(Message::Write(entry)).is_err() {
            self.trouble.set("the ledger is not keeping up, so requests are missing from it; check its disk".into());
        }
    }

    pub fn set_config(&self, file: String) {
        self.queue.send(Message::Config(file)).ok();
    }

    pub fn flush(&self) {
        let (done, wait) = mpsc::channel();
        if self.queue.send(Message::Flush(done)).is_ok() {
            wait.recv().ok();
        }
    }

    pub fn trouble(&self) -> Option<String> {
        self.trouble.0.lock().clone()
    }
}

/// What is wrong now.
#[derive(Clone, Debug, Default)]
struct Trouble(Arc<Mutex<Option<String>>>);

impl Trouble {
    fn set(&self, message: String) {
        self.0.lock().replace(message.clone());
        warn_seldom(message);
    }

    fn clear(&self) {
        self.0.lock().take();
    }
}

struct Clerk {
    ledger: Database,
    packer: Packer,
    sweeper: Sweeper,
    config: Option<String>,
    /// Kept after a failure, such as a full disk, and tried again with the next entry.
    unwritten: Vec<Entry>,
    trouble: Trouble,
}

impl Clerk {
    fn run(mut self, messages: &Receiver<Message>) {
        // Opening ahead keeps the first commit prompt. A failure shows again when there is something to write.
        if let Err(damage @ Error::Damaged { .. }) = self.ledger.write(|_| Ok(())) {
            self.trouble.set(damage.to_string());
        }
        while let Ok(first) = messages.recv() {
            let mut waiting = Vec::from_iter(self.take(first));
            for _ in 0..MOST_PAUSES {
                if waiting.is_empty() {
                    thread::sleep(GIVE_WAY);
                }
                let before = self.unwritten.len();
                waiting.extend(messages.try_iter().take(BACKLOG).filter_map(|message| self.take(message)));
                if !waiting.is_empty() || self.unwritten.len() == before {
                    break;
                }
            }
            if !self.unwritten.is_empty() {
                self.write();
            }
        }
    }

    /// Gives back a flush, whose caller waits until that is dropped.
    fn take(&mut self, message: Message) -> Option<mpsc::Sender<()>> {
        match message {
            Message::Write(entry) => self.unwritten.push(entry),
            Message::Config(file) => self.config = Some(file),
            Message::Flush(done) => return Some(done),
        }
        None
    }

    fn write(&mut self) {
        let mut outcome = self.commit();
        if let Err(damage @ Error::Damaged { .. }) = &outcome {
            self.trouble.set(damage.to_string());
            outcome = self.commit();
        }
        match outcome {
            Ok(()) => {
                self.trouble.clear();
                self.sweeper.sweep_if_due(self.unwritten.len(), Timestamp::now());
                self.unwritten.clear();
            }
            Err(error) => {
                self.trouble.set(format!("requests are not being recorded: {error}"));
                self.unwritten.drain(..self.unwritten.len().saturating_sub(BACKLOG));
            }
        }
    }

    fn commit(&mut self) -> Result<()> {
        self.ledger.write(|transaction| {
            let mut stated = HashSet::default();
            for entry in &self.unwritten {
                if let Entry::Record(record) = entry {
                    ledger::enter(transaction, &mut self.packer, record, self.config.as_deref())?;
                }
            }
            self.unwritten.iter().rev().try_for_each(|entry| match entry {
                Entry::State { session, json } if stated.insert(session) => {
                    ledger::enter_state(transaction, session, &json())
                }
                _ => Ok(()),
            })
        })
    }
}

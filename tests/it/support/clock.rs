//! A clock that a test moves, by way of libfaketime.

use std::cell::Cell;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use super::{Home, Proxy, or_skip};

pub struct Clock {
    library: PathBuf,
    home: Home,
    seconds_ahead: Cell<i64>,
}

impl Clock {
    /// `None` means that the test is to be skipped.
    pub fn new(home: &Home) -> Option<Self> {
        let folders = fs::read_dir("/usr/lib").into_iter().flatten().flatten().map(|entry| entry.path());
        let mut places = folders.map(|folder| folder.join("faketime/libfaketimeMT.so.1"));
        let library = or_skip(places.find(|library| library.exists()), "libfaketime")?;
        home.write("clock", "+0\n");
        Some(Self { library, home: home.clone(), seconds_ahead: Cell::new(0) })
    }

    /// The command of a proxy that runs on this clock.
    pub fn command(&self) -> Command {
        let mut command = self.home.command(Proxy::ARGS);
        command.env("LD_PRELOAD", &self.library).env("FAKETIME_NO_CACHE", "1");
        command.env("FAKETIME_TIMESTAMP_FILE", self.home.path().join("clock"));
        command
    }

    pub fn start(&self) -> Proxy {
        Proxy::spawn(&self.home, &mut self.command())
    }

    /// Jumps ahead, and wakes the proxy so that its timers see it.
    pub fn advance(&self, proxy: &Proxy, seconds: u64) {
        self.shift(seconds.try_into().unwrap());
        proxy.settle();
    }

    /// Jumps either way.
    pub fn shift(&self, seconds: i64) {
        self.seconds_ahead.set(self.seconds_ahead.get() + seconds);
        let next = self.home.write("clock.new", format!("{:+}\n", self.seconds_ahead.get()));
        fs::rename(next, self.home.path().join("clock")).unwrap();
    }
}

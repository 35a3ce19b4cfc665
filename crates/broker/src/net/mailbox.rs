//! How other threads reach a worker.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::{fmt, io};

use mio::{Registry, Token, Waker};
use parking_lot::Mutex;

use super::layer::Transport;
use super::stream::Stream;
use crate::access::{Answer, Asker, Policy};
use crate::engine::{ConnectionId, Engine, Handoff, ListenerId, Mail, Peer};
use crate::journal::Notice;

#[derive(Debug)]
pub(crate) enum Letter {
    Engine(Mail),
    Store(Notice),
    Answer(ConnectionId, Asker, Answer),
    /// A new connection whose handshake this worker is to do.
    Accepted(Stream, ListenerId, Peer),
    /// Other rules. The sender is dropped once they are in force.
    Reload(Arc<Policy>, Arc<[Transport]>, mpsc::Sender<()>),
    /// A connection whose client id this worker owns.
    Handoff(Stream, Box<Handoff>),
    /// A new connection from the program that embeds the broker.
    InProcess(Stream),
    /// An in-process stream can be read or written.
    Ready(Token),
    Errand(Errand),
    /// The broker has started, so clients may come.
    Open,
    Stop,
}

/// Something to do with the engine at the end of a turn. What it records is with the store before
/// an errand that is sent after it has run.
pub(crate) struct Errand(pub(super) Box<dyn FnOnce(&mut Engine) + Send>);

impl fmt::Debug for Errand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Errand")
    }
}

/// Sending never blocks. What bounds it is the senders' credit and the number of connections.
#[derive(Debug)]
pub(crate) struct Mailbox {
    /// `None` once the worker has stopped.
    letters: Mutex<Option<Vec<Letter>>>,
    has_mail: AtomicBool,
    waker: Waker,
    /// Handshakes that wait for this worker, as letters or in its queue.
    pub(super) handshakes: AtomicUsize,
}

impl Mailbox {
    pub(super) const TOKEN: Token = Token(usize::MAX);

    pub(crate) fn new(registry: &Registry) -> io::Result<Self> {
        Ok(Self {
            letters: Mutex::new(Some(Vec::new())),
            has_mail: AtomicBool::new(false),
            waker: Waker::new(registry, Self::TOKEN)?,
            handshakes: AtomicUsize::new(0),
        })
    }

    /// A letter to a worker that has stopped is dropped, which closes any stream in it.
    pub(crate) fn send(&self, letter: Letter) {
        let mut guard = self.letters.lock();
        let Some(letters) = &mut *guard else { return };
        letters.push(letter);
        let was_woken = self.has_mail.swap(true, Ordering::AcqRel);
        drop(guard);
        if !was_woken {
            // It fails only if the worker's poll is gone, and then nobody is left to wake.
            _ = self.waker.wake();
        }
    }

    pub(crate) fn send_errand(&self, errand: impl FnOnce(&mut Engine) + Send + 'static) {
        self.send(Letter::Errand(Errand(Box::new(errand))));
    }

    #[inline]
    pub(crate) fn has_mail(&self) -> bool {
        self.has_mail.load(Ordering::Acquire)
    }

    /// Exchanges the empty `spare` for all letters.
    pub(super) fn collect(&self, spare: &mut Vec<Letter>) {
        if let Some(letters) = &mut *self.letters.lock() {
            std::mem::swap(letters, spare);
            self.has_mail.store(false, Ordering::Release);
        }
    }

    pub(super) fn close(&self) {
        let unread = self.letters.lock().take();
        drop(unread);
    }
}

//! Sockets and threads: what drives the engines.

mod clock;
mod descriptors;
mod layer;
mod listener;
mod mailbox;
mod pipe;
mod probe;
mod proxy;
mod stream;
mod sys;
mod tls;
mod websocket;
mod worker;

pub(crate) use clock::Clock;
#[cfg(feature = "console")]
pub(crate) use descriptors::check_room;
pub(crate) use layer::Transport;
pub(crate) use listener::{Acceptor, bind, names_and_places};
pub(crate) use mailbox::{Letter, Mailbox};
pub(crate) use pipe::{PIPE_BYTES, PipeEnd, pipe};
#[cfg(feature = "console")]
pub(crate) use tls::Acceptor as TlsAcceptor;
#[cfg(all(fuzzing, feature = "websocket"))]
pub(crate) use websocket::exercise as exercise_websocket;
pub(crate) use worker::{Submitter, Surroundings, Worker};

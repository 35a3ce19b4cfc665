//! Puts WebSocket on a listener's streams.

use std::sync::Arc;
use std::{fs, io};

use super::connection::Connection;
use super::request::check_origin;
use crate::access::LoadError;
use crate::config::{Listener, WebSettings};
use crate::net::layer::{Layer, Transport};
use crate::net::stream::Stream;

#[derive(Debug)]
pub(in crate::net) struct Acceptor(Arc<WebSettings>);

impl Acceptor {
    pub(in crate::net) fn load(listener: &Listener) -> Result<Option<Self>, LoadError> {
        let settings = &listener.web;
        if !settings.is_websocket {
            return Ok(None);
        }
        if let Some(dir) = &settings.http_dir {
            fs::read_dir(dir).map_err(|error| LoadError::unreadable("http_dir", dir, error))?;
        }
        Ok(Some(Self(Arc::new(settings.clone()))))
    }

    pub(in crate::net) fn accept(&self, below: Stream) -> io::Result<Box<dyn Layer>> {
        Ok(Box::new(Connection::new(below, Arc::clone(&self.0))))
    }
}

impl Layer for Connection<Stream> {
    fn below(&self) -> &Stream {
        &self.below
    }

    fn below_mut(&mut self) -> &mut Stream {
        &mut self.below
    }

    fn is_drained(&self) -> bool {
        !self.has_ended() && self.below.is_drained(self.last_read.0, self.last_read.1)
    }

    fn held_bytes(&self) -> usize {
        self.request_bytes()
    }

    fn review(&self, transport: &Transport) -> Result<(), String> {
        let Some(Acceptor(settings)) = &transport.websocket else { return Ok(()) };
        check_origin(self.origin.as_deref(), settings)
    }

    fn finish(&mut self) -> io::Result<()> {
        self.close()
    }
}

//! Stands in for the cluster in a build without it, whose configuration cannot have one.

use std::sync::Arc;

use crate::access::{LoadError, Policy};
use crate::alarm::Alarm;
use crate::broker::StartError;
use crate::config::ClusterSettings;
use crate::engine::Shared;
use crate::journal::Batch;
use crate::net::{Clock, Mailbox};

pub(crate) fn problems(_: &ClusterSettings) -> Vec<LoadError> {
    Vec::new()
}

#[derive(Debug)]
pub(crate) struct Cluster;

#[derive(Clone)]
pub(crate) struct Peers;

#[cfg(feature = "console")]
pub(crate) struct Peer {
    pub(crate) name: String,
    pub(crate) is_this: bool,
    pub(crate) online: u64,
    pub(crate) offline: u64,
}

#[cfg(feature = "console")]
impl Peer {
    pub(crate) fn is(&self, _: &Self) -> bool {
        false
    }
}

#[cfg(feature = "console")]
impl Peers {
    pub(crate) async fn members(&self) -> Option<Vec<Peer>> {
        None
    }

    pub(crate) async fn owner_of(&self, _: &str) -> Option<Option<Peer>> {
        None
    }

    pub(crate) async fn call(&self, _: &Peer, _: Vec<u8>) -> Option<Result<bytes::Bytes, String>> {
        None
    }

    pub(crate) fn serve(
        &self,
        _: tokio::sync::mpsc::Sender<(bytes::Bytes, tokio::sync::oneshot::Sender<Vec<u8>>)>,
    ) {
    }
}

impl Cluster {
    pub(crate) fn new() -> Self {
        Self
    }

    pub(crate) fn submitter(&self) -> impl Fn(Batch) -> Vec<u8> + Send + Sync + use<> {
        |_| Vec::new()
    }

    pub(crate) fn peers(&self) -> Peers {
        Peers
    }

    pub(crate) fn reload(&self) -> impl Fn(Arc<Policy>) + Send + Sync + use<> {
        drop
    }

    pub(crate) fn start(
        &mut self,
        _: &ClusterSettings,
        _: (Arc<Shared>, Arc<Policy>),
        _: (Vec<Arc<Mailbox>>, Clock),
        _: Arc<Alarm>,
    ) -> Result<(), StartError> {
        Err(StartError::cluster(std::io::ErrorKind::Unsupported.into()))
    }
}

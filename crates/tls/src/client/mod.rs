//! The client's side.

mod builder;
#[cfg(feature = "encrypted-keys")]
mod decrypt;
mod explain;
mod handshake;
mod key_log;
mod stapled;
mod verifier;

use std::fmt;
use std::sync::{Arc, PoisonError, RwLock};

use rustls::ClientConfig;
use rustls::pki_types::ServerName;

pub use self::builder::ClientBuilder;
use self::builder::Loaded;
pub use self::handshake::ClientHandshake;
use crate::Error;

/// Which servers a client trusts, and what it shows them. A clone shares the files that were read.
///
/// ```no_run
/// # use dunlin_tls::Client as Tls;
/// let tls = Tls::builder().ca_file("ca.crt").identity("device.crt", "device.key").load()?;
/// # Ok::<(), dunlin_tls::Error>(())
/// ```
#[derive(Clone)]
pub struct Client {
    source: Source,
    server_name: Option<ServerName<'static>>,
}

#[derive(Clone)]
enum Source {
    Files(Arc<Files>),
    Rustls(Arc<ClientConfig>),
}

struct Files {
    settings: ClientBuilder,
    loaded: RwLock<Arc<Loaded>>,
}

impl Files {
    fn loaded(&self) -> Arc<Loaded> {
        Arc::clone(&self.loaded.read().unwrap_or_else(PoisonError::into_inner))
    }
}

impl Client {
    /// Starts with the system's CAs, TLS 1.2 and 1.3, every supported suite, and no certificate.
    pub fn builder() -> ClientBuilder {
        ClientBuilder::new()
    }

    /// Uses this configuration as it is, with its own verifier.
    pub fn from_rustls(config: impl Into<Arc<ClientConfig>>) -> Self {
        Self { source: Source::Rustls(config.into()), server_name: None }
    }

    fn from_files(settings: ClientBuilder, loaded: Loaded) -> Self {
        let files = Files { settings, loaded: RwLock::new(Arc::new(loaded)) };
        Self { source: Source::Files(Arc::new(files)), server_name: None }
    }

    /// Asks for this name, and expects it in the certificate, in place of the host connected to.
    ///
    /// # Errors
    /// If it is neither a DNS name nor an IP address.
    pub fn server_name(self, name: &str) -> Result<Self, Error> {
        Ok(Self { server_name: Some(parse_name(name)?), ..self })
    }

    /// Reads the files again, for the later connections of this value and of all its clones.
    ///
    /// # Errors
    /// As for [`ClientBuilder::load`]. What was read before then stays in use.
    pub fn reload(&self) -> Result<(), Error> {
        if let Source::Files(files) = &self.source {
            let loaded = Arc::new(files.settings.read()?);
            *files.loaded.write().unwrap_or_else(PoisonError::into_inner) = loaded;
        }
        Ok(())
    }

    /// What was loaded but is unlikely to work as meant.
    pub fn warnings(&self) -> Vec<Error> {
        match &self.source {
            Source::Files(files) => files.loaded().warnings.clone(),
            Source::Rustls(_) => Vec::new(),
        }
    }

    /// Prepares for one connection to `host`. For Dunlin's own crates.
    ///
    /// # Errors
    /// If no certificate could have that name.
    #[doc(hidden)]
    pub fn begin(&self, host: &str) -> Result<ClientHandshake, Error> {
        let name = self.server_name.clone().map_or_else(|| parse_name(host), Ok)?;
        Ok(match &self.source {
            Source::Files(files) => ClientHandshake::new(files.loaded(), name),
            Source::Rustls(config) => ClientHandshake::from_rustls(Arc::clone(config), name),
        })
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut out = f.debug_struct("Client");
        if let Source::Files(files) = &self.source {
            out.field("settings", &files.settings);
        }
        out.field("server_name", &self.server_name).finish_non_exhaustive()
    }
}

fn parse_name(name: &str) -> Result<ServerName<'static>, Error> {
    ServerName::try_from(name.to_owned()).map_err(|_| {
        Error(format!("`{}` is neither a DNS name nor an IP address", name.escape_debug()))
    })
}

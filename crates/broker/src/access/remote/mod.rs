//! Tokens, LDAP and an HTTP endpoint as sources of identities and rights.

#[cfg(feature = "identity-services")]
mod endpoint;
#[cfg(feature = "identity-services")]
mod http;
#[cfg(feature = "identity-services")]
mod jwt;
#[cfg(feature = "identity-services")]
mod ldap;
#[cfg(feature = "identity-services")]
mod link;

use std::sync::Arc;

use super::LoadError;
use super::source::Source;
use crate::config::RemoteSettings;

/// The services of one or more listeners.
#[derive(Debug, Default)]
pub(super) struct Remote {
    /// In the order in which they are asked.
    pub(super) sources: Vec<Arc<dyn Source>>,
    /// What has been learnt from these two outlasts a reload that leaves their settings alone.
    #[cfg(feature = "identity-services")]
    tokens: Option<Arc<jwt::Tokens>>,
    #[cfg(feature = "identity-services")]
    endpoint: Option<Arc<endpoint::Endpoint>>,
}

/// `earlier` is what the listener had before a reload. No async runtime is current here.
#[cfg(feature = "identity-services")]
pub(super) fn load(
    settings: &RemoteSettings,
    earlier: Option<&Remote>,
) -> Result<Remote, LoadError> {
    let mut remote = Remote::default();
    if settings.jwt != Default::default() {
        let tokens = jwt::Tokens::load(&settings.jwt, earlier.and_then(|it| it.tokens.as_deref()))?;
        remote.sources.push(remote.tokens.insert(Arc::new(tokens)).clone());
    }
    if settings.ldap != Default::default() {
        remote.sources.push(Arc::new(ldap::Directory::load(&settings.ldap)?));
    }
    if settings.endpoint != Default::default() {
        let earlier = earlier.and_then(|it| it.endpoint.as_ref());
        let endpoint = endpoint::Endpoint::load(&settings.endpoint, earlier)?;
        remote.sources.push(remote.endpoint.insert(endpoint).clone());
    }
    Ok(remote)
}

#[cfg(not(feature = "identity-services"))]
pub(super) fn load(settings: &RemoteSettings, _: Option<&Remote>) -> Result<Remote, LoadError> {
    if *settings == RemoteSettings::default() {
        return Ok(Remote::default());
    }
    let cause = "the jwt_, ldap_ and auth_http_ options need a build with the cargo feature \
                 `identity-services`";
    Err(LoadError(cause.into()))
}

//! Credentials, and the extended authentication of 5.0.

use std::fmt;

use futures_core::future::BoxFuture;

/// Why credentials could not be had, or a server's proof was not accepted.
pub type AuthError = Box<dyn std::error::Error + Send + Sync>;

pub(crate) type CredentialSource =
    Box<dyn FnMut() -> BoxFuture<'static, Result<Credentials, AuthError>> + Send>;

/// A user name and a password.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Credentials {
    pub(crate) username: Option<String>,
    pub(crate) password: Option<Vec<u8>>,
}

impl Credentials {
    /// A user name with a password or a token.
    pub fn new(username: impl Into<String>, password: impl Into<Vec<u8>>) -> Self {
        Self { username: Some(username.into()), password: Some(password.into()) }
    }

    /// A user name alone.
    pub fn username(username: impl Into<String>) -> Self {
        Self { username: Some(username.into()), password: None }
    }

    /// A password or a token alone, which only 5.0 allows.
    pub fn password(password: impl Into<Vec<u8>>) -> Self {
        Self { username: None, password: Some(password.into()) }
    }
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credentials").field("username", &self.username).finish_non_exhaustive()
    }
}

/// The client's side of a method of extended authentication, such as SCRAM. 5.0 only.
///
/// An exchange runs at every connection and at
/// [`Client::reauthenticate`](crate::Client::reauthenticate). It may be abandoned at any point, so
/// [`start`](Self::start) must begin afresh. Empty data stands for no Authentication Data.
///
/// ```
/// use dunlin_client::{AuthError, Authenticator};
///
/// struct Token;
///
/// impl Authenticator for Token {
///     fn method(&self) -> &str {
///         "JWT"
///     }
///
///     async fn start(&mut self) -> Result<Vec<u8>, AuthError> {
///         Ok(std::env::var("TOKEN")?.into_bytes())
///     }
/// }
/// ```
pub trait Authenticator: Send + 'static {
    /// The Authentication Method. It is asked for once.
    fn method(&self) -> &str;

    /// Begins an exchange, and returns the data of its first packet.
    fn start(&mut self) -> impl Future<Output = Result<Vec<u8>, AuthError>> + Send;

    /// Answers a challenge from the server. By default that is an error.
    fn answer(
        &mut self,
        challenge: &[u8],
    ) -> impl Future<Output = Result<Vec<u8>, AuthError>> + Send {
        let _ = challenge;
        async { Err("the server sent a challenge, and this method has none".into()) }
    }

    /// Checks the data with which the server accepted the client. On an error the client
    /// disconnects, and on a new connection it has sent and delivered nothing by then.
    fn finish(&mut self, data: &[u8]) -> Result<(), AuthError> {
        let _ = data;
        Ok(())
    }
}

/// [`Authenticator`] in a form that can be boxed.
pub(crate) trait AnyAuthenticator: Send {
    fn start(&mut self) -> BoxFuture<'_, Result<Vec<u8>, AuthError>>;
    fn answer<'a>(&'a mut self, challenge: &'a [u8]) -> BoxFuture<'a, Result<Vec<u8>, AuthError>>;
    fn finish(&mut self, data: &[u8]) -> Result<(), AuthError>;
}

impl<T: Authenticator> AnyAuthenticator for T {
    fn start(&mut self) -> BoxFuture<'_, Result<Vec<u8>, AuthError>> {
        Box::pin(Authenticator::start(self))
    }

    fn answer<'a>(&'a mut self, challenge: &'a [u8]) -> BoxFuture<'a, Result<Vec<u8>, AuthError>> {
        Box::pin(Authenticator::answer(self, challenge))
    }

    fn finish(&mut self, data: &[u8]) -> Result<(), AuthError> {
        Authenticator::finish(self, data)
    }
}

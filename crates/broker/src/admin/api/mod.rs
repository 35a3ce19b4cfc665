//! The handlers, and the parameters that several of them take.

pub(super) mod bans;
pub(super) mod broker;
pub(super) mod clients;
pub(super) mod explain;
pub(super) mod messages;
pub(super) mod retained;
mod stream;
pub(super) mod trace;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use dunlin_codec::{QoS, TopicFilter};
use serde::Deserialize;

use super::error::{Answer, Error, Params};
use crate::engine::report::{Pager, Search};

const DEFAULT_LIMIT: usize = 100;
const MAX_LIMIT: usize = 1000;

#[derive(Deserialize)]
pub(super) struct Paging {
    limit: Option<usize>,
    cursor: Option<String>,
    #[serde(default)]
    search: String,
}

impl Paging {
    fn limit(&self) -> Answer<usize> {
        let limit =
            Some(self.limit.unwrap_or(DEFAULT_LIMIT)).filter(|n| (1..=MAX_LIMIT).contains(n));
        limit.ok_or_else(|| Error::bad_request(format_args!("limit must be 1 to {MAX_LIMIT}")))
    }

    pub(super) fn pager<T>(&self) -> Answer<Pager<T>> {
        Pager::new(self.limit()?, self.cursor.as_deref()).ok_or_else(bad_cursor)
    }

    fn search(&self) -> Search {
        Search::new(&self.search)
    }
}

fn bad_cursor() -> Error {
    Error::bad_request("cursor is not the `next` of a page")
}

#[derive(Deserialize)]
pub(super) struct ClientId {
    id: String,
}

/// The parameter `filter`, if it is there.
pub(super) struct Filter(Option<String>);

impl Filter {
    fn or_all(self) -> String {
        self.0.unwrap_or_else(|| "#".into())
    }
}

impl<S: Sync> FromRequestParts<S> for Filter {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Answer<Self> {
        #[derive(Deserialize)]
        struct Given {
            filter: Option<String>,
        }
        let Params(Given { filter }) = Params::from_request_parts(parts, state).await?;
        let Some(text) = filter else { return Ok(Self(None)) };
        let has_spaces = parts.uri.query().is_some_and(|query| query.contains("%20"));
        if !has_spaces && text.split('/').any(|level| level == " ") {
            return Err(Error::bad_request(
                "in an address, write the wildcard `+` as %2B, and a space as %20",
            ));
        }
        match TopicFilter::new(&text) {
            Ok(filter) if filter.pattern() == text => Ok(Self(Some(text))),
            Ok(_) => Err(Error::bad_request(
                "the filter is matched against topics; leave out `$share/GROUP/`",
            )),
            Err(error) => Err(Error::bad_request(format_args!(
                "invalid filter: {error}; in an address, `#` is %23"
            ))),
        }
    }
}

fn qos(number: u8) -> Answer<QoS> {
    QoS::from_u8(number).ok_or_else(|| Error::bad_request("qos must be 0, 1 or 2"))
}

/// Finishes and logs a change even if its request is cut off.
async fn see_through<T: Send + 'static>(
    change: impl Future<Output = Answer<T>> + Send + 'static,
) -> Answer<T> {
    tokio::spawn(change).await.map_err(|_| Error::stopping())?
}

//! How a request fails, and the parts of one that can be wrong.

use std::fmt::Display;

use axum::Json;
use axum::extract::{FromRequest, FromRequestParts, Query, Request};
use axum::http::request::Parts;
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::handle::HandleError;

pub(super) type Answer<T> = Result<T, Error>;

#[derive(Debug)]
pub(super) struct Error(StatusCode, String);

impl Error {
    pub(super) fn new(status: StatusCode, cause: impl Display) -> Self {
        Self(status, cause.to_string())
    }

    pub(super) fn bad_request(cause: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, cause)
    }

    pub(super) fn not_found(cause: impl Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, cause)
    }

    pub(super) fn unavailable(cause: impl Display) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, cause)
    }

    pub(super) fn stopping() -> Self {
        Self::unavailable("the broker is stopping")
    }
}

impl From<HandleError> for Error {
    fn from(error: HandleError) -> Self {
        let status = match error {
            HandleError::InvalidTopic { .. } => StatusCode::BAD_REQUEST,
            HandleError::Refused { .. } => StatusCode::UNPROCESSABLE_ENTITY,
            HandleError::Stopped | HandleError::Disconnected { .. } => {
                StatusCode::SERVICE_UNAVAILABLE
            }
        };
        Self::new(status, error)
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let challenge =
            (self.0 == StatusCode::UNAUTHORIZED).then_some([("www-authenticate", "Bearer")]);
        (self.0, challenge, Json(json!({ "error": self.1 }))).into_response()
    }
}

/// From the query string.
pub(super) struct Params<T>(pub(super) T);

impl<T: DeserializeOwned> Params<T> {
    pub(super) fn of(uri: &Uri) -> Answer<Self> {
        let Query(params) =
            Query::try_from_uri(uri).map_err(|no| Error::bad_request(no.body_text()))?;
        Ok(Self(params))
    }
}

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Params<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Answer<Self> {
        Self::of(&parts.uri)
    }
}

/// From a body in JSON.
pub(super) struct Body<T>(pub(super) T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = Error;

    async fn from_request(request: Request, state: &S) -> Answer<Self> {
        match Json::from_request(request, state).await {
            Ok(Json(body)) => Ok(Self(body)),
            Err(no) if no.status() == StatusCode::PAYLOAD_TOO_LARGE => {
                Err(Error::new(no.status(), "the body is larger than 2 MiB"))
            }
            Err(no) => Err(Error::bad_request(no.body_text())),
        }
    }
}

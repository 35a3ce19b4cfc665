//! Bounds what readers cost together: the work of answering, and the answers that wait to be read.

use std::sync::Arc;

use axum::body::{Body, Bytes, HttpBody, to_bytes};
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::error::{Answer, Error};
use super::routes;

/// Questions that are being answered at a time. Each has at most one errand in a worker's turn.
const QUESTIONS: usize = 4;
/// Each connection may have an answer of this size waiting.
const SMALL_BYTES: usize = 64 << 10;
/// For all larger ones together. One that is larger still is let through alone.
const UNREAD_BYTES: usize = 32 << 20;

#[derive(Clone)]
pub(super) struct Rations {
    questions: Arc<Semaphore>,
    unread_bytes: Arc<Semaphore>,
}

impl Rations {
    pub(super) fn new() -> Self {
        let [questions, unread_bytes] = [QUESTIONS, UNREAD_BYTES].map(Semaphore::new).map(Arc::new);
        Self { questions, unread_bytes }
    }
}

/// Keeps its room until the last of its bytes has gone to the socket.
struct Unread {
    bytes: Bytes,
    _room: OwnedSemaphorePermit,
}

impl AsRef<[u8]> for Unread {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

pub(super) async fn ration(
    State(rations): State<Rations>,
    request: Request,
    next: Next,
) -> Answer<Response> {
    // A change may wait long for the disk, and has a short answer.
    if !request.method().is_safe() || routes::is_open(request.uri().path()) {
        return Ok(next.run(request).await);
    }
    let _turn = rations.questions.acquire().await;
    let (head, body) = next.run(request).await.into_parts();
    // A stream has no size, and bounds of its own.
    let Some(size) = body.size_hint().exact().filter(|&size| size > SMALL_BYTES as u64) else {
        return Ok(Response::from_parts(head, body));
    };
    let room = Arc::clone(&rations.unread_bytes);
    let room = room.try_acquire_many_owned(size.min(UNREAD_BYTES as u64) as u32).map_err(|_| {
        let cause = "other large answers have yet to be read; try again, or ask for less";
        Error::unavailable(cause)
    })?;
    let bytes = to_bytes(body, usize::MAX).await.expect("a body with a size is in memory");
    Ok(Response::from_parts(head, Body::from(Bytes::from_owner(Unread { bytes, _room: room }))))
}

//! Why an operation in process failed.

use dunlin_codec::{Properties, ReasonCode, TopicError};

use crate::in_process::explain;

/// Why a [`Handle`](crate::Handle) or a [`Subscription`](crate::Subscription) could not do what it
/// was asked. The reasons are for people, and their wording may change.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum HandleError {
    /// The broker has stopped. A publish that was under way may or may not have been taken over.
    #[error("the broker has stopped")]
    Stopped,
    /// The text is not a topic name, or not a topic filter.
    #[error("invalid topic: {reason}")]
    #[non_exhaustive]
    InvalidTopic {
        /// The rule that it breaks.
        reason: String,
    },
    /// The broker did not take the message, the subscription or the ban.
    #[error("the broker refused: {reason}")]
    #[non_exhaustive]
    Refused {
        /// The cause, with the option that decides it if there is one.
        reason: String,
    },
    /// The broker closed the connection and goes on running, as it does at `memory_limit`. A
    /// publish that was under way may or may not have been taken over. The handle stays usable.
    #[error("the broker closed the connection: {reason}")]
    #[non_exhaustive]
    Disconnected {
        /// The cause, as far as the broker gave one.
        reason: String,
    },
}

impl HandleError {
    pub(super) fn invalid_topic(error: TopicError) -> Self {
        Self::InvalidTopic { reason: error.to_string() }
    }

    /// What an acknowledgement with this code and these properties amounts to.
    pub(super) fn check(code: ReasonCode, properties: Properties<'_>) -> Result<(), Self> {
        if code.is_error() {
            Err(Self::Refused { reason: explain(code, properties) })
        } else {
            Ok(())
        }
    }
}

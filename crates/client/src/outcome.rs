//! What a server answered.

use std::sync::Arc;
use std::{fmt, slice};

use dunlin_codec::{Properties, PropertiesBuf, ReasonCode};

use crate::Error;
use crate::properties::find;

/// The reason codes and properties of an acknowledgement, a refusal or a DISCONNECT.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    reason: ReasonCode,
    /// Absent from nearly all acknowledgements, which then cost no allocation.
    detail: Option<Arc<Detail>>,
}

#[derive(Debug, PartialEq, Eq)]
struct Detail {
    reasons: Vec<ReasonCode>,
    properties: PropertiesBuf,
}

impl Outcome {
    pub(crate) const SUCCESS: Self = Self { reason: ReasonCode::SUCCESS, detail: None };

    #[inline]
    pub(crate) fn new(reason: ReasonCode, properties: Properties<'_>) -> Self {
        if properties.is_empty() {
            return Self { reason, detail: None };
        }
        Self::of_filters(vec![reason], properties)
    }

    pub(crate) fn of_filters(reasons: Vec<ReasonCode>, properties: Properties<'_>) -> Self {
        let failure = reasons.iter().find(|reason| reason.is_error());
        let reason = failure.or(reasons.first()).copied().unwrap_or(ReasonCode::SUCCESS);
        Self { reason, detail: Some(Arc::new(Detail { reasons, properties: properties.into() })) }
    }

    /// The reason code. For several filters it is the first failure, or else the first code.
    pub fn reason(&self) -> ReasonCode {
        self.reason
    }

    /// One code for each filter of a SUBSCRIBE or UNSUBSCRIBE, in its order; otherwise the one code.
    /// The [value](ReasonCode::value) of a subscription's success is the QoS that was granted.
    pub fn reasons(&self) -> &[ReasonCode] {
        self.detail.as_ref().map_or(slice::from_ref(&self.reason), |detail| &detail.reasons)
    }

    /// The packet's properties, such as a Server Reference.
    pub fn properties(&self) -> Properties<'_> {
        self.detail.as_ref().map_or(Properties::EMPTY, |detail| detail.properties.as_properties())
    }

    /// The server's explanation. It may hold control characters.
    pub fn reason_string(&self) -> Option<&str> {
        find!(self.properties(), ReasonString)
    }

    /// An error if nothing that was asked for succeeded.
    #[inline]
    pub(crate) fn into_result(self) -> Result<Self, Error> {
        if self.reason.is_error() && self.reasons().iter().all(|reason| reason.is_error()) {
            return Err(Error::Rejected(self));
        }
        Ok(self)
    }
}

/// Writes the reason code, and any Reason String in quotes with its control characters escaped.
impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.reason)?;
        self.reason_string().map_or(Ok(()), |text| write!(f, ", {text:?}"))
    }
}

//! One connection of a bridge: packets between the local session and the remote broker.

use std::cell::{Cell, RefCell};
use std::convert::Infallible;
use std::future::poll_fn;
use std::task::Poll;
use std::time::Duration;

use dunlin_client::{Error, Event, Events, Relay};
use dunlin_codec::{Ack, Packet, PacketId};
use tokio::task::yield_now;
use tokio::time::{Instant, sleep_until, timeout};
use tracing::warn;

use super::crossing::{Crossing, Scratch, Steps};
use super::drops::Cause;
use super::local::Connection;
use crate::in_process::{Input, explain};
use crate::printable::Printable;

/// How long a link that is to end waits for the answers that are on their way. What is left
/// unanswered is sent again on the next link.
const DRAIN_TIME: Duration = Duration::from_secs(2);

/// Why a link has ended.
#[derive(Debug, thiserror::Error)]
pub(super) enum End {
    #[error(transparent)]
    Remote(#[from] Error),
    #[error("the remote broker has no room for a message")]
    RemoteFull,
    #[error(
        "the remote broker does not acknowledge its state, which goes at QoS 0 from now on; \
         `notifications_local_only true` sends none"
    )]
    StateIgnored,
    #[error("this broker has closed its session: {0}")]
    Local(String),
    #[error("it is being stopped or changed")]
    Ordered,
    #[error("no message has crossed it for idle_timeout")]
    Idle,
    #[error("its first address answers again")]
    PrimaryIsBack,
}

/// All its futures run in one task. So each sees what the others did, and needs no waking for it.
pub(super) struct Link<'a> {
    local: &'a Connection,
    relay: &'a Relay,
    crossing: RefCell<Crossing<'a>>,
    last_message_at: Cell<Instant>,
    is_logged_in: Cell<bool>,
}

impl<'a> Link<'a> {
    pub(super) fn new(local: &'a Connection, relay: &'a Relay, crossing: Crossing<'a>) -> Self {
        let (crossing, last_message_at) = (RefCell::new(crossing), Cell::new(Instant::now()));
        Self { local, relay, crossing, last_message_at, is_logged_in: Cell::new(false) }
    }

    pub(super) fn into_crossing(self) -> Crossing<'a> {
        self.crossing.into_inner()
    }

    /// Passes packets on until either side fails, or `leave` gives a reason to end. First it releases
    /// the identifiers that are `stale` at the remote broker.
    pub(super) async fn run(&self, stale: Vec<PacketId>, leave: impl Future<Output = End>) -> End {
        let drain = async {
            let end = tokio::select! {
                biased;
                () = self.until(|| self.crossing.borrow().is_remote_full) => End::RemoteFull,
                end = leave => end,
            };
            self.crossing.borrow_mut().is_draining = true;
            _ = timeout(DRAIN_TIME, self.until(|| self.crossing.borrow().is_settled())).await;
            end
        };
        let flush = poll_fn(|context| {
            _ = self.local.poll_flush(context);
            Poll::Pending
        });
        tokio::select! {
            biased;
            Err(end) = self.pass_in() => end,
            Err(end) = self.pass_out(stale) => end,
            end = drain => end,
            end = flush => end,
        }
    }

    /// Returns once the local session is online, and so gets messages at QoS 0 too.
    pub(super) async fn logged_in(&self) {
        self.until(|| self.is_logged_in.get()).await;
    }

    /// Returns once no message has crossed for `span`, and none is on its way.
    pub(super) async fn idle(&self, span: Duration) {
        loop {
            let since = self.last_message_at.get();
            sleep_until(since + span).await;
            self.until(|| self.crossing.borrow().is_settled()).await;
            if self.last_message_at.get() == since {
                return;
            }
        }
    }

    /// Logs what the client has to tell, and never returns.
    pub(super) async fn log_events(&self, bridge: &str, mut events: Events) -> Infallible {
        while let Some(event) = events.recv().await {
            match event {
                Event::SubscriptionRefused { filter, reason, .. } => warn!(
                    "The remote broker has refused bridge {bridge} the subscription to '{}': \
                     {reason}.",
                    Printable(filter)
                ),
                Event::Oversized { topic, .. } => {
                    let drops = &mut self.crossing.borrow_mut().history.drops;
                    drops.count(Cause::LocalPacketSize, Some(&topic));
                }
                _ => {}
            }
        }
        std::future::pending().await
    }

    /// `is_met` may depend only on what the futures that [`Self::run`] polls first have done.
    async fn until(&self, is_met: impl Fn() -> bool) {
        poll_fn(|_| if is_met() { Poll::Ready(()) } else { Poll::Pending }).await;
    }

    async fn pass_out(&self, stale: Vec<PacketId>) -> Result<Infallible, End> {
        for id in stale {
            self.relay.send(&Packet::PubRel(Ack::new(id))).await?;
        }
        let (mut input, mut scratch) = (Input::default(), Scratch::default());
        while self.local.fill(&mut input).await {
            let mut has_message = false;
            for packet in input.packets() {
                match packet {
                    Packet::ConnAck(ack) if !ack.reason.is_error() => self.is_logged_in.set(true),
                    Packet::ConnAck(ack) => return Err(End::Local(ack.reason.to_string())),
                    Packet::Disconnect(last) => {
                        return Err(End::Local(explain(last.reason, last.properties)));
                    }
                    _ => has_message |= matches!(packet, Packet::Publish(_)),
                }
                let steps = self.crossing.borrow_mut().handle_local(packet, &mut scratch);
                self.take(steps).await?;
            }
            self.end_batch(has_message).await;
        }
        Err(End::Local("its log says why".to_owned()))
    }

    async fn pass_in(&self) -> Result<Infallible, End> {
        let (mut buffer, mut scratch) = (Vec::new(), Scratch::default());
        loop {
            let mut has_message = false;
            for packet in self.relay.recv(&mut buffer).await? {
                has_message |= matches!(packet, Packet::Publish(_));
                let steps = self.crossing.borrow_mut().handle_remote(packet, &mut scratch);
                self.take(steps).await?;
            }
            // Nothing more is read from the remote broker while this one is behind.
            poll_fn(|context| self.local.poll_flush(context)).await;
            self.end_batch(has_message).await;
        }
    }

    async fn take(&self, Steps { forget, to_local, to_remote }: Steps<'_>) -> Result<(), Error> {
        if let Some(packet) = to_remote {
            self.relay.send(&packet).await?;
        }
        let forget = forget.map(|id| Packet::PubRel(Ack::new(id)));
        forget.iter().chain(&to_local).for_each(|packet| self.local.send(packet));
        Ok(())
    }

    /// Lets the other direction, the client and the other bridges have their turn.
    async fn end_batch(&self, had_message: bool) {
        if had_message {
            self.last_message_at.set(Instant::now());
        }
        yield_now().await;
    }
}

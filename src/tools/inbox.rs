//! The receiving half that `sub` and `rr` share: the subscription, and all that can end the wait.

use std::io;
use std::pin::Pin;
use std::time::Duration;

use dunlin_client::{Builder, Error, Message, Subscribe, Subscription};
use dunlin_codec::{QoS, RetainHandling};
use tokio::sync::mpsc;
use tokio::time::{Sleep, sleep};

use super::failure::Failure;
use super::interrupt::{self, Interrupt};
use super::link::{Link, News};
use super::parse_nonzero_seconds;
use super::printer::{self, Printer};
use super::session::Session;

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Args {
    /// Ignore retained messages
    #[arg(short = 'R')]
    pub(super) hide_retained: bool,

    /// Exit with status 27 after this long
    #[arg(short = 'W', value_name = "SECS", value_parser = parse_nonzero_seconds)]
    timeout: Option<Duration>,

    /// Have live messages keep their retain flag (MQTT 5)
    #[arg(long)]
    retain_as_published: bool,

    /// When the broker sends retained messages: always, for a new subscription, or never (MQTT 5)
    #[arg(long, value_name = "always|new|never", value_parser = parse_retain_handling)]
    retain_handling: Option<RetainHandling>,

    #[command(flatten)]
    printer: printer::Args,
}

fn parse_retain_handling(text: &str) -> Result<RetainHandling, &'static str> {
    match text {
        "always" => Ok(RetainHandling::Always),
        "new" => Ok(RetainHandling::IfNew),
        "never" => Ok(RetainHandling::Never),
        _ => Err("expected always, new or never"),
    }
}

/// Why a tool stops listening before it is done.
pub(super) enum Stop {
    Interrupted(Interrupt),
    TimedOut,
    Denied,
    Failed(Failure),
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

pub(super) enum Arrival<T> {
    Message(Message),
    /// What the caller was waiting for besides.
    Other(T),
}

pub(super) struct Inbox<'a> {
    pub(super) link: Link,
    pub(super) printer: Printer<'a>,
    messages: Subscription,
    /// Dealt with, and acknowledged once the printer has written them.
    unacknowledged: Vec<Message>,
    alarms: Alarms,
}

impl<'a> Inbox<'a> {
    pub(super) async fn open(
        args: &'a Args,
        session: Session,
        builder: Builder,
        filters: &[String],
        qos: QoS,
    ) -> Result<Self, Failure> {
        session.note_if_not_v5("--retain-as-published", args.retain_as_published);
        session.note_if_not_v5("--retain-handling", args.retain_handling.is_some());
        // A resumed session may have other filters than these, and its messages are shown too.
        let subscribe = (filters.iter().fold(Subscribe::unmatched(), |all, one| all.and(one, qos)))
            .retain_as_published(args.retain_as_published)
            .retain_handling(args.retain_handling.unwrap_or_default())
            .properties(session.properties.subscribe.as_properties());
        let builder = builder.manual_acks(session.is_persistent);
        let messages = builder.subscribe(subscribe).map_err(|error| error.to_string())?;
        let alarms = Alarms::set(args.timeout)
            .map_err(|error| Failure::system("cannot watch for signals", &error))?;
        let printer = Printer::new(&args.printer, session.notes);
        let link = Link::start(session, builder).await?;
        Ok(Self { link, printer, messages, unacknowledged: Vec::new(), alarms })
    }

    /// Waits for the SUBACK.
    pub(super) async fn subscribed(&mut self) -> Result<(), Stop> {
        loop {
            tokio::select! {
                biased;
                stop = self.alarms.ring() => return Err(stop),
                news = self.link.news() => { news?; }
                granted = self.messages.granted() => {
                    return granted.map(drop).map_err(|error| self.stop_for(&error));
                }
            }
        }
    }

    /// Waits for `work`, and takes no message meanwhile.
    pub(super) async fn wait_for<T>(&mut self, work: impl Future<Output = T>) -> Result<T, Stop> {
        tokio::select! {
            stop = self.alarms.ring() => Err(stop),
            done = work => Ok(done),
        }
    }

    /// Prints what is pending, and then waits for a message or for `other`.
    pub(super) async fn next<T>(
        &mut self,
        other: impl Future<Output = T>,
    ) -> Result<Arrival<T>, Stop> {
        self.flush().await?;
        let mut other = std::pin::pin!(other);
        loop {
            tokio::select! {
                biased;
                stop = self.alarms.ring() => return Err(stop),
                done = &mut other => return Ok(Arrival::Other(done)),
                Ok(message) = self.messages.recv() => return Ok(Arrival::Message(message)),
                news = self.link.news() => if news? == News::FilterRefused {
                    self.subscribed().await?;
                },
            }
        }
    }

    /// A message that has arrived already, while there is room for it in the next write.
    pub(super) fn next_of_batch(&mut self) -> Option<Message> {
        if self.printer.is_full() { None } else { self.messages.try_recv().ok().flatten() }
    }

    pub(super) fn dealt_with(&mut self, message: Message) {
        if self.link.session.is_persistent && message.qos() != QoS::AtMostOnce {
            self.unacknowledged.push(message);
        }
    }

    async fn flush(&mut self) -> Result<(), Stop> {
        self.printer.flush().await.map_err(|error| match error.kind() {
            io::ErrorKind::BrokenPipe => Stop::Interrupted(Interrupt::OutputClosed),
            _ => Failure::system("cannot write to the standard output", &error).into(),
        })?;
        self.unacknowledged.drain(..).for_each(|message| message.ack());
        Ok(())
    }

    fn stop_for(&self, error: &Error) -> Stop {
        match error {
            Error::Rejected(_) | Error::Unsupported(_) => Stop::Denied,
            _ => self.link.failure(error).into(),
        }
    }

    /// Disconnects as the way of ending calls for. `unconnected` is the failure of a timeout that
    /// came before the first connection.
    pub(super) async fn close(
        mut self,
        end: Result<(), Stop>,
        unconnected: Failure,
    ) -> Result<(), Failure> {
        let has_connected = self.link.has_connected || self.link.client.connection().is_some();
        self.link.warn_of_unread_losses();
        let end = match end {
            Ok(()) => self.flush().await,
            stopped => stopped,
        };
        match end {
            Ok(()) | Err(Stop::Interrupted(Interrupt::OutputClosed)) => self.link.finish().await,
            Err(Stop::Denied) => self.link.finish().await.and(Err(Failure::denied())),
            Err(Stop::Failed(failure)) => Err(failure),
            Err(Stop::Interrupted(Interrupt::Signal)) => {
                self.link.break_off().await;
                Ok(())
            }
            Err(Stop::TimedOut) => {
                self.link.break_off().await;
                Err(if has_connected { Failure::timed_out() } else { unconnected })
            }
        }
    }
}

struct Alarms {
    interrupts: mpsc::UnboundedReceiver<Interrupt>,
    timeout: Pin<Box<Sleep>>,
}

impl Alarms {
    fn set(timeout: Option<Duration>) -> io::Result<Self> {
        let (sender, interrupts) = mpsc::unbounded_channel();
        // Nobody listens once the tool is ending.
        interrupt::watch(move |interrupt| _ = sender.send(interrupt))?;
        Ok(Self { interrupts, timeout: Box::pin(sleep(timeout.unwrap_or(Duration::MAX))) })
    }

    /// Cancel-safe.
    async fn ring(&mut self) -> Stop {
        tokio::select! {
            biased;
            Some(interrupt) = self.interrupts.recv() => Stop::Interrupted(interrupt),
            () = &mut self.timeout => Stop::TimedOut,
        }
    }
}

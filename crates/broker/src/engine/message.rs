//! Application messages: borrowed while they are routed, owned only when they have to wait.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use dunlin_codec::{QoS, Version};

use super::time::Millis;
use crate::bounds::{LARGE_MESSAGE_BYTES, MESSAGE_OVERHEAD_BYTES};

/// Expiry (8 bytes), length of the properties (4), length of the topic (2), QoS and retain (1).
const FLAT_HEADER_BYTES: usize = 15;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct MessageView<'a> {
    pub(crate) topic: &'a [u8],
    /// The 5.0 properties that are passed through unaltered, in wire form.
    pub(crate) properties: &'a [u8],
    pub(crate) payload: &'a [u8],
    pub(crate) qos: QoS,
    pub(crate) retain: bool,
    pub(crate) expires_at: Millis,
}

impl<'a> MessageView<'a> {
    #[inline]
    pub(crate) fn flat_len(&self) -> usize {
        FLAT_HEADER_BYTES + self.content_bytes()
    }

    #[inline]
    pub(crate) fn content_bytes(&self) -> usize {
        self.topic.len() + self.properties.len() + self.payload.len()
    }

    /// What it would weigh in a queue.
    pub(crate) fn held_bytes(&self) -> usize {
        MESSAGE_OVERHEAD_BYTES + self.flat_len()
    }

    #[inline]
    pub(crate) fn is_large(&self) -> bool {
        self.flat_len() >= LARGE_MESSAGE_BYTES
    }

    /// Appends the message as one run of bytes.
    pub(crate) fn write_flat(&self, out: &mut Vec<u8>) {
        let mut header = [0; FLAT_HEADER_BYTES];
        header[..8].copy_from_slice(&self.expires_at.0.to_le_bytes());
        header[8..12].copy_from_slice(&(self.properties.len() as u32).to_le_bytes());
        header[12..14].copy_from_slice(&(self.topic.len() as u16).to_le_bytes());
        header[14] = (self.qos as u8) << 1 | u8::from(self.retain);
        out.reserve(self.flat_len());
        out.extend_from_slice(&header);
        out.extend_from_slice(self.topic);
        out.extend_from_slice(self.properties);
        out.extend_from_slice(self.payload);
    }

    /// Reads what [`Self::write_flat`] wrote.
    #[inline]
    pub(crate) fn from_flat(flat: &'a [u8]) -> Option<Self> {
        let (expires_at, rest) = flat.split_first_chunk()?;
        let (properties_len, rest) = rest.split_first_chunk()?;
        let (topic_len, rest) = rest.split_first_chunk()?;
        let (flags, rest) = rest.split_first()?;
        let (topic, rest) = rest.split_at_checked(usize::from(u16::from_le_bytes(*topic_len)))?;
        let (properties, payload) =
            rest.split_at_checked(u32::from_le_bytes(*properties_len) as usize)?;
        Some(Self {
            topic,
            properties,
            payload,
            qos: QoS::from_u8(flags >> 1)?,
            retain: flags & 1 != 0,
            expires_at: Millis(u64::from_le_bytes(*expires_at)),
        })
    }
}

/// A message in an allocation of its own, so that it pins no read buffer. Clones share it.
#[derive(Clone, Debug)]
pub(crate) struct Message(Storage);

#[derive(Clone, Debug)]
enum Storage {
    /// Counted against `memory_limit` by each holder, which needs no atomic operation.
    Small(Arc<[u8]>),
    /// A small one for a single holder, which spares it every atomic operation. Clones copy it.
    Sole(Box<[u8]>),
    /// Counted once, or a firmware image for a fleet would seem to fill the memory.
    Large(Arc<Large>),
}

#[derive(Debug)]
struct Large {
    flat: Vec<u8>,
    total_bytes: Arc<AtomicUsize>,
}

impl Drop for Large {
    fn drop(&mut self) {
        self.total_bytes.fetch_sub(self.flat.len(), Ordering::Relaxed);
    }
}

impl Message {
    #[inline]
    pub(crate) fn flat(&self) -> &[u8] {
        match &self.0 {
            Storage::Small(flat) => flat,
            Storage::Sole(flat) => flat,
            Storage::Large(large) => &large.flat,
        }
    }

    #[inline]
    pub(crate) fn view(&self) -> MessageView<'_> {
        MessageView::from_flat(self.flat()).expect("a message is made from a view")
    }

    #[inline]
    pub(crate) fn weight(&self) -> Weight {
        let bytes = MESSAGE_OVERHEAD_BYTES + self.flat().len();
        match &self.0 {
            Storage::Small(_) | Storage::Sole(_) => Weight { bytes, own_bytes: bytes },
            Storage::Large(_) => Weight { bytes, own_bytes: MESSAGE_OVERHEAD_BYTES },
        }
    }
}

/// What holding something costs.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Weight {
    /// Counts towards the holder's own limits, and says how large a holder it is.
    pub(crate) bytes: usize,
    /// The part that is not already counted with the large messages.
    pub(crate) own_bytes: usize,
}

impl Weight {
    pub(crate) const NONE: Self = Self { bytes: 0, own_bytes: 0 };
}

impl std::ops::AddAssign for Weight {
    fn add_assign(&mut self, other: Self) {
        self.bytes += other.bytes;
        self.own_bytes += other.own_bytes;
    }
}

impl std::ops::SubAssign for Weight {
    fn sub_assign(&mut self, other: Self) {
        self.bytes -= other.bytes;
        self.own_bytes -= other.own_bytes;
    }
}

/// Turns views into messages.
#[derive(Debug)]
pub(crate) struct MessageMaker {
    scratch: Vec<u8>,
    large_bytes: Arc<AtomicUsize>,
}

impl MessageMaker {
    /// Large messages are counted in `large_bytes` for as long as they live.
    pub(crate) fn new(large_bytes: Arc<AtomicUsize>) -> Self {
        Self { scratch: Vec::new(), large_bytes }
    }

    pub(crate) fn make(&mut self, view: &MessageView<'_>) -> Message {
        if view.is_large() {
            let mut flat = Vec::with_capacity(view.flat_len());
            view.write_flat(&mut flat);
            self.large_bytes.fetch_add(flat.len(), Ordering::Relaxed);
            let total_bytes = Arc::clone(&self.large_bytes);
            return Message(Storage::Large(Arc::new(Large { flat, total_bytes })));
        }
        self.scratch.clear();
        view.write_flat(&mut self.scratch);
        Message(Storage::Small(self.scratch.as_slice().into()))
    }
}

/// Where a small PUBLISH has the parts of its message.
#[derive(Clone, Copy, Debug)]
pub(super) struct PacketLayout {
    topic_start: u16,
    topic_len: u16,
    properties_len: u16,
    payload_len: u16,
    version: Version,
    qos: QoS,
    retain: bool,
}

impl PacketLayout {
    #[inline]
    pub(super) fn read(self, packet: &[u8]) -> Publication<'_> {
        let Self { version, qos, retain, .. } = self;
        let (head, payload) = packet.split_at(packet.len() - usize::from(self.payload_len));
        let topic = &head[usize::from(self.topic_start)..][..usize::from(self.topic_len)];
        let properties = &head[head.len() - usize::from(self.properties_len)..];
        let view =
            MessageView { topic, properties, payload, qos, retain, expires_at: Millis::NEVER };
        Publication { packet: Some((version, packet)), ..Publication::new(view) }
    }
}

/// A message on its way to its receivers. It is allocated at most once, and only if one keeps it.
#[derive(Debug)]
pub(super) struct Publication<'a> {
    pub(super) view: MessageView<'a>,
    /// The PUBLISH that brought it, if that says no more and no less than `view`.
    pub(super) packet: Option<(Version, &'a [u8])>,
    /// The incarnation of the session that published it, for No Local.
    pub(super) origin: u64,
    /// How many receivers it has, roughly: it decides between copying and sharing.
    pub(super) copies: usize,
    /// Whether a crash could have it routed again until this turn's records are safe. It is not
    /// sent at QoS 2 before they are.
    pub(super) awaits_journal: bool,
    /// Whether it is the last message in the journal, so that deliveries can refer to it.
    pub(super) is_recorded: bool,
    owned: Option<Cow<'a, Message>>,
}

impl<'a> Publication<'a> {
    /// No session has this incarnation.
    pub(super) const NO_ORIGIN: u64 = 0;

    #[inline]
    pub(super) fn new(view: MessageView<'a>) -> Self {
        Self {
            view,
            packet: None,
            origin: Self::NO_ORIGIN,
            copies: 1,
            awaits_journal: false,
            is_recorded: false,
            owned: None,
        }
    }

    #[inline]
    pub(super) fn of(message: &'a Message) -> Self {
        Self { owned: Some(Cow::Borrowed(message)), ..Self::new(message.view()) }
    }

    #[inline]
    pub(super) fn is_owned(&self) -> bool {
        self.owned.is_some()
    }

    /// The message must not be large.
    #[inline]
    pub(super) fn packet_with_layout(&self) -> Option<(&'a [u8], PacketLayout)> {
        let ((version, packet), view) = (self.packet?, &self.view);
        let layout = PacketLayout {
            topic_start: packet.element_offset(view.topic.first()?)? as u16,
            topic_len: view.topic.len() as u16,
            properties_len: view.properties.len() as u16,
            payload_len: view.payload.len() as u16,
            version,
            qos: view.qos,
            retain: view.retain,
        };
        Some((packet, layout))
    }

    /// For a receiver that only keeps it in case it has to be sent again.
    pub(super) fn keep(&mut self, maker: &mut MessageMaker) -> Message {
        if self.copies > 1 || self.is_owned() || self.view.is_large() {
            return self.share(maker);
        }
        let mut flat = Vec::with_capacity(self.view.flat_len());
        self.view.write_flat(&mut flat);
        Message(Storage::Sole(flat.into()))
    }

    pub(super) fn share(&mut self, maker: &mut MessageMaker) -> Message {
        Message::clone(self.owned.get_or_insert_with(|| Cow::Owned(maker.make(&self.view))))
    }
}

//! Explains an MQTT packet field by field, be it valid or not.
//!
//! This crate serves `dunlin decode` and the broker's trace. It has no stable API: any release may
//! change or remove any item.
//!
//! ```
//! use dunlin_dissect::{Cut, Dialect, Explanation};
//!
//! let packet = Explanation::of(b"\x30\x05\0\x01#hi", Cut::InputEnds, &mut Dialect::new(None));
//! assert_eq!(packet.fields[3].name, "Topic Name");
//! assert_eq!(packet.faults[0].rule.as_deref(), Some("MQTT-3.3.2-2"));
//! ```

// Two readers go over a packet. `layout` names its bytes and reads on past whatever is only
// forbidden. The codec, through `fault`, alone decides whether it is valid.
mod cursor;
mod dialect;
mod fault;
mod field;
mod flags;
mod keys;
mod layout;
mod properties;
mod secrets;

use dunlin_codec::{FixedHeader, PacketType, Version};

use self::cursor::Cursor;
pub use self::dialect::Dialect;
pub use self::fault::Fault;
pub use self::field::{Bits, Field, Value};

/// Why the end of a packet is missing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Cut {
    /// Nothing accounts for it, so it is a fault of the packet.
    InputEnds,
    /// The recording was stopped.
    CaptureEnds,
    /// The connection was closed.
    ConnectionEnds,
    /// The rest was sent and not recorded.
    Gap,
    /// No more is kept of one packet.
    TooLong,
    /// No more is kept of all packets together.
    OutOfRoom,
}

/// One packet, taken apart.
#[derive(Debug)]
#[non_exhaustive]
pub struct Explanation<'a> {
    /// As much of the packet as there is, secrets included.
    pub bytes: &'a [u8],
    /// The length that its header announces for the whole packet.
    pub len: Option<usize>,
    /// Whether the next packet can be expected where that length says.
    pub has_credible_len: bool,
    /// Why `bytes` is shorter than that, if it is.
    pub cut: Option<Cut>,
    /// `None` if the first byte names none.
    pub packet_type: Option<PacketType>,
    /// The version that it was read in.
    pub version: Version,
    /// Whether neither a CONNECT nor the caller has named that.
    pub version_is_assumed: bool,
    /// In order, and together covering all of `bytes`.
    pub fields: Vec<Field>,
    /// Empty for a valid packet.
    pub faults: Vec<Fault>,
}

impl<'a> Explanation<'a> {
    /// `bytes` ends with its packet at the latest; `cause` says why if earlier.
    ///
    /// # Panics
    ///
    /// If `bytes` is empty.
    pub fn of(bytes: &'a [u8], cause: Cut, dialect: &mut Dialect) -> Self {
        let header = FixedHeader::parse(bytes);
        let len = header.ok().flatten().map(|header| header.packet_len());
        let is_cut = header.is_ok() && len.is_none_or(|len| len > bytes.len());
        let packet_type = type_of(bytes[0]);
        let (version, version_is_assumed) = dialect.version_of(bytes, packet_type);

        let mut cursor = Cursor::new(bytes, len.unwrap_or(usize::MAX));
        layout::read(&mut cursor, packet_type, version);
        let (fields, overrun) = cursor.finish();
        // A list of properties has a length of its own, so what is unread there casts no doubt.
        let is_stray = |field: &Field| field.value == Value::Unread && !field.is_in_properties;
        let has_stray_bytes = fields.iter().any(is_stray);

        let mut packet = Self {
            bytes,
            len,
            has_credible_len: true,
            cut: is_cut.then_some(cause),
            packet_type,
            version,
            version_is_assumed,
            fields,
            faults: Vec::new(),
        };
        packet.faults = fault::find(&packet, overrun);
        packet.has_credible_len =
            packet.faults.is_empty() || (overrun.is_none() && !has_stray_bytes);
        packet
    }

    /// Marks passwords and authentication data, and in a doubtful packet all that could be such.
    pub fn mask_secrets(&mut self) {
        secrets::mask(self);
    }

    /// The bytes of `field` that may be shown.
    pub fn visible(&self, field: &Field) -> &'a [u8] {
        &self.bytes[field.range.start..field.range.end - field.masked_len]
    }
}

fn type_of(first_byte: u8) -> Option<PacketType> {
    FixedHeader::parse(&[first_byte, 0]).ok().flatten().map(|header| header.packet_type())
}

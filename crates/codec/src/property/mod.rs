//! Lists of 5.0 properties, kept as the bytes that carry them.

mod id;
mod value;

use alloc::vec::Vec;
use core::{fmt, iter};

use id::IdSet;
pub(crate) use id::{Owner, PropertyId};
pub use value::Property;

use crate::error::Field;
use crate::wire::varint::CONTINUES;
use crate::wire::{Reader, Sink};
use crate::{DecodeError, DecodeErrorKind as Kind, EncodeError, Version};

/// A view of well-formed properties, in the order in which they were sent.
///
/// Build a list with [`PropertiesBuf`]. Two lists are equal when their bytes are.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Properties<'a>(&'a [u8]);

impl<'a> Properties<'a> {
    /// No properties, which is what every 3.x packet has.
    pub const EMPTY: Self = Self(&[]);

    /// Checks bytes such as [`as_bytes`](Self::as_bytes) returns.
    ///
    /// # Errors
    ///
    /// An unknown property, or a value that it can never have; offsets count from the start of
    /// `bytes`. Whether a property suits a packet, and may repeat in it, is checked at encoding.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, DecodeError> {
        let mut reader = Reader::detached(bytes);
        while !reader.is_empty() {
            read_property(&mut reader)?;
        }
        Ok(Self(bytes))
    }

    /// Whether there are no properties.
    #[inline]
    pub const fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The properties as they stand in a packet, without the Property Length before them.
    #[inline]
    pub const fn as_bytes(&self) -> &'a [u8] {
        self.0
    }

    /// Each property in turn.
    pub fn iter(&self) -> impl Iterator<Item = Property<'a>> + Clone + use<'a> {
        let mut reader = Reader::detached(self.0);
        iter::from_fn(
            move || if reader.is_empty() { None } else { read_property(&mut reader).ok() },
        )
    }

    /// Reads a Property Length and the properties after it; in 3.x, nothing.
    #[inline]
    pub(crate) fn read(reader: &mut Reader<'a>, owner: Owner) -> Result<Self, DecodeError> {
        if !reader.is_v5() {
            return Ok(Self::EMPTY);
        }
        // The reader is passed on by value, so that the common case can keep it in registers.
        let (properties, len) = match reader.rest() {
            [0, ..] => (Self::EMPTY, 1),
            _ => Self::read_list(*reader, owner)?,
        };
        reader.section(len);
        Ok(properties)
    }

    /// If `bytes` start with a Property Length and a list of one valid Subscription Identifier of
    /// up to three bytes, returns the list and what follows it.
    #[inline(always)]
    pub(crate) fn split_lone_subscription_id(bytes: &'a [u8]) -> Option<(Self, &'a [u8])> {
        const ID: u8 = PropertyId::SubscriptionIdentifier as u8;
        // A last byte of zero would be padding, or the identifier 0.
        let (list, rest) = match bytes {
            [2, ID, 1..CONTINUES, ..] => bytes[1..].split_at(2),
            [3, ID, (CONTINUES..), 1..CONTINUES, ..] => bytes[1..].split_at(3),
            [4, ID, (CONTINUES..), (CONTINUES..), 1..CONTINUES, ..] => bytes[1..].split_at(4),
            _ => return None,
        };
        Some((Self(list), rest))
    }

    /// Returns the properties and how many bytes they take together with their length.
    fn read_list(mut reader: Reader<'a>, owner: Owner) -> Result<(Self, usize), DecodeError> {
        let offset = reader.offset();
        // [MQTT5-2.2.2-1]
        let len = reader.varint(Field::PropertyLength)?;
        let Some(list) = reader.section(len as usize) else {
            return Err(reader.error_at(offset, Field::PropertyLength, Kind::Truncated));
        };
        check_list(list, owner)?;
        Ok((Self(list.rest()), reader.offset() - offset))
    }

    #[inline]
    pub(crate) fn check(self, owner: Owner, version: Version) -> Result<(), EncodeError> {
        if version != Version::V5 || self.is_empty() {
            return Ok(());
        }
        check_list(Reader::detached(self.0), owner)
            .map_err(|error| EncodeError::Forbidden { field: error.field(), kind: error.kind() })
    }

    /// Writes the Property Length and the properties; in 3.x, nothing.
    #[inline]
    pub(crate) fn write(self, version: Version, sink: &mut impl Sink) {
        if version == Version::V5 {
            sink.varint(self.0.len());
            sink.bytes(self.0);
        }
    }
}

impl fmt::Debug for Properties<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

#[inline(always)]
fn read_id(reader: &mut Reader<'_>) -> Result<PropertyId, DecodeError> {
    reader.checked(Field::PropertyId, Reader::varint, |id| {
        PropertyId::from_u32(id).ok_or(Kind::UnknownProperty)
    })
}

fn read_property<'a>(reader: &mut Reader<'a>) -> Result<Property<'a>, DecodeError> {
    Property::read(read_id(reader)?, reader)
}

fn check_list(mut list: Reader<'_>, owner: Owner) -> Result<(), DecodeError> {
    let mut seen = IdSet::default();
    while !list.is_empty() {
        let offset = list.offset();
        let id = read_id(&mut list)?;
        if !id.may_stand_in(owner) {
            return Err(list.error_at(offset, Field::Property(id), Kind::MisplacedProperty));
        }
        if seen.contains(id) && !id.may_repeat_in(owner) {
            return Err(list.error_at(offset, Field::Property(id), Kind::RepeatedProperty));
        }
        seen.insert(id);
        Property::read(id, &mut list)?;
    }

    let method = PropertyId::AuthenticationMethod;
    let needs_method = owner == Owner::Auth
        || (owner == Owner::Connect && seen.contains(PropertyId::AuthenticationData));
    if needs_method && !seen.contains(method) {
        return Err(list.error(Field::Property(method), Kind::MissingAuthenticationMethod));
    }
    Ok(())
}

/// An owned list of properties, for building a packet or keeping those of one.
///
/// ```
/// use dunlin_codec::{PropertiesBuf, Property};
///
/// let mut properties = PropertiesBuf::default();
/// properties.push(Property::ReceiveMaximum(20))?;
/// assert_eq!(properties.as_properties().as_bytes(), [0x21, 0, 20]);
/// # Ok::<(), dunlin_codec::EncodeError>(())
/// ```
#[derive(Clone, Default, PartialEq, Eq)]
pub struct PropertiesBuf(Vec<u8>);

impl PropertiesBuf {
    /// Appends `property`.
    ///
    /// # Errors
    ///
    /// A value that is too long or out of range, or a string with U+0000. The list stays as it was.
    pub fn push(&mut self, property: Property<'_>) -> Result<(), EncodeError> {
        property.check()?;
        property.write(&mut self.0);
        Ok(())
    }

    /// Removes every property and keeps the memory.
    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// The view that packets take.
    #[inline]
    pub fn as_properties(&self) -> Properties<'_> {
        Properties(&self.0)
    }
}

impl From<Properties<'_>> for PropertiesBuf {
    fn from(properties: Properties<'_>) -> Self {
        Self(properties.0.to_vec())
    }
}

impl fmt::Debug for PropertiesBuf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_properties().fmt(f)
    }
}

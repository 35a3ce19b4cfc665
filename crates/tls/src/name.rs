//! Distinguished names as text, letter for letter as `openssl x509 -nameopt RFC2253` prints them.
//! Access lists hold such text, so any difference would change who may do what.

use x509_parser::asn1_rs::{Any, Tag, ToDer};
use x509_parser::x509::{AttributeTypeAndValue, X509Name};

const SHORT_NAMES: &[(&str, &str)] = &[
    ("2.5.4.3", "CN"),
    ("2.5.4.4", "SN"),
    ("2.5.4.5", "serialNumber"),
    ("2.5.4.6", "C"),
    ("2.5.4.7", "L"),
    ("2.5.4.8", "ST"),
    ("2.5.4.9", "street"),
    ("2.5.4.10", "O"),
    ("2.5.4.11", "OU"),
    ("2.5.4.12", "title"),
    ("2.5.4.13", "description"),
    ("2.5.4.15", "businessCategory"),
    ("2.5.4.16", "postalAddress"),
    ("2.5.4.17", "postalCode"),
    ("2.5.4.18", "postOfficeBox"),
    ("2.5.4.20", "telephoneNumber"),
    ("2.5.4.41", "name"),
    ("2.5.4.42", "GN"),
    ("2.5.4.43", "initials"),
    ("2.5.4.44", "generationQualifier"),
    ("2.5.4.45", "x500UniqueIdentifier"),
    ("2.5.4.46", "dnQualifier"),
    ("2.5.4.65", "pseudonym"),
    ("2.5.4.72", "role"),
    ("2.5.4.97", "organizationIdentifier"),
    ("0.9.2342.19200300.100.1.1", "UID"),
    ("0.9.2342.19200300.100.1.3", "mail"),
    ("0.9.2342.19200300.100.1.25", "DC"),
    ("1.2.840.113549.1.9.1", "emailAddress"),
    ("1.2.840.113549.1.9.2", "unstructuredName"),
    ("1.2.840.113549.1.9.8", "unstructuredAddress"),
    ("1.3.6.1.4.1.311.60.2.1.1", "jurisdictionL"),
    ("1.3.6.1.4.1.311.60.2.1.2", "jurisdictionST"),
    ("1.3.6.1.4.1.311.60.2.1.3", "jurisdictionC"),
];

/// The result is printable ASCII, whatever the name holds.
pub(crate) fn rfc_2253(name: &X509Name) -> String {
    let parts = name.iter().map(|part| join_backwards(part.iter().map(attribute), "+"));
    join_backwards(parts, ",")
}

pub(crate) fn text(value: &Any) -> Option<String> {
    match value.tag() {
        Tag::Utf8String => String::from_utf8(value.data.to_vec()).ok(),
        Tag::PrintableString
        | Tag::Ia5String
        | Tag::NumericString
        | Tag::VisibleString
        | Tag::T61String => Some(value.data.iter().copied().map(char::from).collect()),
        Tag::BmpString => encoding_rs::UTF_16BE
            .decode_without_bom_handling_and_without_replacement(value.data)
            .map(String::from),
        _ => None,
    }
}

fn join_backwards(parts: impl Iterator<Item = String>, separator: &str) -> String {
    let mut parts: Vec<_> = parts.collect();
    parts.reverse();
    parts.join(separator)
}

fn attribute(attribute: &AttributeTypeAndValue) -> String {
    let (id, value) = (attribute.attr_type().to_id_string(), attribute.attr_value());
    let short_name = SHORT_NAMES.iter().find(|(known, _)| *known == id).map(|(_, name)| *name);
    if let (Some(name), Some(text)) = (short_name, text(value)) {
        return format!("{name}={}", escape(&text));
    }
    let hex = data_encoding::HEXUPPER.encode(&value.to_der_vec().unwrap_or_default());
    format!("{}=#{hex}", short_name.unwrap_or(&id))
}

fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for (at, byte) in text.bytes().enumerate() {
        let is_special = match byte {
            b' ' => at == 0 || at + 1 == text.len(),
            b'#' => at == 0,
            _ => b",+\"\\<>;".contains(&byte),
        };
        match byte {
            _ if is_special => escaped.extend(['\\', byte.into()]),
            b' '..=b'~' => escaped.push(byte.into()),
            _ => escaped += &format!("\\{byte:02X}"),
        }
    }
    escaped
}

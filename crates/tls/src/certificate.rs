//! What is read from a certificate of any X.509 version, and its signatures.

use std::net::IpAddr;
use std::sync::LazyLock;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rustls::crypto::WebPkiSupportedAlgorithms;
use rustls::pki_types::{SignatureVerificationAlgorithm, SubjectPublicKeyInfoDer};
use webpki::RawPublicKeyEntity;
use x509_parser::asn1_rs::{Any, FromDer};
use x509_parser::prelude::{ASN1Time, GeneralName, X509Certificate, X509Version};

use crate::name;

pub(crate) static ALGORITHMS: LazyLock<WebPkiSupportedAlgorithms> =
    LazyLock::new(|| crate::provider().signature_verification_algorithms);

/// Times are seconds since 1970.
pub(crate) fn now_secs() -> i64 {
    let since = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    since.as_secs().try_into().unwrap_or(i64::MAX)
}

pub(crate) fn system_time(secs: i64) -> Option<SystemTime> {
    UNIX_EPOCH.checked_add(Duration::from_secs(secs.try_into().ok()?))
}

pub(crate) fn date(secs: i64) -> String {
    ASN1Time::from_timestamp(secs).map_or_else(|_| secs.to_string(), |time| time.to_string())
}

pub(crate) struct Certificate<'a>(X509Certificate<'a>);

impl<'a> Certificate<'a> {
    pub(crate) fn parse(der: &'a [u8]) -> Option<Self> {
        let (rest, parsed) = X509Certificate::from_der(der).ok()?;
        let is_sound = rest.is_empty()
            && parsed.signature == parsed.signature_algorithm
            && (parsed.version == X509Version::V3 || parsed.extensions().is_empty());
        is_sound.then_some(Self(parsed))
    }

    pub(crate) fn is_v1(&self) -> bool {
        self.0.version == X509Version::V1
    }

    pub(crate) fn is_self_issued(&self) -> bool {
        self.subject() == self.issuer()
    }

    /// A v1 certificate cannot say that it is a CA's, so only a root counts as one.
    pub(crate) fn may_issue(&self) -> bool {
        if self.is_v1() {
            return self.is_self_issued();
        }
        let usage = self.0.key_usage();
        self.0.is_ca() && usage.is_ok_and(|usage| usage.is_none_or(|one| one.value.key_cert_sign()))
    }

    pub(crate) fn may_sign_ocsp(&self) -> bool {
        matches!(self.0.extended_key_usage(), Ok(Some(usage)) if usage.value.ocsp_signing)
    }

    pub(crate) fn has_name_constraints(&self) -> bool {
        !matches!(self.0.name_constraints(), Ok(None))
    }

    pub(crate) fn subject(&self) -> &'a [u8] {
        self.0.tbs_certificate.subject.as_raw()
    }

    pub(crate) fn issuer(&self) -> &'a [u8] {
        self.0.tbs_certificate.issuer.as_raw()
    }

    pub(crate) fn subject_text(&self) -> String {
        name::rfc_2253(self.0.subject())
    }

    pub(crate) fn issuer_text(&self) -> String {
        name::rfc_2253(self.0.issuer())
    }

    pub(crate) fn common_name(&self) -> Option<String> {
        name::text(self.0.subject().iter_common_name().next()?.attr_value())
    }

    fn alternative_names(&self) -> &[GeneralName<'a>] {
        let extension = self.0.subject_alternative_name().ok().flatten();
        extension.map_or(&[], |extension| &extension.value.general_names)
    }

    /// The DNS names, or else the common name, in lower case.
    pub(crate) fn host_names(&self) -> Vec<String> {
        let host = |name: &GeneralName| match name {
            GeneralName::DNSName(host) => Some(host.to_ascii_lowercase()),
            _ => None,
        };
        let mut hosts: Vec<_> = self.alternative_names().iter().filter_map(host).collect();
        if hosts.is_empty() {
            hosts.extend(self.common_name().map(|name| name.to_ascii_lowercase()));
        }
        hosts
    }

    /// The DNS names and IP addresses among its subject alternative names.
    pub(crate) fn alternative_hosts(&self) -> Vec<String> {
        let host = |name: &GeneralName| match *name {
            GeneralName::DNSName(host) => Some(host.to_owned()),
            GeneralName::IPAddress(bytes) => {
                let v4 = <[u8; 4]>::try_from(bytes).map(IpAddr::from);
                let address = v4.or_else(|_| <[u8; 16]>::try_from(bytes).map(IpAddr::from));
                Some(address.ok()?.to_string())
            }
            _ => None,
        };
        self.alternative_names().iter().filter_map(host).collect()
    }

    pub(crate) fn serial(&self) -> &'a [u8] {
        bare_serial(self.0.tbs_certificate.raw_serial())
    }

    /// As a SubjectPublicKeyInfo.
    pub(crate) fn key(&self) -> &'a [u8] {
        self.0.tbs_certificate.subject_pki.raw
    }

    /// Without its algorithm.
    pub(crate) fn bare_key(&self) -> &[u8] {
        &self.0.tbs_certificate.subject_pki.subject_public_key.data
    }

    pub(crate) fn not_before_secs(&self) -> i64 {
        self.0.validity.not_before.timestamp()
    }

    pub(crate) fn not_after_secs(&self) -> i64 {
        self.0.validity.not_after.timestamp()
    }

    pub(crate) fn check_signature(&self, issuer_key: &[u8]) -> Result<(), BadSignature> {
        check_signed(self.0.as_raw(), issuer_key)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum BadSignature {
    Wrong,
    UnknownAlgorithm,
}

/// Checks a certificate or a revocation list: both are a body, an algorithm and a signature.
pub(crate) fn check_signed(der: &[u8], key: &[u8]) -> Result<(), BadSignature> {
    check_fields(Any::from_der(der).map_err(|_| BadSignature::Wrong)?.1.data, key)
}

/// The same for those three without the sequence around them.
pub(crate) fn check_fields(fields: &[u8], key: &[u8]) -> Result<(), BadSignature> {
    let split = || {
        let (after_body, _) = Any::from_der(fields).ok()?;
        let [algorithm, bits] = elements(after_body)?.try_into().ok()?;
        let body = fields.strip_suffix(after_body)?;
        Some((body, algorithm.data, bits.data.strip_prefix(&[0])?))
    };
    let (body, algorithm, signature) = split().ok_or(BadSignature::Wrong)?;
    let mut candidates =
        ALGORITHMS.all.iter().filter(|one| *one.signature_alg_id() == *algorithm).peekable();
    candidates.peek().ok_or(BadSignature::UnknownAlgorithm)?;
    let is_right = candidates.any(|&candidate| has_signed(key, candidate, body, signature));
    if is_right { Ok(()) } else { Err(BadSignature::Wrong) }
}

/// False too if the algorithm is for another kind of key.
pub(crate) fn has_signed(
    key: &[u8],
    algorithm: &dyn SignatureVerificationAlgorithm,
    message: &[u8],
    signature: &[u8],
) -> bool {
    RawPublicKeyEntity::try_from(&SubjectPublicKeyInfoDer::from(key))
        .and_then(|key| key.verify_signature(algorithm, message, signature))
        .is_ok()
}

/// The DER values that follow each other in `bytes`.
pub(crate) fn elements(mut bytes: &[u8]) -> Option<Vec<Any<'_>>> {
    let mut all = Vec::new();
    while !bytes.is_empty() {
        let (rest, element) = Any::from_der(bytes).ok()?;
        all.push(element);
        bytes = rest;
    }
    Some(all)
}

/// Without leading zeros, on which issuers disagree.
pub(crate) fn bare_serial(serial: &[u8]) -> &[u8] {
    &serial[serial.iter().take_while(|&&byte| byte == 0).count()..]
}

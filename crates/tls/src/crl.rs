//! Certificate revocation lists, of version 1 or 2.

use std::collections::HashSet;
use std::path::Path;
use std::sync::OnceLock;

use rustls::pki_types::CertificateRevocationListDer;
use x509_parser::prelude::{CertificateRevocationList, FromDer, ParsedExtension, X509Extension};

use crate::certificate::{Certificate, bare_serial, check_signed};
use crate::{Error, file, name};

pub(crate) struct Crl {
    der: CertificateRevocationListDer<'static>,
    pub(crate) issuer: Box<[u8]>,
    pub(crate) issuer_text: String,
    pub(crate) next_update_secs: i64,
    serials: HashSet<Box<[u8]>>,
    /// The key that was found to have signed it. That of an intermediate CA may only become known
    /// when a client presents it.
    signer: OnceLock<Box<[u8]>>,
}

impl Crl {
    pub(crate) fn load_all(path: Option<&Path>) -> Result<Vec<Self>, Error> {
        let Some(path) = path else { return Ok(Vec::new()) };
        let all = file::crls(path)?.into_iter().map(Self::parse);
        all.collect::<Result<_, _>>().map_err(|cause| Error::in_file(path, cause))
    }

    fn parse(der: CertificateRevocationListDer<'static>) -> Result<Self, &'static str> {
        let (_, list) =
            CertificateRevocationList::from_der(&der).map_err(|_| "a CRL in it is malformed")?;
        if !list.extensions().iter().all(is_understood) {
            return Err("delta, indirect and other special CRLs are not supported; give full ones");
        }
        let entries = list.iter_revoked_certificates();
        Ok(Self {
            issuer: list.issuer().as_raw().into(),
            issuer_text: name::rfc_2253(list.issuer()),
            next_update_secs: list.next_update().map_or(i64::MAX, |time| time.timestamp()),
            serials: entries.map(|entry| bare_serial(entry.raw_serial()).into()).collect(),
            signer: OnceLock::new(),
            der,
        })
    }

    pub(crate) fn is_from(&self, issuer: &Certificate) -> bool {
        if *self.issuer != *issuer.subject() {
            return false;
        }
        if self.signer.get().is_none() && check_signed(&self.der, issuer.key()).is_ok() {
            self.signer.get_or_init(|| issuer.key().into());
        }
        self.signer.get().is_some_and(|signer| **signer == *issuer.key())
    }

    pub(crate) fn lists(&self, certificate: &Certificate) -> bool {
        self.serials.contains(certificate.serial())
    }
}

impl PartialEq for Crl {
    fn eq(&self, other: &Self) -> bool {
        self.der == other.der
    }
}

fn is_understood(extension: &X509Extension) -> bool {
    match extension.parsed_extension() {
        ParsedExtension::IssuingDistributionPoint(point) => {
            !point.indirect_crl && point.only_some_reasons.is_none()
        }
        _ => !extension.critical,
    }
}

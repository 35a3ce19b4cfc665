//! Decides whether a peer's chain of certificates is to be believed.
//!
//! First a [`Path`] of signatures to a configured CA is found, by webpki wherever it can. Dates and
//! revocation are then checked along that path here, alike for every version of X.509, and can be
//! checked again later without a public-key operation.

use std::sync::Arc;
use std::time::SystemTime;

use rustls::pki_types::{CertificateDer, TrustAnchor, UnixTime};
use webpki::{EndEntityCert, KeyUsage};

use crate::Error;
use crate::certificate::{ALGORITHMS, Certificate, date, now_secs, system_time};
use crate::crl::Crl;
use crate::refusal::{Flaw, Party, Refusal};

/// Far more than a real chain has, and few enough to bound the work on one.
const MAX_CHAIN_CERTIFICATES: usize = 10;

/// A client whose certificate has been verified.
#[derive(Clone, Debug)]
pub struct Peer {
    path: Path,
    pub(crate) until_secs: Option<i64>,
}

impl Peer {
    /// Whether a CA above it limits the names that it may have.
    pub(crate) fn has_constrained_names(&self, chain: &[&[u8]]) -> bool {
        let links = self.path.links.iter().map(|&at| chain[at]);
        links
            .chain([&*self.path.anchor.der])
            .filter_map(Certificate::parse)
            .any(|one| one.has_name_constraints())
    }

    /// The certificate that has signed its own.
    pub(crate) fn issuer<'a>(&'a self, chain: &[&'a [u8]]) -> &'a [u8] {
        self.path.links.get(1).map_or(&self.path.anchor.der, |&at| chain[at])
    }

    /// When the first of the certificates that vouch for it expires, unless dates are ignored.
    pub fn expiry(&self) -> Option<SystemTime> {
        system_time(self.until_secs?)
    }

    /// The first common name of a certificate, unless it is empty or has control characters.
    pub fn common_name(certificate: &[u8]) -> Option<String> {
        let name = Certificate::parse(certificate)?.common_name()?;
        (!name.is_empty() && !name.contains(char::is_control)).then_some(name)
    }

    /// The subject of a certificate as `openssl x509 -nameopt RFC2253` prints it, unless it is empty.
    pub fn subject(certificate: &[u8]) -> Option<String> {
        Some(Certificate::parse(certificate)?.subject_text()).filter(|text| !text.is_empty())
    }
}

/// Certificates of which each is signed by the next.
#[derive(Clone, Debug)]
struct Path {
    /// Places in the peer's chain, from its own certificate up. There are none if that is itself
    /// the anchor.
    links: Box<[usize]>,
    anchor: Arc<Anchor>,
}

/// A configured certificate that a path may end in.
#[derive(Debug, PartialEq)]
struct Anchor {
    der: CertificateDer<'static>,
    subject: Box<[u8]>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Leniency {
    pub(crate) ignores_dates: bool,
    pub(crate) uses_expired_crls: bool,
}

#[derive(PartialEq)]
pub(crate) struct Trust {
    party: Party,
    authorities: Vec<Arc<Anchor>>,
    /// The same in the same order, as webpki wants them.
    webpki_anchors: Vec<TrustAnchor<'static>>,
    /// Self-signed certificates, each of which vouches for itself.
    self_signed: Vec<Arc<Anchor>>,
    crls: Vec<Crl>,
    leniency: Leniency,
}

impl Trust {
    pub(crate) fn new(
        party: Party,
        certificates: &[CertificateDer<'static>],
        crls: Vec<Crl>,
        leniency: Leniency,
        warnings: &mut Vec<Error>,
    ) -> Result<Self, Error> {
        let mut parsed: Vec<_> =
            certificates.iter().filter_map(|der| Some((der, Certificate::parse(der)?))).collect();
        // Of a CA that was renewed with the same key, the certificate that is valid now is tried first.
        let now_secs = now_secs();
        parsed.sort_by_key(|(_, one)| (check_dates(one, now_secs).is_err(), -one.not_after_secs()));
        let issuers: Vec<_> = parsed.iter().map(|(_, one)| one).collect();
        warnings.extend(crls.iter().filter_map(|crl| doubt(party, crl, &issuers, leniency)));

        let (mut authorities, mut webpki_anchors, mut self_signed) = (vec![], vec![], vec![]);
        for (der, certificate) in &parsed {
            let anchor =
                Arc::new(Anchor { der: (*der).clone(), subject: certificate.subject().into() });
            let revokes = |crl: &Crl| {
                *crl.issuer == *certificate.issuer()
                    && crl.lists(certificate)
                    && issuers.iter().any(|issuer| crl.is_from(issuer))
            };
            if crls.iter().any(revokes) {
                let name = certificate.subject_text();
                warnings.push(Error(format!("the CA `{name}` is revoked, and is not trusted")));
                continue;
            }
            if certificate.is_self_issued() {
                self_signed.push(Arc::clone(&anchor));
            }
            // webpki would let any certificate issue others, such as the server's own.
            if certificate.may_issue() {
                let for_webpki = webpki::anchor_from_trusted_cert(der).map_err(|error| {
                    Error(format!("the CA `{}` is unusable: {error}", certificate.subject_text()))
                })?;
                webpki_anchors.push(for_webpki.to_owned());
                authorities.push(anchor);
            }
        }
        Ok(Self { party, authorities, webpki_anchors, self_signed, crls, leniency })
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.authorities.is_empty() && self.self_signed.is_empty()
    }

    /// `chain` starts with the peer's own certificate.
    pub(crate) fn verify(&self, chain: &[&[u8]]) -> Result<Peer, Refusal> {
        self.check(self.find_path(chain)?, chain, self.leniency)
    }

    /// For a client that is connected already, which a CRL's age alone does not put out.
    pub(crate) fn review(&self, peer: &Peer, chain: &[&[u8]]) -> Result<Peer, Refusal> {
        let anchors =
            if peer.path.links.is_empty() { &self.self_signed } else { &self.authorities };
        let is_intact = anchors.contains(&peer.path.anchor);
        let path = if is_intact { peer.path.clone() } else { self.find_path(chain)? };
        self.check(path, chain, Leniency { uses_expired_crls: true, ..self.leniency })
    }

    fn find_path(&self, chain: &[&[u8]]) -> Result<Path, Refusal> {
        let chain = &chain[..chain.len().min(MAX_CHAIN_CERTIFICATES)];
        let leaf = self.parse(chain.first().copied())?;
        if let Some(anchor) = self.self_signed.iter().find(|anchor| *anchor.der == *chain[0]) {
            return Ok(Path { links: [].into(), anchor: Arc::clone(anchor) });
        }
        let found = if leaf.is_v1() { self.direct_path(&leaf) } else { self.webpki_path(chain) };
        found.map_err(|flaw| {
            let is_self_signed = leaf.is_self_issued() && leaf.check_signature(leaf.key()).is_ok();
            let flaw = match flaw {
                _ if is_self_signed => Flaw::SelfSigned,
                Flaw::Other(_) => check_dates(&leaf, now_secs()).err().unwrap_or(flaw),
                _ => flaw,
            };
            flaw.of(self.party, &leaf, 0)
        })
    }

    fn direct_path(&self, leaf: &Certificate) -> Result<Path, Flaw> {
        let mut flaw = Flaw::IndirectV1;
        for anchor in self.authorities.iter().filter(|anchor| *anchor.subject == *leaf.issuer()) {
            let issuer = Certificate::parse(&anchor.der).ok_or(Flaw::Malformed)?;
            flaw = match leaf.check_signature(issuer.key()) {
                Err(bad) => Flaw::Signature(bad),
                Ok(()) if issuer.has_name_constraints() => Flaw::ConstrainedV1,
                Ok(()) => return Ok(Path { links: [0].into(), anchor: Arc::clone(anchor) }),
            };
        }
        Err(flaw)
    }

    fn webpki_path(&self, chain: &[&[u8]]) -> Result<Path, Flaw> {
        let ders: Vec<_> = chain.iter().copied().map(CertificateDer::from).collect();
        let leaf = EndEntityCert::try_from(&ders[0])?;
        let usage = match self.party {
            Party::Client => KeyUsage::client_auth(),
            Party::Server => KeyUsage::server_auth(),
        };
        let verify = |time| {
            let anchors = &self.webpki_anchors;
            leaf.verify_for_usage(ALGORITHMS.all, anchors, &ders[1..], time, usage, None, None)
        };
        // webpki insists on dates, which `check` judges and may ignore. So it is given a time that
        // it likes.
        let mut outcome = verify(UnixTime::now());
        for _ in 0..chain.len().min(3) {
            match outcome {
                Err(webpki::Error::CertExpired { not_after: time, .. })
                | Err(webpki::Error::CertNotValidYet { not_before: time, .. }) => {
                    outcome = verify(time);
                }
                _ => break,
            }
        }
        let found = outcome?;
        let above = found.intermediate_certificates();
        let places = above.map(|one| ders.iter().position(|der| *der == one.der()));
        let links = [Some(0)].into_iter().chain(places).collect::<Option<_>>();
        let at = self.webpki_anchors.iter().position(|anchor| anchor == found.anchor());
        let (links, at) = links.zip(at).ok_or(Flaw::UnknownIssuer)?;
        Ok(Path { links, anchor: Arc::clone(&self.authorities[at]) })
    }

    fn check(&self, path: Path, chain: &[&[u8]], leniency: Leniency) -> Result<Peer, Refusal> {
        let ders = path.links.iter().map(|&at| chain.get(at).copied());
        let certificates: Vec<_> = ders
            .chain([Some(&*path.anchor.der)])
            .map(|der| self.parse(der))
            .collect::<Result<_, _>>()?;
        let now_secs = now_secs();
        let crl_secs = if leniency.uses_expired_crls { i64::MIN } else { now_secs };
        for (depth, certificate) in certificates.iter().enumerate() {
            let refuse = |flaw: Flaw| flaw.of(self.party, certificate, depth);
            if !leniency.ignores_dates {
                check_dates(certificate, now_secs).map_err(refuse)?;
            }
            if let Some(issuer) = certificates.get(depth + 1) {
                if !issuer.may_issue() {
                    return Err(refuse(Flaw::UnknownIssuer));
                }
                match self.check_revocation(certificate, issuer, crl_secs) {
                    // As in Mosquitto, only the CA that issues to peers has to publish a list.
                    Err(Flaw::NoCrl) if depth > 0 || self.crls.is_empty() => {}
                    outcome => outcome.map_err(refuse)?,
                }
            }
        }
        let until_secs = certificates.iter().map(Certificate::not_after_secs).min();
        let until_secs = until_secs.filter(|_| !leniency.ignores_dates);
        Ok(Peer { path: path.clone(), until_secs })
    }

    fn check_revocation(
        &self,
        certificate: &Certificate,
        issuer: &Certificate,
        now_secs: i64,
    ) -> Result<(), Flaw> {
        let lists = self.crls.iter().filter(|crl| crl.is_from(issuer));
        if lists.clone().any(|crl| crl.lists(certificate)) {
            return Err(Flaw::Revoked);
        }
        let next_update_secs = lists.map(|crl| crl.next_update_secs).max().ok_or(Flaw::NoCrl)?;
        if next_update_secs < now_secs {
            Err(Flaw::CrlExpired { next_update_secs })
        } else {
            Ok(())
        }
    }

    fn parse<'a>(&self, der: Option<&'a [u8]>) -> Result<Certificate<'a>, Refusal> {
        der.and_then(Certificate::parse).ok_or_else(|| Refusal::malformed(self.party))
    }
}

fn check_dates(certificate: &Certificate, now_secs: i64) -> Result<(), Flaw> {
    match (certificate.not_before_secs(), certificate.not_after_secs()) {
        (not_before_secs, _) if now_secs < not_before_secs => {
            Err(Flaw::NotYetValid { not_before_secs })
        }
        // At its last second already, since that is when its connections are ended.
        (_, not_after_secs) if now_secs >= not_after_secs => Err(Flaw::Expired { not_after_secs }),
        _ => Ok(()),
    }
}

/// What an operator should hear of a list before peers are refused over it.
fn doubt(
    party: Party,
    crl: &Crl,
    authorities: &[&Certificate],
    leniency: Leniency,
) -> Option<Error> {
    let mut namesakes = authorities.iter().filter(|one| *one.subject() == *crl.issuer).peekable();
    let cause = if namesakes.peek().is_some() && !namesakes.any(|one| crl.is_from(one)) {
        "is not signed by that CA, or with an unsupported algorithm, and does not count".to_owned()
    } else if crl.next_update_secs < now_secs() {
        let effect = match party {
            _ if leniency.uses_expired_crls => "it is still used",
            Party::Client => "its clients are refused",
            Party::Server => "its servers are refused",
        };
        format!("expired on {}; {effect} until it is renewed", date(crl.next_update_secs))
    } else {
        return None;
    };
    Some(Error(format!("the CRL of `{}` {cause}", crl.issuer_text)))
}

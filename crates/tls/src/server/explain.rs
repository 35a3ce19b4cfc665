//! Plain words for the ways in which handshakes fail in practice.

use rustls::{AlertDescription, Error, PeerIncompatible, SignatureAlgorithm};

/// `our_key` is that of the certificate that was chosen for the client, if it came to that.
pub(super) fn explain(error: &Error, our_key: Option<&SignatureAlgorithm>) -> Option<String> {
    let text = match error {
        Error::PeerIncompatible(
            PeerIncompatible::NoCipherSuitesInCommon | PeerIncompatible::NoSignatureSchemesInCommon,
        ) => return our_key.map(no_shared_cipher),
        Error::PeerIncompatible(cause) => incompatibility(cause)?,
        Error::AlertReceived(alert) => return objection(*alert),
        Error::NoCertificatesPresented => {
            "the client sent no certificate, and this listener requires one"
        }
        Error::InvalidCertificate(_) => {
            "the client did not prove that it has its certificate's key; that must be RSA of at \
             least 2048 bits, ECDSA on P-256 or P-384, or Ed25519"
        }
        Error::NoApplicationProtocol => "the client offers none of the protocols in tls_alpn",
        _ => return None,
    };
    Some(text.to_owned())
}

fn no_shared_cipher(our_key: &SignatureAlgorithm) -> String {
    let (ours, other) = match our_key {
        SignatureAlgorithm::RSA => ("RSA", "ECDSA"),
        SignatureAlgorithm::ED25519 => ("Ed25519", "RSA"),
        _ => ("ECDSA", "RSA"),
    };
    format!(
        "no shared cipher that suits the server certificate's {ours} key; the client may need a \
         certificate with an {other} key, or lack ECDHE with AES-GCM or ChaCha20"
    )
}

fn incompatibility(cause: &PeerIncompatible) -> Option<&'static str> {
    Some(match cause {
        // Versions before 1.2 do not have the extension.
        PeerIncompatible::Tls12NotOffered
        | PeerIncompatible::SignatureAlgorithmsExtensionRequired => {
            "the client offers only TLS 1.1 or older, or names no signature algorithms; it needs \
             TLS 1.2 or a terminating proxy"
        }
        PeerIncompatible::Tls12NotOfferedOrEnabled
        | PeerIncompatible::SupportedVersionsExtensionRequired => {
            "the client offers no version of TLS that tls_version allows"
        }
        PeerIncompatible::NoKxGroupsInCommon | PeerIncompatible::NamedGroupsExtensionRequired => {
            "no shared key exchange; the client needs ECDHE on X25519, P-256 or P-384, or a \
             terminating proxy if it has only TLS-PSK or static RSA"
        }
        _ => return None,
    })
}

fn objection(alert: AlertDescription) -> Option<String> {
    let remedy = match alert {
        AlertDescription::UnknownCA => {
            "it does not know the CA; give it the CA's certificate, and put any intermediate ones \
             into certfile"
        }
        AlertDescription::CertificateExpired => {
            "it takes it for expired; renew it, or set the client's clock"
        }
        AlertDescription::CertificateRevoked | AlertDescription::BadCertificateStatusResponse => {
            "it takes it for revoked, or misses a current OCSP response"
        }
        AlertDescription::BadCertificate
        | AlertDescription::CertificateUnknown
        | AlertDescription::UnsupportedCertificate
        | AlertDescription::DecryptError => {
            "check that it has the right CA, and connects by a name that is in the certificate"
        }
        // Mosquitto's clients say this when the host's name does not match.
        AlertDescription::InternalError | AlertDescription::HandshakeFailure => {
            return Some(format!(
                "the client gave up with the alert {alert:?}; check that it connects by a name \
                 that is in the server's certificate"
            ));
        }
        _ => return None,
    };
    Some(format!("the client rejected the server's certificate: {remedy}"))
}

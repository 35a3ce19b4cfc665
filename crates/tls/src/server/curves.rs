//! Lets the client's order choose the curve for key exchange.
//!
//! rustls takes P-384 from any client that lists it at all. If the client has sent a key for
//! another curve, that costs a second round trip, and a millisecond more on both sides.
//!
//! rustls has no hook for this choice. But it asks for the certificate, with the hello, and then in
//! the same call asks each group whether it is usable. A thread's variable connects the two.

use std::cell::Cell;

use rustls::crypto::ring::kx_group::{SECP256R1, SECP384R1, X25519};
use rustls::crypto::{ActiveKeyExchange, SupportedKxGroup};
use rustls::{NamedGroup, ProtocolVersion};

thread_local! {
    static IS_P384_PREFERRED: Cell<bool> = const { Cell::new(true) };
}

pub(super) fn for_server() -> Vec<&'static dyn SupportedKxGroup> {
    vec![X25519, SECP256R1, &P384IfPreferred]
}

/// To be called with each hello.
pub(super) fn note_offer(offered: &[NamedGroup]) {
    let is_ours = |name: &&_| [X25519, SECP256R1, SECP384R1].iter().any(|one| one.name() == **name);
    IS_P384_PREFERRED.set(offered.iter().find(is_ours) == Some(&NamedGroup::secp384r1));
}

#[derive(Debug)]
struct P384IfPreferred;

impl SupportedKxGroup for P384IfPreferred {
    fn start(&self) -> Result<Box<dyn ActiveKeyExchange>, rustls::Error> {
        SECP384R1.start()
    }

    fn name(&self) -> NamedGroup {
        SECP384R1.name()
    }

    fn usable_for_version(&self, _: ProtocolVersion) -> bool {
        IS_P384_PREFERRED.get()
    }
}

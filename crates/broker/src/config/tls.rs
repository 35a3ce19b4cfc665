//! The options of a listener that speaks TLS.

use std::path::PathBuf;

use super::listeners::ListenerOptions;
use super::options::{Action, SWITCH, Spec, Unset, none, store};
use super::paths::is_missing;
use super::report::Report;
use super::value::{Parsed, Value, items};

const MAX_FRAGMENT_BYTES: usize = 16_384;
const MIN_FRAGMENT_BYTES: usize = 32;
const MAX_ALPN_BYTES: usize = 255;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct TlsSettings {
    /// For clients that ask for no host that one of `by_name` is for.
    main: CertificateFiles,
    by_name: Vec<CertificateFiles>,
    ca_file: Option<PathBuf>,
    ca_dir: Option<PathBuf>,
    crl_file: Option<PathBuf>,
    requires_certificate: bool,
    pub(crate) uses_common_name: bool,
    pub(crate) uses_subject: bool,
    ignores_dates: bool,
    uses_expired_crl: bool,
    is_tls13_only: bool,
    tls12_ciphers: Option<String>,
    tls13_ciphers: Option<String>,
    alpn: Vec<String>,
    max_fragment_bytes: usize,
    has_tickets: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
struct CertificateFiles {
    certificate: Option<PathBuf>,
    key: Option<PathBuf>,
    ocsp: Option<PathBuf>,
}

impl Default for TlsSettings {
    fn default() -> Self {
        Self {
            main: CertificateFiles::default(),
            by_name: Vec::new(),
            ca_file: None,
            ca_dir: None,
            crl_file: None,
            requires_certificate: false,
            uses_common_name: false,
            uses_subject: false,
            ignores_dates: false,
            uses_expired_crl: false,
            is_tls13_only: false,
            tls12_ciphers: None,
            tls13_ciphers: None,
            alpn: Vec::new(),
            max_fragment_bytes: MAX_FRAGMENT_BYTES,
            has_tickets: true,
        }
    }
}

impl TlsSettings {
    pub(crate) fn is_on(&self) -> bool {
        self.main.certificate.is_some()
    }

    pub(super) fn has_certificate_and_key(&self) -> bool {
        self.is_on() && self.main.key.is_some()
    }

    /// Whether all that is asked for is a verified certificate's common name, which a proxy can give.
    pub(super) fn asks_only_for_common_name(&self) -> bool {
        let requires_certificate = self.requires_certificate;
        *self == Self { uses_common_name: true, requires_certificate, ..Self::default() }
    }

    /// Whether a certificate stands in for a user name and a password.
    pub(super) fn names_users(&self) -> bool {
        self.uses_common_name || self.uses_subject
    }

    /// A user name cannot come from a certificate that was never asked for.
    fn needs_certificate(&self) -> bool {
        self.requires_certificate || self.names_users()
    }

    /// Leaves out the optional files that do not exist, so that the others can be tried.
    pub(crate) fn forget_missing_files(&mut self) {
        for path in [&mut self.ca_file, &mut self.ca_dir, &mut self.crl_file, &mut self.main.ocsp] {
            path.take_if(|path| is_missing(path));
        }
        if self.ca_file.is_none() && self.ca_dir.is_none() {
            (self.requires_certificate, self.uses_common_name, self.uses_subject) =
                (false, false, false);
        }
        if self.main.key.is_none() {
            // That has been reported already.
            *self = Self::default();
        }
    }

    /// Reports what only the options together can show.
    pub(super) fn check(&self, report: &mut Report) {
        if *self == Self::default() {
            return;
        }
        if !self.has_certificate_and_key() {
            return report.problem(
                "a listener has TLS options, but not both certfile and keyfile; add them, or move \
                 the options below the `listener` line that they are meant for",
            );
        }
        if !cfg!(feature = "tls") {
            report.problem("certfile: this build lacks the cargo feature `tls`");
        }
        if self.by_name.iter().any(|files| files.key.is_none()) {
            report.problem("tls_sni_certfile: each needs a tls_sni_keyfile after it");
        }
        if !self.needs_certificate() {
            if self.crl_file.is_some() {
                report.warn("crlfile: has no effect without `require_certificate true`");
            }
        } else if self.ca_file.is_none() && self.ca_dir.is_none() {
            report.problem("a listener that requires client certificates needs cafile or capath");
        } else if !self.requires_certificate {
            report.warn(
                "a listener takes user names from certificates, so it requires one of every \
                 client; add `require_certificate true`",
            );
        }
    }
}

#[cfg(feature = "tls")]
impl TlsSettings {
    pub(crate) fn server(&self) -> Result<dunlin_tls::ServerBuilder, dunlin_tls::Error> {
        use dunlin_tls::{Identity, Server, ServerBuilder};

        let identities = self.certificates().filter_map(|files| {
            let identity = Identity::new(files.certificate.as_ref()?, files.key.as_ref()?);
            Some(files.ocsp.iter().fold(identity, Identity::ocsp_file))
        });
        let mut server = identities
            .fold(Server::builder(), ServerBuilder::identity)
            .require_certificate(self.needs_certificate())
            .ignore_dates(self.ignores_dates)
            .use_expired_crls(self.uses_expired_crl)
            .tls13_only(self.is_tls13_only)
            .max_fragment_bytes(self.max_fragment_bytes)
            .session_tickets(self.has_tickets);
        server = self.ca_file.iter().fold(server, ServerBuilder::ca_file);
        server = self.ca_dir.iter().fold(server, ServerBuilder::ca_dir);
        server = self.crl_file.iter().fold(server, ServerBuilder::crl_file);
        server = self.alpn.iter().map(String::as_str).fold(server, ServerBuilder::alpn);
        if let Some(list) = &self.tls12_ciphers {
            server = server.tls12_ciphers(list)?;
        }
        if let Some(list) = &self.tls13_ciphers {
            server = server.tls13_ciphers(list)?;
        }
        Ok(server)
    }

    /// Every file and folder that the server is read from.
    pub(crate) fn paths(&self) -> Vec<PathBuf> {
        let own = self.certificates().flat_map(|one| [&one.certificate, &one.key, &one.ocsp]);
        own.chain([&self.ca_file, &self.ca_dir, &self.crl_file]).flatten().cloned().collect()
    }

    fn certificates(&self) -> impl Iterator<Item = &CertificateFiles> {
        [&self.main].into_iter().chain(&self.by_name)
    }
}

pub(super) const OPTIONS: &[Spec] = &[
    Spec {
        names: &["certfile"],
        syntax: "PATH",
        unset: Unset::Means { prose: "no TLS", example: "/etc/dunlin/certs/server.crt" },
        help: "The listener's certificate in PEM, followed by those of its intermediate CAs. With \
            `keyfile` it switches TLS on. This and the other TLS files are read again when they change.",
        action: Action::Listener(|one, value| value.replace_path(&mut one.tls.main.certificate)),
    },
    Spec {
        names: &["keyfile"],
        syntax: "PATH",
        unset: Unset::Means { prose: "no TLS", example: "/etc/dunlin/certs/server.key" },
        help: "The private key for `certfile`, in PEM and without a passphrase.",
        action: Action::Listener(|one, value| value.replace_path(&mut one.tls.main.key)),
    },
    Spec {
        names: &["tls_ocsp_file"],
        syntax: "PATH",
        unset: none("/etc/dunlin/certs/server.ocsp"),
        help: "An OCSP response for `certfile`, in DER, which is stapled while it is current.",
        action: Action::Listener(|one, value| value.replace_path(&mut one.tls.main.ocsp)),
    },
    Spec {
        names: &["tls_sni_certfile"],
        syntax: "PATH",
        unset: none("/etc/dunlin/certs/other.crt"),
        help: "A further certificate, for clients that ask for one of the names in it. May be repeated.",
        action: Action::Listener(|listener, value| {
            let certificate = Some(value.path()?);
            listener.tls.by_name.push(CertificateFiles { certificate, key: None, ocsp: None });
            Ok(())
        }),
    },
    Spec {
        names: &["tls_sni_keyfile"],
        syntax: "PATH",
        unset: none("/etc/dunlin/certs/other.key"),
        help: "The private key for the `tls_sni_certfile` before it.",
        action: Action::Listener(|one, value| value.replace_path(&mut latest_by_name(one)?.key)),
    },
    Spec {
        names: &["tls_sni_ocsp_file"],
        syntax: "PATH",
        unset: none("/etc/dunlin/certs/other.ocsp"),
        help: "An OCSP response for the `tls_sni_certfile` before it.",
        action: Action::Listener(|one, value| value.replace_path(&mut latest_by_name(one)?.ocsp)),
    },
    Spec {
        names: &["cafile"],
        syntax: "PATH",
        unset: none("/etc/dunlin/certs/ca.crt"),
        help: "The CAs that clients' certificates may come from, in PEM. They also complete the \
            chain of a `certfile` that holds one certificate.",
        action: Action::Listener(|one, value| value.replace_path(&mut one.tls.ca_file)),
    },
    Spec {
        names: &["capath"],
        syntax: "PATH",
        unset: none("/etc/dunlin/ca_certificates"),
        help: "A folder of further CAs, prepared with `openssl rehash`.",
        action: Action::Listener(|one, value| value.replace_path(&mut one.tls.ca_dir)),
    },
    Spec {
        names: &["require_certificate"],
        syntax: SWITCH,
        unset: Unset::Is("false"),
        help: "Admits only clients with a valid certificate, for as long as it is valid.",
        action: Action::Listener(|listener, value| {
            store(&mut listener.tls.requires_certificate, value.switch()?)
        }),
    },
    Spec {
        names: &["use_identity_as_username"],
        syntax: SWITCH,
        unset: Unset::Is("false"),
        help: "Takes the user name from the common name of the client's certificate, which is then \
            required. The user name and password in CONNECT are ignored.",
        action: Action::Listener(|listener, value| {
            store(&mut listener.tls.uses_common_name, value.switch()?)
        }),
    },
    Spec {
        names: &["use_subject_as_username"],
        syntax: SWITCH,
        unset: Unset::Is("false"),
        help: "The same with the whole subject, such as `CN=pump-7,O=Example`. \
            `use_identity_as_username` wins over it.",
        action: Action::Listener(|one, value| store(&mut one.tls.uses_subject, value.switch()?)),
    },
    Spec {
        names: &["disable_client_cert_date_checks"],
        syntax: SWITCH,
        unset: Unset::Is("false"),
        help: "Accepts clients' certificates outside their dates.",
        action: Action::Listener(|one, value| store(&mut one.tls.ignores_dates, value.switch()?)),
    },
    Spec {
        names: &["crlfile"],
        syntax: "PATH",
        unset: none("/etc/dunlin/certs/ca.crl"),
        help: "Revocation lists in PEM. Every CA that issues to clients must have one in it.",
        action: Action::Listener(|one, value| value.replace_path(&mut one.tls.crl_file)),
    },
    Spec {
        names: &["tls_expired_crl"],
        syntax: "refuse|use",
        unset: Unset::Is("refuse"),
        help: "What follows once a revocation list is past its next update: new clients of its CA \
            are refused, or the list is used as it is.",
        action: Action::Listener(|listener, value| {
            let uses_it = value.keyword(&[("refuse", false), ("use", true)])?;
            store(&mut listener.tls.uses_expired_crl, uses_it)
        }),
    },
    Spec {
        names: &["tls_version"],
        syntax: "tlsv1.2|tlsv1.3",
        unset: Unset::Is("tlsv1.2"),
        help: "The oldest version of TLS that is accepted. `tlsv1.1` counts as `tlsv1.2`.",
        action: Action::Listener(|one, value| {
            store(&mut one.tls.is_tls13_only, is_tls13_only(value)?)
        }),
    },
    Spec {
        names: &["ciphers"],
        syntax: "LIST",
        unset: Unset::Means { prose: "ECDHE with AES-GCM or ChaCha20", example: "ECDHE+AESGCM" },
        help: "The cipher suites for TLS 1.2, in the syntax of `openssl ciphers`, the preferred one first.",
        action: Action::Listener(|listener, value| {
            store(&mut listener.tls.tls12_ciphers, Some(tls12_ciphers(value)?))
        }),
    },
    Spec {
        names: &["ciphers_tls1.3"],
        syntax: "LIST",
        unset: Unset::Means { prose: "AES-GCM and ChaCha20", example: "TLS_AES_256_GCM_SHA384" },
        help: "The cipher suites for TLS 1.3, separated by colons, the preferred one first.",
        action: Action::Listener(|listener, value| {
            store(&mut listener.tls.tls13_ciphers, Some(tls13_ciphers(value)?))
        }),
    },
    Spec {
        names: &["tls_alpn"],
        syntax: "NAME[,NAME]...",
        unset: Unset::Means { prose: "ALPN is ignored", example: "mqtt" },
        help: "The protocols to agree on by ALPN, the preferred one first. A client that offers only \
            others is refused; one that offers none is not.",
        action: Action::Listener(set_alpn),
    },
    Spec {
        names: &["tls_max_fragment_size"],
        syntax: "BYTES",
        unset: Unset::Is("16384"),
        help: "The most data in one TLS record to a client, 32 to 16384, for devices with small buffers.",
        action: Action::Listener(|listener, value| {
            let bytes = value.number(MIN_FRAGMENT_BYTES..=MAX_FRAGMENT_BYTES)?;
            store(&mut listener.tls.max_fragment_bytes, bytes)
        }),
    },
    Spec {
        names: &["tls_session_tickets"],
        syntax: SWITCH,
        unset: Unset::Is("true"),
        help: "Lets a client that returns within 6 to 12 hours make a shorter handshake.",
        action: Action::Listener(|one, value| store(&mut one.tls.has_tickets, value.switch()?)),
    },
    Spec {
        names: &["dhparamfile"],
        syntax: "PATH",
        unset: none("/etc/dunlin/certs/dhparam.pem"),
        help: "Has no effect: key exchange is always on an elliptic curve.",
        action: Action::Global(|_, value| {
            value.text()?;
            value.ignore("key exchange is always ECDHE")
        }),
    },
];

fn latest_by_name(listener: &mut ListenerOptions) -> Parsed<&mut CertificateFiles> {
    listener.tls.by_name.last_mut().ok_or_else(|| "must follow its tls_sni_certfile".to_owned())
}

pub(super) fn is_tls13_only(value: &mut Value) -> Parsed<bool> {
    let minor = value.keyword(&[("tlsv1.2", 2), ("tlsv1.3", 3), ("tlsv1.1", 1), ("tlsv1", 0)])?;
    if minor < 2 {
        value.doubt("TLS before 1.2 is not supported; the other side needs at least 1.2");
    }
    Ok(minor == 3)
}

pub(super) fn tls12_ciphers(value: &mut Value) -> Parsed<String> {
    let list = value.text()?;
    #[cfg(feature = "tls")]
    let _ = dunlin_tls::Server::builder().tls12_ciphers(list).map_err(|e| e.to_string())?;
    Ok(list.to_owned())
}

pub(super) fn tls13_ciphers(value: &mut Value) -> Parsed<String> {
    let list = value.text()?;
    #[cfg(feature = "tls")]
    let _ = dunlin_tls::Server::builder().tls13_ciphers(list).map_err(|e| e.to_string())?;
    Ok(list.to_owned())
}

fn set_alpn(listener: &mut ListenerOptions, value: &mut Value) -> Parsed<()> {
    let names: Vec<_> = items(value.text()?).map(str::to_owned).collect();
    if names.is_empty() || names.iter().any(|name| name.len() > MAX_ALPN_BYTES) {
        return Err(format!("expected names of up to {MAX_ALPN_BYTES} bytes, such as `mqtt`"));
    }
    store(&mut listener.tls.alpn, names)
}

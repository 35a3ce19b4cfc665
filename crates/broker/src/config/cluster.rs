//! The options of a node in a cluster.
#![cfg_attr(not(feature = "cluster"), allow(dead_code, reason = "only a cluster reads these"))]

use std::path::PathBuf;

use super::Config;
use super::bridge::Password;
use super::options::{Action, Spec, Unset, none, store};
use super::report::{Place, Quoted, Report};
use super::storage::MIN_QUOTA_BYTES;
use super::value::{Parsed, Value, items};

const MAX_NAME_BYTES: usize = 64;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ClusterSettings {
    pub(crate) urls: Vec<String>,
    pub(crate) name: String,
    pub(crate) node_name: String,
    pub(crate) replicas: usize,
    pub(crate) timeout_secs: u32,
    pub(crate) max_bytes: u64,
    pub(crate) username: Option<String>,
    pub(crate) password: Option<Password>,
    pub(crate) token: Option<Password>,
    pub(crate) credentials_file: Option<PathBuf>,
    pub(crate) ca_file: Option<PathBuf>,
    pub(crate) certificate_file: Option<PathBuf>,
    pub(crate) key_file: Option<PathBuf>,
}

impl Default for ClusterSettings {
    fn default() -> Self {
        Self {
            urls: Vec::new(),
            name: "dunlin".into(),
            node_name: String::new(),
            replicas: 3,
            timeout_secs: 5,
            max_bytes: 1 << 30,
            username: None,
            password: None,
            token: None,
            credentials_file: None,
            ca_file: None,
            certificate_file: None,
            key_file: None,
        }
    }
}

impl ClusterSettings {
    /// `config` is whole but for this.
    pub(super) fn settle(mut self, config: &Config, report: &mut Report) -> Option<Self> {
        let report = report.at(&Place::Elsewhere);
        if self.urls.is_empty() {
            if self != Self::default() {
                report.warn("the cluster options have no effect without cluster_url");
            }
            return None;
        }
        let ways_in =
            [self.username.is_some(), self.token.is_some(), self.credentials_file.is_some()];
        for (applies, problem) in [
            (
                !cfg!(feature = "cluster"),
                "cluster_url: this build lacks the cargo feature `cluster`",
            ),
            (
                config.persistence.is_some(),
                "cluster_url: a cluster keeps its sessions in NATS; remove `persistence true` and --data-dir",
            ),
            (
                !config.bridges.is_empty(),
                "cluster_url: a node of a cluster cannot have bridges; give them to a broker of their \
                 own, which bridges to the cluster too",
            ),
            (
                self.username.is_some() != self.password.is_some(),
                "cluster_username and cluster_password need each other",
            ),
            (
                self.certificate_file.is_some() != self.key_file.is_some(),
                "cluster_certfile and cluster_keyfile need each other",
            ),
            (
                ways_in.into_iter().filter(|&is_given| is_given).count() > 1,
                "give one of cluster_username, cluster_token and cluster_credentials_file",
            ),
        ] {
            if applies {
                report.problem(problem);
            }
        }
        if self.node_name.is_empty() {
            self.node_name = sysinfo::System::host_name().unwrap_or("node".into());
        }
        Some(self)
    }
}

pub(super) const OPTIONS: &[Spec] = &[
    Spec {
        names: &["cluster_url"],
        syntax: "nats://HOST:PORT[,...]",
        unset: Unset::Means {
            prose: "no cluster",
            example: "nats://nats-1:4222,nats://nats-2:4222",
        },
        help: "The NATS servers of a cluster that this broker is to be a node of. `tls://` requires TLS.",
        action: Action::Global(|draft, value| {
            let urls: Vec<_> = items(value.all()?).map(url).collect::<Parsed<_>>()?;
            if urls.is_empty() {
                return Err("a value is missing".into());
            }
            store(&mut draft.cluster.urls, urls)
        }),
    },
    Spec {
        names: &["cluster_name"],
        syntax: "NAME",
        unset: Unset::Is("dunlin"),
        help: "Nodes with the same name on the same NATS act as one broker.",
        action: Action::Global(|draft, value| store(&mut draft.cluster.name, name(value, "-_")?)),
    },
    Spec {
        names: &["cluster_node_name"],
        syntax: "NAME",
        unset: Unset::Means { prose: "the host name", example: "node-1" },
        help: "What this node is called in the log and the console.",
        action: Action::Global(|draft, value| {
            store(&mut draft.cluster.node_name, name(value, "-_.")?)
        }),
    },
    Spec {
        names: &["cluster_replicas"],
        syntax: "COUNT",
        unset: Unset::Is("3"),
        help: "The NATS servers that hold a copy of each stream, 1 to 5. It counts when the streams are made.",
        action: Action::Global(|draft, value| {
            store(&mut draft.cluster.replicas, value.number(1..=5)?)
        }),
    },
    Spec {
        names: &["cluster_timeout"],
        syntax: "SECONDS",
        unset: Unset::Is("5"),
        help: "How long this node may be silent before the others take over its sessions, 1 to 600.",
        action: Action::Global(|draft, value| {
            store(&mut draft.cluster.timeout_secs, value.number(1..=600)?)
        }),
    },
    Spec {
        names: &["cluster_max_bytes"],
        syntax: "BYTES",
        unset: Unset::Is("1GiB"),
        help: "What the messages queued in NATS may take, before replication. One session may have a quarter.",
        action: Action::Global(|draft, value| match value.disk_byte_limit()? {
            ..MIN_QUOTA_BYTES => Err("give at least 4MiB".into()),
            bytes => store(&mut draft.cluster.max_bytes, bytes),
        }),
    },
    Spec {
        names: &["cluster_username"],
        syntax: "NAME",
        unset: none("dunlin"),
        help: "The user name for NATS.",
        action: Action::Global(|draft, value| {
            store(&mut draft.cluster.username, Some(value.text()?.into()))
        }),
    },
    Spec {
        names: &["cluster_password"],
        syntax: "TEXT",
        unset: none("secret"),
        help: "Its password.",
        action: Action::Global(|draft, value| {
            store(&mut draft.cluster.password, Some(Password(value.verbatim()?.into())))
        }),
    },
    Spec {
        names: &["cluster_token"],
        syntax: "TEXT",
        unset: none("secret"),
        help: "A token for NATS, in place of those two.",
        action: Action::Global(|draft, value| {
            store(&mut draft.cluster.token, Some(Password(value.verbatim()?.into())))
        }),
    },
    Spec {
        names: &["cluster_credentials_file"],
        syntax: "PATH",
        unset: none("/etc/dunlin/nats.creds"),
        help: "A NATS credentials file, with a user's JWT and seed.",
        action: Action::Global(|draft, value| {
            value.replace_path(&mut draft.cluster.credentials_file)
        }),
    },
    Spec {
        names: &["cluster_cafile"],
        syntax: "PATH",
        unset: Unset::Means { prose: "the system's CAs", example: "/etc/dunlin/certs/nats-ca.crt" },
        help: "The CAs of the NATS servers' certificates. It requires TLS.",
        action: Action::Global(|draft, value| value.replace_path(&mut draft.cluster.ca_file)),
    },
    Spec {
        names: &["cluster_certfile"],
        syntax: "PATH",
        unset: none("/etc/dunlin/certs/node.crt"),
        help: "A client certificate for NATS. It requires TLS.",
        action: Action::Global(|draft, value| {
            value.replace_path(&mut draft.cluster.certificate_file)
        }),
    },
    Spec {
        names: &["cluster_keyfile"],
        syntax: "PATH",
        unset: none("/etc/dunlin/certs/node.key"),
        help: "Its private key.",
        action: Action::Global(|draft, value| value.replace_path(&mut draft.cluster.key_file)),
    },
];

fn url(text: &str) -> Parsed<String> {
    if text.contains('@') {
        return Err(
            "a URL goes into the log; use cluster_username and cluster_password, or cluster_token"
                .into(),
        );
    }
    let (scheme, place) = text.split_once("://").unwrap_or(("nats", text));
    let place = place.trim_end_matches('/');
    let (host, port) = match place.rsplit_once(':') {
        Some((host, port)) if !place.ends_with(']') => (host, port),
        _ => (place, "4222"),
    };
    let is_name = !host.is_empty()
        && host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte));
    let inner = host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    let is_host = is_name || inner.is_some_and(|inner| inner.parse::<std::net::Ipv6Addr>().is_ok());
    if matches!(scheme, "nats" | "tls") && is_host && port.parse::<u16>().is_ok() {
        Ok(format!("{scheme}://{host}:{port}"))
    } else {
        Err(format!("expected `nats://HOST:PORT` or `tls://HOST:PORT`, found {}", Quoted(text)))
    }
}

/// It goes into the names of streams and subjects, or into log lines.
fn name(value: &mut Value, marks: &str) -> Parsed<String> {
    let text = value.all()?;
    if text.len() <= MAX_NAME_BYTES
        && text.chars().all(|one| one.is_ascii_alphanumeric() || marks.contains(one))
    {
        return Ok(text.into());
    }
    Err(format!(
        "expected up to {MAX_NAME_BYTES} letters, digits and any of `{marks}`, found {}",
        Quoted(text)
    ))
}

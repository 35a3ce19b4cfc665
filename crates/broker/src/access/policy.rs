//! A configuration together with the files that it names. A reload replaces it whole.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::acl::Acl;
use super::dynamic::DynamicSecurity;
use super::files::Faults;
use super::hooks::HookSource;
use super::remote::{self, Remote};
use super::source::Source;
use super::{Gate, passwords, scram};
use crate::abuse::BanOrders;
use crate::config::{Config, Listener};
use crate::seldom::Seldom;

/// Why a file that the configuration names cannot be used. It names the file, and the line if
/// there is one, and holds no secret.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct LoadError(pub(crate) String);

impl LoadError {
    pub(crate) fn unreadable(option: &str, path: &Path, cause: impl Display) -> Self {
        Self(format!("{option}: cannot read {}: {cause}", path.display()))
    }

    /// Every reader of a file words this as [`Self::unreadable`] does.
    pub(crate) fn is_failure_to_read(&self, path: &Path) -> bool {
        self.0.contains(&format!("cannot read {}: ", path.display()))
    }
}

#[derive(Debug)]
pub(crate) struct Policy {
    pub(crate) config: Config,
    /// One for each listener.
    pub(crate) gates: Vec<Arc<Gate>>,
    pub(crate) bans: BanOrders,
}

impl Policy {
    /// `earlier` is the policy in force, at a reload.
    pub(crate) fn load(mut config: Config, earlier: Option<&Self>) -> Result<Self, LoadError> {
        // No file can name the hooks, so a configuration that was read again must not lose them.
        config.hooks = config.hooks.or_else(|| earlier?.config.hooks.clone());
        let hooks =
            config.hooks.clone().map(|hooks| Arc::new(HookSource::new(hooks)) as Arc<dyn Source>);
        let mut password_files = Loaded::new(passwords::load);
        let mut scram_files = Loaded::new(scram::load);
        let mut acl_files = Loaded::new(Acl::load);
        let mut dynamic_files = Loaded::new(DynamicSecurity::load);
        let mut gates: Vec<Arc<Gate>> = Vec::new();
        for listener in &config.listeners {
            let identity = &listener.identity;
            let twin = (config.listeners.iter().zip(&gates))
                .find(|(other, _)| other.identity.remote == identity.remote);
            let remote = match twin {
                Some((_, gate)) => gate.remote.clone(),
                None => {
                    let earlier = earlier.and_then(|policy| policy.remote_of(listener));
                    Arc::new(remote::load(&identity.remote, earlier)?)
                }
            };
            gates.push(Arc::new(Gate {
                allow_anonymous: listener.allow_anonymous,
                checks_passwords: identity.checks_passwords(),
                use_username_as_clientid: listener.use_username_as_clientid,
                timeout: Duration::from_secs(identity.timeout_secs.into()),
                hooks: hooks.clone(),
                passwords: password_files.get(identity.password_file.as_deref())?,
                scram_users: scram_files.get(identity.scram_file.as_deref())?,
                acl: acl_files.get(identity.acl_file.as_deref())?,
                dynamic: dynamic_files.get(identity.dynamic_security_file.as_deref())?,
                remote,
                lateness_warning: Seldom::default(),
            }));
        }
        // The date is read once, so that a later step of the clock ends no ban.
        let now = SystemTime::now();
        let left = |end: SystemTime| end.duration_since(now).unwrap_or_default();
        let bans = (config.abuse.bans.iter())
            .map(|(target, end)| (target.clone(), end.map_or(Duration::MAX, left)))
            .collect();
        Ok(Self { config, gates, bans })
    }

    fn remote_of(&self, listener: &Listener) -> Option<&Remote> {
        let index = self.config.listeners.iter().position(|own| own.has_socket_of(listener))?;
        Some(&self.gates[index].remote)
    }
}

/// All that [`Policy::load`] would stumble over, one fault after the other.
pub(crate) fn check_files(config: &Config) -> Vec<LoadError> {
    let identities = || config.listeners.iter().map(|listener| &listener.identity);
    let mut errors = Vec::new();
    errors.extend(faults(identities().map(|one| &one.password_file), passwords::load));
    errors.extend(faults(identities().map(|one| &one.scram_file), scram::load));
    errors.extend(faults(identities().map(|one| &one.acl_file), Acl::load));
    errors
        .extend(faults(identities().map(|one| &one.dynamic_security_file), DynamicSecurity::load));
    errors.extend(identities().filter_map(|one| remote::load(&one.remote, None).err()));
    errors
}

fn faults<'a, T>(
    paths: impl Iterator<Item = &'a Option<PathBuf>>,
    load: fn(&Path) -> Result<T, Faults>,
) -> impl Iterator<Item = LoadError> {
    let paths = BTreeSet::from_iter(paths.flatten());
    paths.into_iter().filter_map(move |path| load(path).err()).flat_map(|faults| faults.0)
}

/// Reads each file once, however many listeners name it.
struct Loaded<T> {
    files: HashMap<PathBuf, Arc<T>>,
    load: fn(&Path) -> Result<T, Faults>,
}

impl<T> Loaded<T> {
    fn new(load: fn(&Path) -> Result<T, Faults>) -> Self {
        Self { files: HashMap::new(), load }
    }

    fn get(&mut self, path: Option<&Path>) -> Result<Option<Arc<T>>, LoadError> {
        let Some(path) = path else { return Ok(None) };
        if !self.files.contains_key(path) {
            self.files.insert(path.to_owned(), Arc::new((self.load)(path)?));
        }
        Ok(self.files.get(path).cloned())
    }
}

//! Tries a configuration and the files that it names, for `dunlin --test-config`. It is no part of
//! the API.

use std::path::PathBuf;

use crate::admin::Keys;
use crate::bridge::Bridges;
use crate::config::{Config, ConfigBuilder, ConfigError};
use crate::net::Transport;
use crate::{access, cluster};

impl ConfigBuilder {
    /// Reads every source as [`build`](Self::build) does, and then the certificates, keys, password
    /// files and access lists that they name. It opens no socket and no store, and writes nothing.
    ///
    /// Returns the warnings. A file or folder that this machine lacks is only one of those, so that
    /// a configuration can be checked away from where it runs. What is doubtful in a file that is
    /// there, such as a certificate about to expire, goes to the log as it does at a start.
    ///
    /// ```
    /// use dunlin_broker::Config;
    ///
    /// let warnings = Config::builder().text("password_file /nowhere/passwd").check()?;
    /// assert!(warnings[0].contains("does not exist"));
    /// # Ok::<(), dunlin_broker::ConfigError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// All the problems found, in the sources and in the files.
    #[doc(hidden)]
    pub fn check(self) -> Result<Vec<String>, ConfigError> {
        self.check_with(file_problems)
    }
}

fn file_problems(config: &Config, missing: &[PathBuf]) -> Vec<String> {
    let transports = config.listeners.iter().flat_map(Transport::check);
    let errors = transports.chain(access::check_files(config));
    let errors = errors.chain(Bridges::problems(config, missing));
    let errors = errors.chain(config.console.iter().flat_map(Keys::problems));
    let errors = errors.chain(config.cluster.iter().flat_map(cluster::problems));
    let errors = errors.filter(|error| !missing.iter().any(|path| error.is_failure_to_read(path)));
    errors.map(|error| error.to_string()).collect()
}

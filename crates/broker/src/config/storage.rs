//! The storage options, which mean something only together.

use std::path::{Path, PathBuf};

use super::Persistence;
use super::draft::Draft;
use super::options::{Action, SWITCH, Spec, Unset, none, store};
use super::report::{Place, Report};

/// Below this the space that a store reserves for itself would leave none for messages.
pub(super) const MIN_QUOTA_BYTES: u64 = 4 << 20;
const DEFAULT_IMPORT_FILE: &str = "mosquitto.db";
const NO_AUTOSAVE: &str =
    "`persistence_sync` says when changes are written, by default before each is acknowledged";

#[derive(Default)]
pub(super) struct StorageOptions {
    pub(super) enabled: bool,
    pub(super) location: Option<PathBuf>,
    /// Beats both of the above.
    pub(super) data_dir: Option<PathBuf>,
    pub(super) import_file: Option<(PathBuf, Place)>,
    pub(super) sync_secs: Option<u32>,
    pub(super) max_bytes: Option<u64>,
    /// Set by the SQLite plugin: the folder of its database.
    sqlite_dir: Option<PathBuf>,
    /// The options given that suggest their writer expects a store.
    expecting_store: Vec<(&'static str, Place)>,
}

impl Draft {
    /// The storage options, for a line that gets a warning if persistence stays off.
    fn storage_for(&mut self, option: &'static str) -> &mut StorageOptions {
        self.storage.expecting_store.push((option, self.report.place.clone()));
        &mut self.storage
    }
}

impl StorageOptions {
    pub(super) fn replace_sqlite(&mut self, database: Option<&Path>) {
        self.sqlite_dir = Some(database.map_or(Path::new("."), folder_of).to_owned());
    }

    pub(super) fn settle(self, report: &mut Report) -> Option<Persistence> {
        if !self.enabled && self.data_dir.is_none() && self.sqlite_dir.is_none() {
            for (option, place) in &self.expecting_store {
                let cause = "nothing is stored without `persistence true`";
                report.at(place).warn(format_args!("{option}: {cause}"));
            }
            return None;
        }
        if self.data_dir.as_ref().is_some_and(|dir| dir.as_os_str().is_empty()) {
            report.at(&Place::Elsewhere).problem("the name of the data folder is empty");
        }
        let (file, place) =
            self.import_file.unwrap_or((DEFAULT_IMPORT_FILE.into(), Place::Elsewhere));
        if file.has_root() && self.location.is_some() {
            report.at(&place).warn(
                "persistence_file: an absolute path is taken as it stands, whereas Mosquitto \
                 appends it to persistence_location",
            );
        }
        // Beside the SQLite plugin, a mosquitto.db is a leftover that would bring old state back.
        let imports = self.enabled || self.sqlite_dir.is_none();
        let (dir, import_file) = match self.data_dir.or(self.location).or(self.sqlite_dir) {
            Some(dir) => (dir.clone(), dir.join(file)),
            None => (folder_of(&file).to_owned(), file),
        };
        let import_file = imports.then_some(import_file);
        Some(Persistence { dir, import_file, sync_secs: self.sync_secs, max_bytes: self.max_bytes })
    }
}

pub(super) fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

pub(super) const OPTIONS: &[Spec] = &[
    Spec {
        names: &["persistence", "retained_persistence"],
        syntax: SWITCH,
        unset: Unset::Is("false"),
        help: "Keeps persistent sessions, their queues, retained messages and wills on disk.",
        action: Action::Global(|draft, value| store(&mut draft.storage.enabled, value.switch()?)),
    },
    Spec {
        names: &["persistence_location"],
        syntax: "PATH",
        unset: Unset::Means {
            prose: "the working directory, or the folder that `persistence_file` names",
            example: "/var/lib/dunlin",
        },
        help: "The folder for the store.",
        action: Action::Global(|draft, value| {
            let dir = value.path()?;
            store(&mut draft.storage_for("persistence_location").location, Some(dir))
        }),
    },
    Spec {
        names: &["persistence_file"],
        syntax: "PATH",
        unset: Unset::Is("mosquitto.db"),
        help: "Mosquitto's database. If it exists when there is no store yet, it is imported, and \
            left as it was. A relative path starts at `persistence_location`.",
        action: Action::Global(|draft, value| {
            let place = draft.report.place.clone();
            store(&mut draft.storage.import_file, Some((value.text()?.into(), place)))
        }),
    },
    Spec {
        names: &["persistence_max_bytes"],
        syntax: "SIZE",
        unset: Unset::Means {
            prose: "what keeps free a tenth of the disk or 1 GiB, whichever is less",
            example: "10GiB",
        },
        help: "The disk space that the store may take, at least 4 MiB. One session may hold a \
            quarter of it. 0 is the default.",
        action: Action::Global(|draft, value| {
            let max_bytes = match value.disk_byte_limit()? {
                bytes @ ..MIN_QUOTA_BYTES => {
                    return Err(format!("{bytes} bytes is too little; give at least `4MiB`"));
                }
                u64::MAX => None,
                bytes => Some(bytes),
            };
            store(&mut draft.storage_for("persistence_max_bytes").max_bytes, max_bytes)
        }),
    },
    Spec {
        names: &["persistence_sync"],
        syntax: "always|SECONDS",
        unset: Unset::Means { prose: "`always`", example: "60" },
        help: "With `always`, a change is on the disk before it is acknowledged. With 1 to 86400 \
            seconds the disk is synced that often, which spares an SD card, but a crash may lose \
            or repeat what was acknowledged in that time.",
        action: Action::Global(|draft, value| {
            let secs = value.interval_secs()?;
            store(&mut draft.storage_for("persistence_sync").sync_secs, secs)
        }),
    },
    Spec {
        names: &["autosave_interval"],
        syntax: "SECONDS",
        unset: none("1800"),
        help: "Has no effect, and logs a notice; see `persistence_sync`.",
        action: Action::Global(|_, value| {
            value.limit()?;
            value.ignore(NO_AUTOSAVE)
        }),
    },
    Spec {
        names: &["autosave_on_changes"],
        syntax: SWITCH,
        unset: none("false"),
        help: "Has no effect, and logs a notice; see `persistence_sync`.",
        action: Action::Global(|_, value| {
            value.switch()?;
            value.ignore(NO_AUTOSAVE)
        }),
    },
];

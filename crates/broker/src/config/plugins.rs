//! Mosquitto's plugin lines. No library is ever loaded: the bundled plugins are known by their file
//! names and served natively, and any other is refused.

use std::path::PathBuf;

use super::IdentitySettings;
use super::draft::Draft;
use super::options::{Action, Spec, none};
use super::report::{Place, Quoted, Report};
use super::value::{Parsed, Value, split_word};

/// An index into the plugins, in the order of their lines.
pub(super) type PluginId = usize;

#[derive(Default)]
pub(super) struct Plugins {
    all: Vec<Plugin>,
    /// Those that hold for every listener.
    global: Vec<PluginId>,
    /// The latest of the file being read.
    pub(super) current: Option<PluginId>,
}

struct Plugin {
    /// `None` for one that was refused. It is kept so that its options cause no more errors.
    kind: Option<Kind>,
    place: Place,
    /// What `plugin_load` has called it.
    name: Option<String>,
    is_used: bool,
    file: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Passwords,
    Acl,
    DynamicSecurity,
    Sqlite,
}

enum Reach {
    /// That of any other security option.
    Usual,
    Global,
    /// The listeners that ask for it by this name.
    Named(String),
}

impl Kind {
    fn of(library: &str) -> Parsed<Self> {
        // A file from another system may be checked here, so both separators count.
        let file_name = library.rsplit(['/', '\\']).next().unwrap_or(library);
        match file_name.rsplit_once('.').map_or(file_name, |(stem, _)| stem) {
            "mosquitto_password_file" => Ok(Self::Passwords),
            "mosquitto_acl_file" => Ok(Self::Acl),
            "mosquitto_dynamic_security" => Ok(Self::DynamicSecurity),
            "mosquitto_persist_sqlite" => Ok(Self::Sqlite),
            _ => Err(format!(
                "{} is a C library, which Dunlin does not load; remove this line and the \
                 plugin's options, and {}",
                Quoted(file_name),
                replacement(&file_name.to_lowercase())
            )),
        }
    }

    /// The `KEY` of the `plugin_opt_KEY` that names its file.
    fn file_key(self) -> &'static str {
        match self {
            Self::Passwords => "password_file",
            Self::Acl => "acl_file",
            Self::DynamicSecurity => "config_file",
            Self::Sqlite => "db_file",
        }
    }
}

fn replacement(file_name: &str) -> &'static str {
    let has = |words: &[&str]| words.iter().any(|word| file_name.contains(word));
    if has(&["sparkplug"]) {
        "have the edge nodes retain their birth messages, since nothing built in replaces it"
    } else if has(&["persist"]) {
        "use `persistence true`"
    } else if has(&["jwt", "oauth", "oidc"]) {
        "use jwt_key_file, jwt_secret_file or jwt_jwks_url"
    } else if has(&["ldap"]) {
        "use ldap_url and ldap_bind_dn"
    } else if has(&["auth_by_ip"]) {
        "use allow_address"
    } else {
        "use what is built in: password_file and acl_file for files, auth_http_login_url and \
         auth_http_topic_url for an HTTP service or a database behind one, the jwt_ options for \
         tokens, ldap_url for a directory, or the hooks of dunlin-broker for code of your own"
    }
}

impl Draft {
    fn add_plugin(&mut self, library: Parsed<&str>, reach: Reach) -> Parsed<()> {
        let (kind, id) = (library.and_then(Kind::of), self.plugins.all.len());
        let mut name = None;
        match reach {
            Reach::Named(given) => name = Some(given),
            _ if kind == Ok(Kind::Sqlite) => {}
            Reach::Usual if self.per_listener_settings => self.listener().plugins.push(id),
            Reach::Usual | Reach::Global => self.plugins.global.push(id),
        }
        let (place, is_used) = (self.report.place.clone(), name.is_none());
        self.plugins.all.push(Plugin { kind: kind.clone().ok(), place, name, is_used, file: None });
        self.plugins.current = Some(id);
        kind.map(drop)
    }

    /// Checks what only all of a plugin's lines can show, and turns on the store for SQLite's.
    pub(super) fn settle_plugins(&mut self) {
        for plugin in &self.plugins.all {
            let report = self.report.at(&plugin.place);
            match plugin.kind {
                None => {}
                Some(Kind::Sqlite) => {
                    self.storage.replace_sqlite(plugin.file.as_deref());
                    report.warn(
                        "Dunlin's own store takes the place of the SQLite plugin; what an SQLite \
                         database holds is not imported",
                    );
                }
                Some(kind) if plugin.file.is_none() => report.problem(format_args!(
                    "this plugin needs `plugin_opt_{} PATH` on a line below it",
                    kind.file_key()
                )),
                Some(_) if !plugin.is_used => {
                    report.warn("plugin_load: it protects no listener without a `plugin_use`");
                }
                Some(_) => {}
            }
        }
    }
}

impl Plugins {
    /// Gives a listener the files of the global plugins and of its `own`.
    pub(super) fn apply(
        &self,
        own: &[PluginId],
        identity: &mut IdentitySettings,
        report: &mut Report,
    ) {
        for plugin in self.global.iter().chain(own).map(|&id| &self.all[id]) {
            let Some(file) = &plugin.file else { continue };
            let slot = match plugin.kind {
                Some(Kind::Passwords) => &mut identity.password_file,
                Some(Kind::Acl) => &mut identity.acl_file,
                Some(Kind::DynamicSecurity) => &mut identity.dynamic_security_file,
                Some(Kind::Sqlite) | None => continue,
            };
            let earlier = slot.get_or_insert_with(|| file.clone());
            if earlier != file {
                report.at(&plugin.place).problem(format_args!(
                    "a listener would have both {} and {}; merge them into one file",
                    earlier.display(),
                    file.display()
                ));
            }
        }
    }

    fn find(&self, name: &str) -> Option<PluginId> {
        self.all.iter().position(|plugin| plugin.name.as_deref() == Some(name))
    }
}

pub(super) const OPTIONS: &[Spec] = &[
    Spec {
        names: &["plugin", "auth_plugin"],
        syntax: "PATH",
        unset: none("/usr/lib/mosquitto_persist_sqlite.so"),
        help: "One of Mosquitto's bundled plugins, which Dunlin serves itself, so the library need \
            not exist: `mosquitto_password_file`, `mosquitto_acl_file`, \
            `mosquitto_dynamic_security` or `mosquitto_persist_sqlite`. Any other stops the start. \
            It holds for every listener, or with `per_listener_settings true` for the latest.",
        action: Action::Plugin(|draft, _, value| {
            draft.has_security_option = true;
            draft.add_plugin(value.text(), Reach::Usual)
        }),
    },
    Spec {
        names: &["global_plugin"],
        syntax: "PATH",
        unset: none("/usr/lib/mosquitto_persist_sqlite.so"),
        help: "The same for every listener, whatever `per_listener_settings` says.",
        action: Action::Plugin(|draft, _, value| draft.add_plugin(value.text(), Reach::Global)),
    },
    Spec {
        names: &["plugin_load"],
        syntax: "NAME PATH",
        unset: none("store /usr/lib/mosquitto_persist_sqlite.so"),
        help: "The same for the listeners that have `plugin_use NAME`.",
        action: Action::Plugin(load_plugin),
    },
    Spec {
        names: &["plugin_use"],
        syntax: "NAME",
        unset: none("store"),
        help: "Applies the plugin of an earlier `plugin_load` to the latest listener.",
        action: Action::Plugin(use_plugin),
    },
    Spec {
        names: &["plugin_opt_KEY", "auth_opt_KEY"],
        syntax: "VALUE",
        unset: none("/etc/dunlin/dynamic-security.json"),
        help: "An option of the latest plugin in the same file. The bundled ones take their files \
            from `plugin_opt_password_file`, `plugin_opt_acl_file`, `plugin_opt_config_file` and \
            `plugin_opt_db_file`. Any other KEY has no effect, and logs a notice.",
        action: Action::Plugin(set_plugin_option),
    },
];

fn load_plugin(draft: &mut Draft, _: &str, value: &mut Value) -> Parsed<()> {
    let (name, library) = split_word(value.text()?);
    let library = if library.is_empty() {
        Err("expected a name and then the plugin's path".to_owned())
    } else if draft.plugins.find(name).is_some() {
        Err(format!("an earlier plugin is called {} too; rename one", Quoted(name)))
    } else {
        Ok(library)
    };
    draft.add_plugin(library, Reach::Named(name.to_owned()))
}

fn use_plugin(draft: &mut Draft, _: &str, value: &mut Value) -> Parsed<()> {
    let name = value.all()?;
    let id = (draft.plugins.find(name))
        .ok_or_else(|| format!("no `plugin_load` before this line is called {}", Quoted(name)))?;
    draft.plugins.all[id].is_used = true;
    draft.listener().plugins.push(id);
    Ok(())
}

/// No message repeats a value that is not a path: it may be a password.
fn set_plugin_option(draft: &mut Draft, name: &str, value: &mut Value) -> Parsed<()> {
    let id = draft.plugins.current.ok_or("must follow its `plugin` line, in the same file")?;
    let plugin = &mut draft.plugins.all[id];
    let key = name.split_once("_opt_").map_or(name, |(_, key)| key);
    match plugin.kind {
        None => value.skip(),
        Some(Kind::Sqlite) if key == "db_file" => plugin.file = Some(value.path_to_create()?),
        Some(kind) if key == kind.file_key() => value.replace_path(&mut plugin.file)?,
        Some(Kind::Sqlite) => {
            value.ignore("see `persistence_sync` for when the store is synced")?
        }
        Some(kind) => value.ignore(&format!("only plugin_opt_{} is read", kind.file_key()))?,
    }
    Ok(())
}

//! Generates the reference and the annotated sample from the table of options, and checks that the
//! committed copies are current. `DUNLIN_UPDATE_DOCS=1 cargo test -p dunlin-broker reference`
//! rewrites them.

use std::path::{Path, PathBuf};
use std::{env, fs};

use super::Config;
use super::options::{self, Action, SECTIONS, Spec, Unset};
use super::unsupported::FEATURES;

/// The manual is written by hand down to this line.
const MARKER: &str = "<!-- The rest is generated from crates/broker/src/config/options.rs. -->\n";
const SAMPLE_COLUMNS: usize = 80;
const SAMPLE_HEADER: &str = "\
# Dunlin's configuration, in the syntax of mosquitto.conf.
#
# Every option is commented out and shows its default, or an example where the
# text names the default. As it stands, the broker listens on loopback port 1883
# and admits anonymous clients. Check a change with:
#
#     dunlin -c dunlin.conf --test-config
";

fn scope(option: &Spec) -> &'static str {
    match option.action {
        Action::Global(_) | Action::IncludeDir => "global",
        Action::Listener(_) => "listener",
        Action::Security(_) => "security",
        Action::Plugin(_) => "plugin",
        Action::Bridge(_) => "bridge",
    }
}

fn description(option: &Spec) -> String {
    let aliases = option.names[1..].iter().map(|alias| format!(" Also spelt `{alias}`."));
    format!("{}{}", option.help, aliases.collect::<String>())
}

fn option_tables() -> String {
    let mut text = String::new();
    for section in SECTIONS {
        text += &format!("\n## {}\n\n", section.title);
        text += "| Option | Scope | Default | Meaning |\n|---|---|---|---|\n";
        for option in section.options {
            let default = match option.unset {
                Unset::Is(value) => format!("`{value}`"),
                Unset::Means { prose, .. } => prose.to_owned(),
            };
            let usage = format!("{} {}", option.names[0], option.syntax.replace('|', "\\|"));
            let (scope, description) = (scope(option), description(option));
            text += &format!("| `{usage}` | {scope} | {default} | {description} |\n");
        }
    }
    text
}

fn unsupported_table() -> String {
    let mut text = "\n## Not supported by this version\n\n\
        Each of these Mosquitto options stops the start. A value in brackets only restates what \
        Dunlin does, and is accepted.\n\n| Feature | Options |\n|---|---|\n"
        .to_owned();
    for feature in FEATURES {
        let names = feature.options.iter().map(|name| match feature.accepted_value {
            Some(value) => format!("`{name}` (`{value}`)"),
            None => format!("`{name}`"),
        });
        text += &format!("| {} | {} |\n", feature.title, names.collect::<Vec<_>>().join(", "));
    }
    text
}

fn sample() -> String {
    let mut text = SAMPLE_HEADER.to_owned();
    for section in SECTIONS {
        let title = format!("# {} ", section.title);
        text += &format!("\n{title:=<SAMPLE_COLUMNS$}\n");
        for option in section.options {
            let scope = match option.action {
                Action::Global(_) | Action::Plugin(_) | Action::IncludeDir => "",
                Action::Listener(_) => " Applies to the `listener` above it.",
                Action::Bridge(_) => " Applies to the `connection` above it.",
                Action::Security(_) => " Global, unless `per_listener_settings` is true.",
            };
            let (default, value) = match option.unset {
                Unset::Is(value) => (String::new(), value),
                Unset::Means { prose, example } => (format!(" Default: {prose}."), example),
            };
            let prose = comment(&format!("{}{scope}{default}", description(option)));
            text += &format!("\n{prose}\n#{} {value}\n", option.names[0]);
        }
    }
    text
}

fn comment(prose: &str) -> String {
    let mut lines = vec!["#".to_owned()];
    for word in prose.split(' ') {
        match lines.last_mut() {
            Some(line) if line.len() + word.len() < SAMPLE_COLUMNS => *line += &format!(" {word}"),
            _ => lines.push(format!("# {word}")),
        }
    }
    lines.join("\n")
}

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

/// A Windows checkout has CRLF line ends.
fn read(path: &Path) -> String {
    fs::read_to_string(path).unwrap().replace("\r\n", "\n")
}

fn assert_current(path: &Path, generated: &str) {
    if env::var_os("DUNLIN_UPDATE_DOCS").is_some() {
        fs::write(path, generated).unwrap();
    }
    assert!(
        read(path) == generated,
        "{} is stale; run `DUNLIN_UPDATE_DOCS=1 cargo test -p dunlin-broker reference`",
        path.display()
    );
}

#[test]
fn the_manual_is_current() {
    let path = in_repository("docs/configuration.md");
    let manual = read(&path);
    let (prose, _) = manual.split_once(MARKER).expect("the manual has lost its marker");
    assert_current(&path, &format!("{prose}{MARKER}{}{}", option_tables(), unsupported_table()));
}

#[test]
fn the_sample_is_current() {
    assert_current(&in_repository("packaging/dunlin.conf"), &sample());
}

#[test]
fn the_sample_changes_nothing_as_it_stands() {
    assert_eq!(Config::builder().text(&sample()).build(), Ok(Config::default()));
}

/// The line that an option is valid only after.
fn line_before(name: &str) -> &'static str {
    match name {
        "tls_sni_keyfile" | "tls_sni_ocsp_file" => "tls_sni_certfile other.crt\n",
        "plugin_use" | "plugin_opt_KEY" | "auth_opt_KEY" => {
            "plugin_load store mosquitto_persist_sqlite.so\n"
        }
        _ => "",
    }
}

#[test]
fn stated_defaults_are_the_defaults_and_examples_are_valid() {
    for option in options::all().filter(|option| !matches!(option.action, Action::IncludeDir)) {
        if matches!(option.action, Action::Bridge(_)) || option.names == ["connection"] {
            #[cfg(feature = "bridges")]
            check_bridge_option(option);
            continue;
        }
        for name in option.names {
            let with = |value| Config::builder().set(name, value).build().unwrap();
            match option.unset {
                Unset::Is(value) => assert_eq!(with(value), Config::default(), "{name}"),
                Unset::Means { example, .. } => {
                    // Alone it may lack another option, which is the fault of no one line.
                    let text = format!("{}{name} {example}", line_before(name));
                    if let Err(error) = Config::builder().text(&text).build() {
                        assert!(!error.problems().any(|one| one.starts_with("line ")), "{error}");
                    }
                }
            }
        }
    }
}

#[cfg(feature = "bridges")]
fn check_bridge_option(option: &Spec) {
    let read = |line: &str| Config::builder().text(&format!("connection a\n{line}")).build();
    for name in option.names {
        match option.unset {
            Unset::Is(value) => {
                let with = |line: &str| read(&format!("address b\ntopic c\n{line}")).unwrap();
                assert_eq!(with(&format!("{name} {value}")), with(""), "{name}");
            }
            Unset::Means { example, .. } => {
                let error = read(&format!("{name} {example}")).expect_err("it is incomplete");
                assert!(error.problems().all(|one| one.contains(": the bridge `")), "{error}");
            }
        }
    }
}

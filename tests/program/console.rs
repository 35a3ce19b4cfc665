//! `--console`, and `dunlin ctl` against it.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Output, Stdio};

use nix::sys::signal::{Signal, kill};
use serde_json::Value;

use crate::harness::{
    ACCEPTED, Dunlin, Folder, NOT_AUTHORIZED, PROGRAM, Vacancy, dial, knock, log_in,
};

const CONFIG: &str = "user root\nlistener 0 127.0.0.1\nallow_anonymous true\n";

struct Site {
    broker: Dunlin,
    folder: Folder,
    url: String,
}

impl Site {
    fn start() -> Self {
        Self::with_stdout(Stdio::null())
    }

    fn with_stdout(stdout: impl Into<Stdio>) -> Self {
        let folder = Folder::new();
        let mut command = Command::new(PROGRAM);
        command.args(["-c", &folder.config(CONFIG), "--console", "0"]).stdout(stdout);
        let broker = Dunlin::spawn(command.env("RUNTIME_DIRECTORY", folder.path(""))).running();
        let url = broker
            .log
            .iter()
            .find_map(|line| line.strip_prefix("Opening the console on ")?.strip_suffix('.'));
        Self { url: url.unwrap().to_owned(), broker, folder }
    }

    fn token_file(&self) -> &str {
        let mut lines = self.broker.log.iter();
        lines
            .find_map(|line| line.strip_prefix("The console's token is in ")?.strip_suffix('.'))
            .unwrap()
    }

    /// The words of `line` are separated by single spaces.
    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(PROGRAM);
        command.arg("ctl").args(line.split(' ')).env_remove("DUNLIN_TOKEN");
        command.env("RUNTIME_DIRECTORY", self.folder.path("")).env("DUNLIN_URL", &self.url);
        command
    }

    #[track_caller]
    fn ctl(&self, line: &str) -> String {
        let Output { status, stdout, stderr } = self.command(line).output().unwrap();
        assert!(status.success(), "{line}: {}", String::from_utf8_lossy(&stderr));
        String::from_utf8(stdout).unwrap()
    }

    fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.ctl(&format!("{line} --json"))).unwrap()
    }

    #[track_caller]
    fn assert_fails(&self, line: &str, cause: &str) {
        let Output { status, stderr, .. } = self.command(line).output().unwrap();
        let stderr = String::from_utf8_lossy(&stderr);
        assert!(status.code() == Some(1) && stderr.contains(cause), "{line}: {stderr}");
    }

    /// Runs `line` while `act` makes something for it to print.
    fn live(&self, line: &str, act: impl FnOnce()) -> String {
        let mut child =
            self.command(line).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let notice =
            BufReader::new(child.stderr.as_mut().unwrap()).lines().next().unwrap().unwrap();
        assert!(notice.starts_with("Listening"), "{notice}");
        act();
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success());
        String::from_utf8(output.stdout).unwrap()
    }
}

#[test]
fn the_token_goes_to_a_private_file_that_ends_with_the_broker_and_never_to_the_log() {
    let out = Folder::new();
    let mut site = Site::with_stdout(File::create(out.path("out")).unwrap());
    let path = site.token_file().to_owned();
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
    let token = fs::read_to_string(&path).unwrap();
    assert!(site.ctl(&format!("status --token-file {path}")).contains("Clients online:"));

    kill(site.broker.pid(), Signal::SIGTERM).unwrap();
    assert_eq!(site.broker.exit_code(), Some(0));
    assert!(token.trim().len() >= 32 && site.broker.count(token.trim()) == 0);
    assert_eq!(fs::read_to_string(out.path("out")).unwrap(), "");
    assert!(!fs::exists(path).unwrap());
}

#[cfg(target_os = "linux")]
#[test]
fn a_terminal_gets_a_link_that_logs_in() {
    let terminal = nix::pty::openpty(None, None).unwrap();
    let site = Site::with_stdout(terminal.slave);
    let line = BufReader::new(File::from(terminal.master)).lines().next().unwrap().unwrap();
    let link = line.strip_prefix("Open the console: ").unwrap();
    assert!(link.starts_with(&format!("{}#token=", site.url)));
    fs::remove_file(site.token_file()).unwrap();
    site.assert_fails("status", "found no token");
    site.ctl(&format!("status --url {link}"));
}

#[test]
fn clients_are_listed_as_inert_text_and_can_be_disconnected() {
    let site = Site::start();
    let (mut client, id) = (dial(site.broker.port()), "a+b&\u{1b}[2J\u{9b}");
    assert_eq!(log_in(&mut client, id).unwrap(), ACCEPTED);
    let table = site.ctl("clients");
    let lines: Vec<_> = table.lines().collect();
    assert!(lines.len() == 2 && lines[1].starts_with(r"a+b&\u{1b}[2J\u{9b}  yes"), "{table}");
    assert_eq!(lines[0].find("ONLINE"), lines[1].find("yes"));
    assert!(site.ctl("clients --json").is_ascii());
    assert_eq!(site.json("clients")[0]["id"], id);
    assert!(site.ctl(&format!("client {id}")).contains("3.1.1"));
    assert_eq!(site.json(&format!("purge {id}"))["purged"], 0);

    assert_eq!(site.ctl(&format!("disconnect {id}")), "");
    assert_eq!(client.read(&mut [0]).unwrap(), 0);
    assert!(site.ctl("disconnects").contains("an operator has disconnected it"));
    site.assert_fails(&format!("delete {id}"), "no client or session has this id");
}

#[test]
fn marks_that_turn_text_around_or_hide_in_it_are_spelt_out() {
    let site = Site::start();
    let (mut client, id) = (dial(site.broker.port()), "é\u{200f}\u{61c}\u{200b}\u{2028}\u{e0041}");
    assert_eq!(log_in(&mut client, id).unwrap(), ACCEPTED);
    let table = site.ctl("clients");
    assert!(table.contains(r"é\u{200f}\u{61c}\u{200b}\u{2028}\u{e0041}"), "{table}");
    assert!(site.ctl("clients --json").contains(r"é\u200f\u061c\u200b\u2028\udb40\udc41"));
    assert_eq!(site.json("clients")[0]["id"], id);
}

#[test]
fn messages_are_published_watched_read_and_deleted() {
    let site = Site::start();
    fs::write(site.folder.path("blob"), [0xFF, 0, b'\n']).unwrap();
    let watched = site.live("watch a/+ -C 2", || {
        site.ctl("publish a/text -7.5 -r -q 1");
        site.ctl(&format!("publish a/blob -r --file {}", site.folder.path("blob")));
    });
    let lines: Vec<_> = watched.lines().map(|line| line.split_once(' ').unwrap().1).collect();
    assert_eq!(lines, ["- a/text -7.5", "- a/blob base64:/wAK"]);
    assert_eq!(site.command("retained read a/blob").output().unwrap().stdout, [0xFF, 0, b'\n']);
    assert_eq!(site.ctl("retained list").lines().count(), 3);
    assert_eq!(site.json("retained list --limit 1").as_array().unwrap().len(), 1);
    assert_eq!(site.ctl("retained delete +/text"), "Messages deleted:  1\n");
    site.assert_fails("publish $SYS/x 1", "belong to the broker");
}

#[test]
fn a_list_longer_than_a_page_comes_whole() {
    let site = Site::start();
    let mut client = dial(site.broker.port());
    log_in(&mut client, "publisher").unwrap();
    for number in 0..2100 {
        client.write_all(format!("\x31\x07\0\x04{number:04}x").as_bytes()).unwrap();
    }
    crate::harness::ping(&mut client);
    assert_eq!(site.json("retained list").as_array().unwrap().len(), 2100);
}

#[test]
fn a_client_is_traced_and_a_message_explained() {
    let site = Site::start();
    let mut client = dial(site.broker.port());
    let traced = site.live("trace pump --fields -C 4", || {
        log_in(&mut client, "pump").unwrap();
        client.write_all(b"\x82\x08\0\x01\0\x03a/#\x01").unwrap();
    });
    for words in ["in  CONNECT     keep-alive 0 s, 'pump'", "Protocol Name", "out SUBACK      id 1"]
    {
        assert!(traced.contains(words), "{traced}");
    }
    assert!(site.ctl("subscriptions pump").contains("a/#"));
    let explained = site.ctl("explain a/1 --client pump -q 2");
    assert!(
        explained.starts_with("The publish: allowed.") && explained.contains("For pump: sent."),
        "{explained}"
    );
    assert!(site.ctl("explain b").contains("No subscription matches."));
}

#[test]
fn bans_listeners_bridges_and_storage_have_their_commands() {
    let site = Site::start();
    site.ctl("ban client visitor --duration 86400");
    assert_eq!(site.json("bans")[0]["kind"], "client_id");
    assert_eq!(knock(site.broker.port()), NOT_AUTHORIZED);
    site.ctl("unban client visitor");
    assert_eq!(knock(site.broker.port()), ACCEPTED);
    assert!(site.ctl("listeners").contains(&format!("127.0.0.1:{}", site.broker.port())));
    assert!(site.ctl("bridges").starts_with("NAME"));
    assert_eq!(site.ctl("storage"), "Enabled:  no\n");
}

#[test]
fn a_reload_reads_the_configuration_file_and_reports_each_problem() {
    let mut site = Site::start();
    site.folder.config(&format!("{CONFIG}max_qos 3\nallow_anonymus false"));
    site.assert_fails("reload", "max_qos");
    site.assert_fails("reload", "did you mean `allow_anonymous`");
    site.folder.config(&CONFIG.replace("true", "false"));
    site.ctl("reload");
    assert_eq!(knock(site.broker.port()), NOT_AUTHORIZED);
    site.broker.wait_for("asked for a reload");
}

#[test]
fn a_failure_to_reach_the_console_says_what_to_try() {
    let (site, vacancy) = (Site::start(), Vacancy::new());
    let with_token = |url: String| format!("status --token-file {} --url {url}", site.token_file());
    site.assert_fails(
        &with_token(format!("127.0.0.1:{}", vacancy.port)),
        "is the broker running with --console?",
    );
    site.assert_fails(&with_token("mqtt://localhost".into()), "expected an address such as");
    site.assert_fails("status --token-file /nowhere/token", "cannot read /nowhere/token");
    site.assert_fails(&with_token(site.url.replace("http", "https")), "does not speak TLS");
    fs::write(site.token_file(), "\n").unwrap();
    site.assert_fails("status", "the token is empty");
    fs::write(site.token_file(), "another-token").unwrap();
    site.assert_fails("status", "the token is wrong");
}

#[test]
fn a_link_in_the_place_of_the_token_file_is_not_followed() {
    let site = Site::start();
    fs::rename(site.token_file(), site.folder.path("elsewhere")).unwrap();
    std::os::unix::fs::symlink(site.folder.path("elsewhere"), site.token_file()).unwrap();
    site.assert_fails("status", "found no token");
}

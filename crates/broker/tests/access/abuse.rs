//! Limits by address, allow-lists, rates and bans. Their timing is tested inside the engine.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use dunlin_broker::bans::{BanOrigin, BanTarget};
use dunlin_broker::hooks::{Authentication, HookFuture, Hooks, LoginRequest};
use dunlin_broker::{HandleError, QoS};

use crate::site::*;
use crate::support::*;

const BANNED: u8 = 0x8A;
const BARRED: u8 = 0x9F;
const ADMINISTRATIVE_ACTION: u8 = 0x98;
const HOUR: Duration = Duration::from_secs(3600);
const PROXIED: &str = "enable_proxy_protocol 1\nallow_anonymous true";

fn address(text: &str) -> BanTarget {
    BanTarget::Address(text.parse().unwrap())
}

fn header(from: &str) -> String {
    let (family, to) = if from.contains(':') { ("TCP6", "::1") } else { ("TCP4", "127.0.0.1") };
    format!("PROXY {family} {from} {to} 4000 1883\r\n")
}

/// A login through a proxy, which says that it comes `from` there.
fn knock(broker: &TestBroker, from: &str, login: &Login) -> Client {
    let mut client = broker.open(login.version());
    client.send_bytes(&[header(from).as_bytes(), &login.encode()].concat());
    client
}

#[track_caller]
fn enter(broker: &TestBroker, from: &str, login: &Login) -> Client {
    let mut client = knock(broker, from, login);
    client.expect_accepted(false);
    client
}

/// Counts the logins that are checked. It is asked just before the password file.
#[derive(Clone, Default)]
struct Checks(Arc<AtomicUsize>);

impl Hooks for Checks {
    fn authenticate(&self, _: LoginRequest) -> HookFuture<'_, Authentication> {
        self.0.fetch_add(1, Ordering::Relaxed);
        Box::pin(async { Authentication::pass() })
    }
}

fn with_checks(options: &str) -> (TestBroker, impl Fn() -> usize + use<>) {
    let site = Site::new().with("passwd", passwords(&["ann", "bob"]));
    let checks = Checks::default();
    let config = site.builder(&format!("{options}\npassword_file @/passwd")).hooks(checks.clone());
    (TestBroker::with_config(config.build().unwrap()), move || checks.0.load(Ordering::Relaxed))
}

#[test]
fn an_address_has_its_connections_over_all_listeners_and_workers() {
    let broker = TestBroker::with_options("listener 0 127.0.0.1\nmax_connections_per_address 8");
    let mut clients: Vec<_> = (0..8).map(|_| broker.connect(V5, "")).collect();
    for _ in 0..8 {
        broker.open_at(1, V5).expect_close();
        clients.remove(0).disconnect();
        clients.push(broker.connect(V5, ""));
    }
    broker.await_log("127.0.0.1 has reached max_connections_per_address 8");
}

#[test]
fn behind_a_proxy_the_client_s_address_counts_from_the_header_on() {
    let broker = Site::new().start(&format!("{PROXIED}\nmax_connections_per_address 1"));
    let mut clients = ["192.0.2.1", "192.0.2.2", "2001:db8::1"]
        .map(|from| enter(&broker, from, &Login::new(V5, "")));
    for from in ["192.0.2.1", "::ffff:192.0.2.2", "2001:db8::2"] {
        knock(&broker, from, &Login::new(V5, "")).expect_close();
        broker.open(V5).send_bytes(header(from).as_bytes()).expect_close();
    }
    clients.iter_mut().for_each(|client| _ = client.expect_nothing());
}

#[test]
fn an_allow_list_guards_its_own_listener() {
    let broker = Site::new().start(
        "allow_anonymous true\nLISTENER\nallow_address 192.0.2.0/24\nLISTENER\nallow_address 127.0.0.0/8",
    );
    broker.open_at(0, V5).expect_close();
    assert!(is_admitted_at(&broker, 1, &Login::new(V5, "c")));
    broker.await_log("denied: allow_address does not list it for port");
}

#[test]
fn an_allow_list_judges_a_proxy_s_clients_and_a_reload_judges_them_again() {
    let site = Site::new();
    let broker = site.start(&format!("{PROXIED}\nallow_address 192.0.2.0/24"));
    let [mut kept, mut struck] =
        ["192.0.2.1", "192.0.2.200"].map(|from| enter(&broker, from, &Login::new(V5, "")));
    knock(&broker, "192.0.3.1", &Login::new(V5, "")).expect_close();
    let without_address = [b"PROXY UNKNOWN\r\n", &Login::new(V5, "").encode()[..]].concat();
    broker.open(V5).send_bytes(&without_address).expect_close();

    let narrower = format!("{PROXIED}\nallow_address 192.0.2.0/25");
    broker.reload(site.config(&format!("{narrower}\nacl_file @/missing"))).unwrap_err();
    struck.expect_nothing();
    broker.reload(site.config(&narrower)).unwrap();
    struck.expect_disconnect(0x87);
    kept.expect_nothing();
}

#[cfg(feature = "websocket")]
#[test]
fn an_allow_list_guards_the_files_of_a_listener_behind_a_proxy() {
    use std::io::Read;

    let site = Site::new().with("index.html", "welcome");
    let broker =
        site.start(&format!("{PROXIED}\nprotocol websockets\nhttp_dir @\nallow_address 192.0.2.1"));
    for (from, is_served) in [("192.0.2.1", true), ("192.0.2.2", false)] {
        let (mut client, mut answer) = (broker.open(V5), String::new());
        client.send_bytes((header(from) + "GET / HTTP/1.1\r\nHost: h\r\n\r\n").as_bytes());
        client.stream().read_to_string(&mut answer).unwrap();
        assert_eq!(answer.contains("welcome"), is_served);
    }
}

#[test]
fn after_too_many_failed_logins_an_address_costs_no_check() {
    let (broker, checks) =
        with_checks(&format!("{PROXIED}\nmax_failed_logins 3\nfailed_login_window 3600"));
    let mut ann = enter(&broker, "192.0.2.1", &user(V5, "ann"));
    for guess in [user(V5, "bob").password("guess"), user(V5, "eve")] {
        knock(&broker, "192.0.2.1", &guess).expect_refused(0x87);
    }
    // A success does not wipe the slate, or one account would allow guessing at all others.
    enter(&broker, "192.0.2.1", &user(V5, "bob")).disconnect();
    knock(&broker, "192.0.2.1", &user(V5, "eve")).expect_refused(0x87);
    knock(&broker, "192.0.2.1", &user(V5, "bob")).expect_refused(BARRED);
    knock(&broker, "192.0.2.1", &user(V3_1_1, "bob")).expect_refused(0x03);
    assert_eq!(checks(), 5);
    ann.expect_nothing();
    enter(&broker, "192.0.2.2", &user(V5, "bob"));
}

#[test]
fn guesses_made_at_once_get_no_more_checks_and_a_fleet_gets_in() {
    let (broker, checks) = with_checks("max_failed_logins 3\nfailed_login_window 3600");
    let crowd = |password| -> Vec<_> {
        let login = Login::new(V5, "").username("ann").password(password);
        (0..60).map(|_| attempt(&broker, 0, &login)).collect()
    };
    crowd("secret-ann").iter_mut().for_each(|client| _ = client.expect_accepted(false));
    let reasons: Vec<_> = crowd("guess").iter_mut().map(|one| one.receive().bytes[3]).collect();
    let barred = reasons.iter().filter(|&&reason| reason == BARRED).count();
    assert_eq!((barred, checks()), (57, 63));
}

#[test]
fn failed_logins_can_bring_a_ban_that_the_program_sees_and_lifts() {
    let (broker, checks) =
        with_checks(&format!("{PROXIED}\nmax_failed_logins 1\nfailed_login_ban 3600"));
    let mut neighbour = enter(&broker, "2001:db8::1", &user(V5, "ann"));
    let mut stranger = enter(&broker, "2001:db8:0:1::1", &user(V5, "bob"));
    knock(&broker, "2001:db8::2", &user(V5, "eve")).expect_refused(0x87);
    neighbour.expect_disconnect(ADMINISTRATIVE_ACTION);
    knock(&broker, "2001:db8::1", &user(V5, "ann")).expect_refused(BANNED);
    assert_eq!(checks(), 3);
    stranger.expect_nothing();

    let [ban] = &broker.handle().bans().unwrap()[..] else { panic!("expected one ban") };
    assert_eq!((ban.target(), ban.origin()), (&address("2001:db8::/64"), BanOrigin::FailedLogins));
    assert_eq!(broker.handle().lift_ban(ban.target()), Ok(true));
    enter(&broker, "2001:db8::1", &user(V5, "ann"));
}

#[test]
fn a_ban_from_a_reload_or_the_program_ends_and_refuses_its_target_only() {
    let bans = [
        ("ban_address 192.0.2.0/25", address("192.0.2.0/25")),
        ("ban_user eve", BanTarget::User("eve".into())),
        ("ban_clientid c until 9999-01-01T00:00:00Z", BanTarget::ClientId("c".into())),
    ];
    for ((line, target), (version, code)) in
        bans.iter().zip([(V5, BANNED), (V3_1_1, 5), (V5, BANNED)])
    {
        for is_configured in [true, false] {
            let site = Site::new();
            let broker = site.start(PROXIED);
            let login = Login::new(version, "c").username("eve").will(message("gone", "c"));
            let mut banned = enter(&broker, "192.0.2.1", &login);
            // It has the same names, the other way round.
            let mut other = enter(&broker, "192.0.2.129", &Login::new(V5, "eve").username("c"));
            other.subscribe("gone", 0);
            if is_configured {
                broker.reload(site.config(&format!("{PROXIED}\n{line}"))).unwrap();
            } else {
                broker.handle().ban(target.clone(), HOUR).unwrap();
                broker.reload(site.config(PROXIED)).unwrap();
            }
            banned.expect_disconnect(ADMINISTRATIVE_ACTION);
            knock(&broker, "::ffff:192.0.2.1", &login).expect_refused(code);
            other.take(message("gone", "c")).expect_nothing();
            broker.await_log(&format!("disconnected: it has been banned ({target})"));

            if is_configured {
                broker.reload(site.config(PROXIED)).unwrap();
            } else {
                assert_eq!(broker.handle().lift_ban(target), Ok(true));
            }
            enter(&broker, "192.0.2.1", &login);
        }
    }
}

#[test]
fn a_ban_reaches_every_worker_and_spares_the_program() {
    let broker = TestBroker::with_options("ban_user eve");
    let (handle, everybody) = (broker.handle(), address("0.0.0.0/0"));
    let mut clients: Vec<_> = (0..20).map(|_| broker.connect(V5, "")).collect();
    let mut own = handle.blocking_subscribe("t", QoS::AtMostOnce).unwrap();
    handle.ban(everybody.clone(), HOUR).unwrap();
    clients.iter_mut().for_each(|client| client.expect_disconnect(ADMINISTRATIVE_ACTION));
    handle.blocking_publish(dunlin_broker::Message::new("t", "x")).unwrap();
    assert_eq!(own.blocking_recv().unwrap().payload(), b"x");

    let [timed, endless] = &handle.bans().unwrap()[..] else { panic!("expected two bans") };
    assert_eq!((timed.target(), timed.origin()), (&everybody, BanOrigin::Program));
    assert!(timed.remaining().is_some_and(|time| time <= HOUR));
    assert_eq!((endless.origin(), endless.remaining()), (BanOrigin::Configuration, None));
    assert_eq!(handle.lift_ban(&address("127.0.0.1")), Ok(false));
    drop(broker);
    assert_eq!(handle.ban(everybody, HOUR), Err(HandleError::Stopped));
}

#[test]
fn a_ban_on_a_name_shows_only_to_who_has_proved_it_and_takes_no_session() {
    let (broker, _) = with_checks("ban_user bob");
    let mut ann = broker.log_in(&user(V5, "ann"));
    let as_bob = user(V5, "ann").username("bob");
    assert!(!is_admitted(&broker, &as_bob));
    attempt(&broker, 0, &as_bob.password("secret-bob")).expect_refused(BANNED);
    ann.expect_nothing();
}

#[test]
fn a_slowed_client_loses_nothing_even_if_it_leaves_at_once() {
    for options in ["max_message_rate 2000", "max_byte_rate 100KiB"] {
        let broker = TestBroker::with_options(options);
        let mut subscriber = broker.subscriber(V5, "subscriber", "t", 0);
        let messages: Vec<_> = (0..3000).map(|n| message("t", format!("{n:50}"))).collect();
        let bytes: Vec<_> = messages.iter().flat_map(|message| message.encode(V5)).collect();
        broker.connect(V5, "publisher").send_bytes(&bytes).send("E0 00");
        messages.into_iter().for_each(|message| _ = subscriber.take(message));
    }
}

#[test]
fn a_slowed_client_holds_up_nobody_else_and_a_reload_frees_it() {
    let site = Site::new();
    let options = |rate| {
        let free = "LISTENER\nallow_anonymous true";
        format!("per_listener_settings true\n{free}\n{free}\nmax_byte_rate {rate}")
    };
    let broker = site.start(&options(1));
    let mut subscriber = broker.subscriber(V5, "subscriber", "#", 0);
    let (large, mut slowed) =
        (message("a", [0; 50_000]), attempt(&broker, 1, &Login::new(V5, "s")));
    slowed.expect_accepted(false);
    slowed.send_message(&large).send_message(&message("b", ""));
    broker.await_log("is being slowed to max_byte_rate");
    // The line may be logged before the first message is handed to the subscriber's worker.
    subscriber.take(large.clone());
    broker.connect(V5, "free").publish(large.clone()).publish(message("c", ""));
    subscriber.take(large).take(message("c", "")).expect_nothing();
    broker.reload(site.config(&options(0))).unwrap();
    subscriber.take(message("b", ""));
}

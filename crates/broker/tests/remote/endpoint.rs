//! The HTTP endpoint.

use std::sync::mpsc;

use dunlin_broker::PasswordScheme;
use rustls::NamedGroup;
use rustls::server::Acceptor;

use crate::mock::{Reply, Web, dead_port, serve};
use crate::support::*;

fn allow(is_allowed: bool) -> Reply {
    Reply::ok(json!({"allow": is_allowed}))
}

fn for_logins(web: &Web, more: &str) -> String {
    format!("auth_http_login_url {}\n{more}", web.url)
}

fn for_topics(web: &Web, more: &str) -> Rig {
    Rig::start(&format!("allow_anonymous true\nauth_http_topic_url {}\n{more}", web.url))
}

#[test]
fn a_login_is_posted_as_documented() {
    let (web, ca) = Web::start_tls(allow(true), "127.0.0.1");
    let header = File::new("\u{feff}Authorization: Bearer sesame\r\n");
    let more = format!("auth_http_cafile {ca}\nauth_http_header_file {header}");
    let rig = Rig::start(&for_logins(&web, &more));
    rig.admit("c", "a\"da", "pässword");
    rig.admit("d", "ada", [0xFF, 0]);
    let [text, binary] = &web.requests()[..] else { panic!("expected two requests") };
    for line in ["POST /path ", "authorization: Bearer sesame", "content-type: application/json"] {
        assert!(text.head.contains(line), "{}", text.head);
    }
    let expected = json!({
        "action": "login", "client_id": "c", "username": "a\"da", "password": "pässword",
        "address": "127.0.0.1",
    });
    assert_eq!(text.body, expected);
    assert_eq!(
        [&binary.body["password"], &binary.body["password_base64"]],
        [&Value::Null, &json!("/wA=")]
    );
    assert_eq!(rig.count_lines("sesame") + rig.count_lines("pässword"), 0);
}

#[test]
fn only_the_very_same_login_is_remembered() {
    let web = Web::start(allow(true));
    let rig = Rig::start(&for_logins(&web, ""));
    rig.admit("c", "ada", "right");
    web.reply(allow(false));
    rig.admit("c", "ada", "right");
    for (id, user, password) in
        [("c", "ada", "wrong"), ("c", "bob", "right"), ("d", "ada", "right")]
    {
        rig.knock(id, user, password).expect_refused(NOT_AUTHORIZED);
    }
    web.reply(allow(true));
    rig.admit("d", "ada", "right");
}

#[test]
fn a_reload_keeps_the_cache_and_the_clients_unless_the_endpoint_changes() {
    let web = Web::start(allow(true));
    let rig = Rig::start(&for_logins(&web, ""));
    let mut client = rig.admit("c", "ada", "right");
    rig.reload(&for_logins(&web, "")).unwrap();
    client.expect_nothing();
    let mut client = rig.admit("c", "ada", "right");
    assert_eq!(web.requests().len(), 1);
    rig.reload(&for_logins(&Web::start(allow(false)), "")).unwrap();
    client.expect_disconnect(NOT_AUTHORIZED);
    rig.knock("c", "ada", "right").expect_refused(NOT_AUTHORIZED);
}

#[test]
fn only_an_explicit_answer_is_a_decision() {
    let (web, elsewhere) = (Web::start(Reply::HangUp), Web::start(allow(true)));
    let rig = Rig::start(&for_logins(&web, "allow_anonymous true"));
    let status = |status: &str| Reply::With(status.into(), r#"{"allow":true}"#.into());
    for (reply, why) in [
        (Reply::HangUp, "auth_http_login_url"),
        (status("500 Oops"), "status 500"),
        (status("401 Unauthorized"), "status 401"),
        (status(&format!("307 Moved\r\nlocation: {}", elsewhere.url)), "status 307"),
        (Reply::ok("<html>"), "not JSON"),
        (Reply::ok(json!({"allow": "true"})), "no `allow`"),
        (Reply::ok(json!([true])), "no `allow`"),
        (Reply::ok(json!({"allow": true, "x": "x".repeat(16 << 10)})), "larger than 16 KiB"),
    ] {
        web.reply(reply);
        rig.refuse("ada", "right", UNAVAILABLE, why);
    }
    assert!(elsewhere.requests().is_empty());
    assert!((1..8).contains(&rig.count_lines("The service at auth_http_login_url fails")));
}

#[test]
fn a_dead_or_untrusted_endpoint_admits_nobody() {
    let (_socket, address) = dead_port();
    let rig = Rig::start(&format!("auth_http_login_url http://{address}/?key=sesame"));
    rig.refuse("ada", "right", UNAVAILABLE, "auth_http_login_url");
    assert_eq!(rig.count_lines("sesame"), 0);

    let (genuine, _) = Web::start_tls(allow(true), "127.0.0.1");
    let (misnamed, ca) = Web::start_tls(allow(true), "another.test");
    for web in [genuine, misnamed] {
        let rig = Rig::start(&for_logins(&web, &format!("auth_http_cafile {ca}")));
        rig.refuse("ada", "right", UNAVAILABLE, "certificate");
        assert!(web.requests().is_empty());
    }
}

#[test]
fn a_slow_endpoint_holds_up_nobody_else() {
    let web = Web::start(Reply::Silence);
    web.script(|request| if request["username"] == "slow" { Reply::Silence } else { allow(true) });
    let patient = Rig::start(&for_logins(&web, "auth_timeout 300"));
    let _waiting = patient.knock("slow", "slow", "");
    patient
        .admit("c", "ada", "")
        .subscribe("t", 0)
        .send_message(&message("t", ""))
        .take(message("t", ""));
    Rig::start(&for_logins(&web, "auth_timeout 1")).refuse("slow", "", UNAVAILABLE, "auth_timeout");
}

#[test]
fn logins_that_time_out_earn_one_warning_together() {
    let web = Web::start(Reply::Silence);
    for option in ["auth_http_login_url", "auth_http_topic_url"] {
        let rig =
            Rig::start(&format!("allow_anonymous true\nauth_timeout 1\n{option} {}", web.url));
        let with_will =
            |id| rig.connect(V5, &format!("MQTT 86 0000 {{}} '{id}' {{}} 't' '' 'ada'"));
        for mut client in ["a", "b", "c"].map(with_will) {
            client.expect_refused(UNAVAILABLE);
        }
        assert_eq!(rig.count_lines("Logins are refused"), 1, "{option}");
    }
}

#[test]
fn a_guess_that_the_endpoint_refuses_counts_although_its_client_has_left() {
    const BARRED: u8 = 0x9F;
    let (web, (asked, question), (release, released)) =
        (Web::start(Reply::HangUp), mpsc::channel(), mpsc::channel::<()>());
    web.script(move |request| {
        _ = asked.send(());
        _ = released.recv();
        allow(request["password"] == "right")
    });
    // Beside a password file, a refusal also takes the time of a hash.
    let hash = PasswordScheme::Sha512.hash(b"secret", None).unwrap();
    let passwords = File::new(format!("bob:{hash}"));
    let more = format!("password_file {passwords}\nmax_failed_logins 1\nfailed_login_window 3600");
    let rig = Rig::start(&for_logins(&web, &more));

    let guesser = rig.knock("guesser", "ada", "wrong");
    question.recv().unwrap();
    drop(guesser);
    rig.await_line("disconnected");
    drop(release);
    rig.knock("c", "ada", "right").expect_refused(BARRED);
}

#[test]
fn topics_and_filters_are_asked_about_once() {
    let web = Web::start(Reply::HangUp);
    web.script(|request| allow(request["topic"].as_str().unwrap().starts_with("hall/")));
    let rig = for_topics(&web, "");
    let (mut reader, mut writer) = (rig.admit("r", "ada", ""), rig.admit("w", "bob", ""));
    for _ in 0..2 {
        expect_subscribe_denied(&mut reader, "#");
        reader.subscribe("$share/g/hall/+", 0);
        expect_publish_denied(&mut writer, "cellar");
        writer.publish(message("hall/lamp", "on").qos(1));
        reader.take(message("hall/lamp", "on"));
    }
    let asked = |action, id, user, topic| json!({"action": action, "client_id": id, "username": user, "topic": topic});
    let expected = [
        asked("subscribe", "r", "ada", "#"),
        asked("subscribe", "r", "ada", "hall/+"),
        asked("publish", "w", "bob", "cellar"),
        asked("publish", "w", "bob", "hall/lamp"),
    ];
    let bodies: Vec<_> = web.requests().into_iter().map(|request| request.body).collect();
    assert_eq!(bodies, expected);
}

#[test]
fn without_a_cache_a_withdrawn_right_ends_at_once() {
    let web = Web::start(allow(true));
    let rig = for_topics(&web, "auth_http_cache_lifetime 0");
    let mut client = rig.admit("c", "ada", "");
    client.publish(message("t", "").qos(1));
    web.reply(allow(false));
    expect_publish_denied(&mut client, "t");
}

#[test]
fn a_failure_denies_a_topic_and_is_not_remembered() {
    let web = Web::start(Reply::HangUp);
    let rig = for_topics(&web, "auth_timeout 2");
    let mut client = rig.admit("c", "ada", "");
    expect_subscribe_denied(&mut client, "f");
    expect_publish_denied(&mut client, "t");
    web.reply(Reply::Silence);
    expect_publish_denied(&mut client, "t");
    web.reply(allow(true));
    client.subscribe("f", 0).publish(message("t", "").qos(1));
}

#[test]
fn a_will_is_asked_about_at_login() {
    let web = Web::start(Reply::HangUp);
    web.script(|request| allow(request["topic"] != "denied"));
    let rig = for_topics(&web, "");
    let mut watcher = rig.admit("watcher", "ada", "");
    watcher.subscribe("#", 0);
    let with_will = |topic| {
        let mut client = rig.open(V5);
        client.send(&format!("10 ( MQTT 06 0000 {{}} '{topic}' {{}} '{topic}' 'gone' )"));
        client.expect_accepted(false);
        client
    };
    let clients = ["denied", "allowed"].map(with_will);
    web.reply(Reply::HangUp);
    clients.into_iter().for_each(Client::cut);
    watcher.take(message("allowed", "gone")).expect_nothing();
    assert_eq!(rig.count_lines("client denied: it is not authorised to publish its will"), 1);
}

#[test]
fn a_login_is_refused_as_unavailable_if_its_will_cannot_be_asked_about() {
    let web = Web::start(Reply::HangUp);
    let rig = for_topics(&web, "");
    rig.connect(V5, "MQTT 06 0000 {} 'c' {} 'topic' 'gone'").expect_refused(UNAVAILABLE);
    assert_eq!(rig.count_lines("asked about the will has failed"), 1);
}

#[test]
fn a_session_does_not_pass_its_filters_to_a_user_without_the_right() {
    let web = Web::start(Reply::HangUp);
    web.script(|request| allow(request["username"] == "ada"));
    let rig = for_topics(&web, "");
    let mut owner = resume(&rig, "ada");
    owner.expect_accepted(false);
    owner.subscribe("private", 0);
    let mut heir = resume(&rig, "bob");
    heir.receive();
    rig.admit("writer", "ada", "").publish(message("private", "").qos(1));
    heir.expect_nothing();
}

/// A 3.1.1 client that has asked for the session `shared-id`.
fn resume(rig: &Rig, user: &str) -> Client {
    rig.connect(V3_1_1, &format!("MQTT 80 0000 'shared-id' '{user}'"))
}

#[test]
fn a_session_outlasts_a_return_during_an_outage_of_the_endpoint() {
    let web = Web::start(allow(true));
    let rig = for_topics(&web, "auth_http_cache_lifetime 0\nauth_timeout 2");
    let mut owner = resume(&rig, "ada");
    owner.expect_accepted(false);
    owner.subscribe("t", 1);
    owner.disconnect();
    let mut writer = rig.admit("writer", "ada", "");
    writer.publish(message("t", "queued").qos(1));
    for outage in [Reply::HangUp, Reply::Silence] {
        web.reply(outage);
        resume(&rig, "ada").expect_refused(0x03);
    }
    web.reply(allow(true));
    let mut owner = resume(&rig, "ada");
    owner.expect_accepted(true);
    writer.publish(message("t", "live").qos(1));
    owner.take(message("t", "queued").qos(1)).take(message("t", "live").qos(1));
}

#[test]
fn a_session_passes_its_messages_only_to_a_user_who_may_read_everything() {
    for (heir, inherits) in [("ada", true), ("root", true), ("bob", false)] {
        let web = Web::start(Reply::HangUp);
        web.script(|request| {
            allow(match request["topic"].as_str() {
                Some("#") => request["username"] == "root",
                _ => request["username"] != "bob",
            })
        });
        let (rig, secret) = (for_topics(&web, ""), message("private", "secret").qos(1));
        let mut owner = resume(&rig, "ada");
        owner.expect_accepted(false);
        owner.subscribe("private", 1);
        rig.admit("writer", "ada", "").publish(secret.clone());
        // No filter is left to tell whom the unacknowledged message was for.
        owner.expect_message(secret);
        owner.unsubscribe("private");
        owner.disconnect();

        let mut heir = resume(&rig, heir);
        heir.expect_accepted(inherits);
        assert_eq!(heir.drain().len(), usize::from(inherits));
        assert_eq!(rig.count_lines("not authorised to read them"), usize::from(!inherits));
    }
}

#[test]
fn a_filter_that_its_user_may_no_longer_have_is_taken_at_the_return() {
    let web = Web::start(allow(true));
    let rig = for_topics(&web, "auth_http_cache_lifetime 0");
    let mut owner = resume(&rig, "ada");
    owner.expect_accepted(false);
    owner.subscribe("withdrawn", 1).subscribe("kept", 1);
    owner.disconnect();
    let mut writer = rig.admit("writer", "ada", "");
    writer.publish(message("withdrawn", "").qos(1)).publish(message("kept", "").qos(1));
    web.script(|request| allow(request["topic"] == "kept"));
    let mut owner = resume(&rig, "ada");
    owner.expect_accepted(true);
    owner.take(message("kept", "").qos(1)).expect_nothing();
}

#[test]
fn key_exchange_is_offered_on_the_cheapest_curve_first() {
    let (sender, offers) = mpsc::channel();
    let address = serve(move |mut stream| {
        let mut acceptor = Acceptor::default();
        while acceptor.read_tls(&mut stream)? > 0 {
            if let Ok(Some(accepted)) = acceptor.accept() {
                _ = sender.send(accepted.client_hello().named_groups().map(<[_]>::to_vec));
                break;
            }
        }
        Ok(())
    });
    let (_, ca) = Web::start_tls(allow(true), "127.0.0.1");
    let rig = Rig::start(&format!("auth_http_login_url https://{address}/\nauth_http_cafile {ca}"));
    rig.refuse("ada", "right", UNAVAILABLE, "auth_http_login_url");
    let expected = [NamedGroup::X25519, NamedGroup::secp256r1, NamedGroup::secp384r1];
    assert_eq!(offers.try_recv().unwrap().unwrap(), expected);
}

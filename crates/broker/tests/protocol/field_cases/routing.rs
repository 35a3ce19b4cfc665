//! Who gets a message, and how often.

use super::load::*;
use crate::support::*;

#[test]
fn overlapping_subscriptions_give_one_copy_with_every_identifier() {
    let wide_first = [("t/#", 0, 1), ("t/x", 1, 2)];
    let exact_first = [("t/x", 1, 2), ("t/#", 0, 1)];
    let wide_is_higher = [("t/x", 0, 1), ("+/x", 1, 2)];
    for subscriptions in [wide_first, exact_first, wide_is_higher] {
        for (broker, version) in each_setup("") {
            let login = Login::new(version, "hub").persistent();
            let mut hub = broker.log_in(&login);
            for (filter, qos, identifier) in subscriptions {
                hub.subscribe_with(filter, qos, &[SubscriptionIdentifier(identifier)]);
            }
            let take_one_copy = |hub: &mut Client| {
                let copy = hub.receive_message();
                let mut identifiers = copy.properties();
                identifiers.sort_by_key(|&one| one != SubscriptionIdentifier(1));
                let both = [SubscriptionIdentifier(1), SubscriptionIdentifier(2)];
                assert_eq!(identifiers, if version == V5 { &both[..] } else { &[] });
                assert_eq!((copy.qos, copy.text()), (1, "on"));
                hub.acknowledge(&copy).expect_nothing();
            };
            publish_all(&broker, [message("t/x", "on").qos(1)]);
            take_one_copy(&mut hub);

            hub.disconnect();
            publish_all(&broker, [message("t/x", "on").qos(1)]);
            take_one_copy(&mut broker.resume(&login));
        }
    }
}

#[test]
fn a_qos_2_message_that_is_resent_after_a_cut_is_delivered_once() {
    for (broker, version) in each_setup("") {
        let mut till = broker.subscriber(version, "till", "payment", 2);
        let login = Login::new(version, "terminal").persistent();
        let payment = message("payment", "12.50").qos(2);
        let repeat = payment.clone().id(7).dup();

        let mut terminal = broker.log_in(&login);
        terminal.send_message(&payment.clone().id(7)).expect("50 02 0007");
        // Three times on one connection, and then once on each of two more.
        for repeats in [3, 1, 1] {
            terminal.cut();
            terminal = broker.resume(&login);
            (0..repeats).for_each(|_| _ = terminal.send_message(&repeat).expect("50 02 0007"));
        }
        terminal.send("62 02 0007").expect("70 02 0007");
        till.take(payment.clone()).expect_nothing();

        // Once released, the identifier stands for a new message.
        terminal.send_message(&repeat).expect("50 02 0007");
        till.take(payment).expect_nothing();
    }
}

#[test]
fn a_shared_subscription_passes_over_its_absent_member() {
    for absent in [0, 1] {
        for (broker, version) in each_setup("") {
            let logins = ["first", "second"]
                .map(|id| absent_subscriber(&broker, version, id, "$share/g/t", 2));
            let mut present = broker.resume(&logins[1 - absent]);
            for qos in 0..=2 {
                publish_all(&broker, series("t", 100, 0).map(|message| message.qos(qos)));
                take_numbers(&mut present, 0..100);
            }
            broker.resume(&logins[absent]).expect_nothing();
        }
    }
}

#[test]
fn a_shared_subscription_takes_back_what_a_leaving_member_had_not_acknowledged() {
    for (broker, version) in each_setup("") {
        let login = absent_subscriber(&broker, version, "leaver", "$share/g/t", 1);
        let mut leaver = broker.resume(&login);
        let mut stayer = broker.subscriber(version, "stayer", "$share/g/t", 1);
        publish_all(&broker, series("t", 100, 0));
        assert_eq!(leaver.drain().len(), 20);
        leaver.cut();

        let mut numbers = Vec::new();
        take_each(&mut stayer, 100, |message| numbers.push(number_of(&message)));
        numbers.sort_unstable();
        assert!(numbers.into_iter().eq(0..100));
        broker.resume(&login).expect_nothing();
    }
}

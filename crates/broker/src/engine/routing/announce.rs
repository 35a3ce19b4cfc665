//! Messages that the broker itself publishes.

use std::sync::{Arc, LazyLock};

use dunlin_codec::QoS;

use super::retain::take_tickets;
use super::retained::Retained;
use super::{Feedback, Router, Terms, follow};
use crate::engine::client::{Clients, Identity};
use crate::engine::message::{MessageView, Publication};
use crate::engine::time::Millis;

static BROKER: LazyLock<Arc<Identity>> = LazyLock::new(|| {
    Arc::new(Identity { client_id: "".into(), username: None, listener: "".into() })
});

impl Router {
    /// What it retains is true of this run only, and so is never stored. A full store does not
    /// stop it, since that is when it is needed: its deliveries then wait in memory, or for a shared
    /// subscription take from the store's reserve. In a cluster it is for this node's clients.
    pub(in crate::engine) fn announce(
        &mut self,
        clients: &mut Clients,
        topic: &str,
        payload: &str,
        qos: QoS,
        retain: bool,
    ) {
        let (topic, payload) = (topic.as_bytes(), payload.as_bytes());
        let view =
            MessageView { topic, properties: b"", payload, qos, retain, expires_at: Millis::NEVER };
        let publication = &mut Publication::new(view);
        clients.show_to_taps(&view, None);

        let retained = retain.then(|| self.shared.retained.write());
        let route = self.cache.route(&self.shared.index, topic, &mut clients.buffers.work);
        self.tickets.clear();
        if let Some(mut retained) = retained {
            let own = Retained {
                message: publication.share(&mut clients.buffers.maker),
                sequence: self.shared.next_id(clients.worker),
                publisher: Arc::clone(&BROKER),
                recorded_in: Retained::BROKERS_OWN,
            };
            retained.insert(own).expect("the broker's own messages are outside the limit");
            self.shared.memory.set_retained_bytes(retained.own_bytes());
            self.tickets.extend(take_tickets(&mut retained, route.subscribers));
        }

        let stored_as =
            if clients.journal.is_shared || clients.lacks_room_for(&view, Feedback::None) {
                Terms::NOT_STORED
            } else {
                clients.record_deliveries(publication, route.subscribers, None, None)
            };
        follow(route, stored_as, &self.tickets, &mut self.exchange, clients, publication);
    }

    /// Removes what [`Self::announce`] has retained, and tells nobody.
    pub(in crate::engine) fn withdraw(&self, topic: &str) {
        let mut retained = self.shared.retained.write();
        retained.remove(topic.as_bytes());
        self.shared.memory.set_retained_bytes(retained.own_bytes());
    }
}

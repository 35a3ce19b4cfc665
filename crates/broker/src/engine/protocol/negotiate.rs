//! What a client asks for in its CONNECT, and what its CONNACK says that it gets.

use dunlin_codec::{Connect, PropertiesBuf, Property, QoS, Version};

use crate::bounds::LARGEST_PACKET_BYTES;
use crate::engine::Engine;
use crate::engine::client::{ConnectionId, Identity, Peer, Session, Topics};

impl Engine {
    /// Takes over what the client says about itself, within the operator's limits.
    pub(super) fn negotiate(&mut self, id: ConnectionId, connect: &Connect<'_>) {
        let limits = &self.clients.limits;
        let connection = &mut self.clients.connections[id];
        connection.is_bridge = connect.bridge;
        connection.send_quota = limits.max_inflight_messages;
        // The embedding program has no thread to ping with, and cannot be cut off unnoticed.
        let max_keepalive_secs =
            limits.max_keepalive_secs.filter(|_| connection.peer != Peer::InProcess);
        connection.keep_alive_secs = match max_keepalive_secs {
            Some(most) if connect.keep_alive_secs == 0 || connect.keep_alive_secs > most => most,
            _ => connect.keep_alive_secs,
        };
        let (listener, mut aliases) = (self.policy.config.listener(connection.listener), 0);
        for property in connect.properties.iter() {
            match property {
                // [MQTT5-4.9.0-1]
                Property::ReceiveMaximum(most) => {
                    connection.send_quota = connection.send_quota.min(most);
                }
                Property::MaximumPacketSize(bytes) => {
                    connection.limit_packets_to(bytes);
                }
                Property::TopicAliasMaximum(most) => {
                    aliases = most.min(listener.max_topic_alias_broker)
                }
                Property::RequestProblemInformation(wanted) => {
                    connection.wants_problem_information = wanted;
                }
                _ => {}
            }
        }
        connection.topics = (aliases > 0 || listener.mount_point.is_some())
            .then(|| Box::new(Topics::new(aliases, listener.mount_point.clone())));
    }

    /// Whatever differs from the standard's default, or from what the client asked for.
    pub(super) fn connack_properties(
        &self,
        id: ConnectionId,
        connect: &Connect<'_>,
        identity: &Identity,
        expiry_secs: u32,
    ) -> PropertiesBuf {
        let mut properties = PropertiesBuf::default();
        if connect.version != Version::V5 {
            return properties;
        }
        let (connection, limits) = (&self.clients.connections[id], &self.clients.limits);
        let listener = self.policy.config.listener(connection.listener);
        let max_packet_bytes = u32::try_from(limits.max_packet_bytes).unwrap_or(u32::MAX);
        for (applies, property) in [
            (
                expiry_secs != asked_expiry_secs(connect),
                Property::SessionExpiryInterval(expiry_secs),
            ),
            // [MQTT5-3.1.3-7]
            (connect.client_id.is_empty(), Property::AssignedClientIdentifier(&identity.client_id)),
            (
                connection.keep_alive_secs != connect.keep_alive_secs,
                Property::ServerKeepAlive(connection.keep_alive_secs),
            ),
            (
                limits.max_inflight_messages < u16::MAX,
                Property::ReceiveMaximum(limits.max_inflight_messages),
            ),
            (listener.max_topic_alias > 0, Property::TopicAliasMaximum(listener.max_topic_alias)),
            // [MQTT5-3.2.2-9]
            (listener.max_qos < QoS::ExactlyOnce, Property::MaximumQoS(listener.max_qos)),
            (!self.policy.config.retain_available, Property::RetainAvailable(false)),
            (
                limits.max_packet_bytes < LARGEST_PACKET_BYTES,
                Property::MaximumPacketSize(max_packet_bytes),
            ),
        ] {
            if applies {
                properties.push(property).expect("numbers and a short id always encode");
            }
        }
        properties
    }
}

/// Before 5.0, a session that is not clean lasts for ever [MQTT-3.1.2-4].
pub(super) fn asked_expiry_secs(connect: &Connect<'_>) -> u32 {
    let asked = connect.properties.iter().find_map(|property| match property {
        Property::SessionExpiryInterval(secs) => Some(secs),
        _ => None,
    });
    let is_endless = connect.version != Version::V5 && !connect.clean_start;
    asked.unwrap_or(if is_endless { Session::NO_EXPIRY } else { 0 })
}

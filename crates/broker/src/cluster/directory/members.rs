//! Nodes that join and go, and what becomes of their sessions.

use serde::{Deserialize, Serialize};

use super::{Directory, Witness};
use crate::cluster::step::{NodeId, Sequence};

#[derive(Debug, Serialize, Deserialize)]
pub(in crate::cluster) struct Member {
    pub(in crate::cluster) name: String,
    /// Counts the cluster's joins, so no two members have ever had the same.
    pub(in crate::cluster) number: u64,
    /// Its own `cluster_timeout`, since that is what its lease goes by.
    pub(in crate::cluster) timeout_secs: u32,
    /// The number of its last piece, and those of an entry that has not ended.
    pub(in crate::cluster) pieces: u64,
    #[serde(with = "serde_bytes")]
    pub(super) unfinished: Vec<u8>,
    /// From its last beat.
    pub(in crate::cluster) dispatched: Sequence,
    pub(in crate::cluster) blob_floor: Sequence,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::cluster) enum Change {
    Joined,
    Left,
    Expelled,
}

impl Directory {
    pub(in crate::cluster) fn oldest_member(&self) -> Option<NodeId> {
        self.members.iter().min_by_key(|(_, member)| member.number).map(|(&node, _)| node)
    }

    pub(super) fn join(
        &mut self,
        node: NodeId,
        name: &str,
        timeout_secs: u32,
        replaces: Option<NodeId>,
        witness: &mut impl Witness,
    ) {
        self.joins += 1;
        let member = Member {
            name: name.into(),
            number: self.joins,
            timeout_secs,
            pieces: 1,
            unfinished: Vec::new(),
            // It has no clients that anything earlier could be for.
            dispatched: self.sequence,
            blob_floor: self.blobs.highest,
        };
        witness.membership(node, &member, Change::Joined);
        let was_empty = self.members.is_empty();
        self.members.insert(node, member);
        if let Some(earlier) = replaces {
            self.remove_member(earlier, Change::Left, witness);
        }
        if was_empty {
            self.find_heirs(witness);
        }
    }

    pub(super) fn remove_member(
        &mut self,
        node: NodeId,
        change: Change,
        witness: &mut impl Witness,
    ) {
        let Some(member) = self.members.remove(&node) else { return };
        witness.membership(node, &member, change);
        self.holdings
            .values_mut()
            .for_each(|holding| holding.waiting.retain(|&other| other != node));
        for session in self.sessions.values_mut().filter(|one| one.owner == node && one.is_online) {
            session.is_online = false;
            witness.described(session);
        }
        self.find_heirs(witness);
    }

    /// Every session has a live owner while there is any member, so its will and its expiry run.
    fn find_heirs(&mut self, witness: &mut impl Witness) {
        let is_orphan =
            |(_, holding): &(&String, &super::Holding)| !self.members.contains_key(&holding.owner);
        let orphans: Vec<_> =
            self.holdings.iter().filter(is_orphan).map(|(id, _)| id.clone()).collect();
        orphans.iter().for_each(|client_id| self.pass_on(client_id, witness));
    }
}

//! Topic filters with wildcards, level by level.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use slab::Slab;
use smallvec::SmallVec;

use super::index::{FilterId, spread};

type NodeId = u32;

const ROOT: NodeId = 0;
const NONE: u32 = u32::MAX;

#[derive(Debug)]
struct Node {
    /// Most are short, and a match then has no pointer to follow.
    level: SmallVec<[u8; 16]>,
    parent: NodeId,
    /// The child for `+`.
    any_level: NodeId,
    literal_children: u32,
    /// The filter that ends here.
    filter: FilterId,
    /// The filter that goes on from here with `#`.
    any_rest: FilterId,
}

impl Node {
    fn new(parent: NodeId, level: &[u8]) -> Self {
        let level = SmallVec::from_slice(level);
        Self { level, parent, any_level: NONE, literal_children: 0, filter: NONE, any_rest: NONE }
    }

    fn is_unused(&self) -> bool {
        self.literal_children == 0 && [self.any_level, self.filter, self.any_rest] == [NONE; 3]
    }
}

/// Nodes have no table of children: one table holds every literal edge, keyed by parent and level.
#[derive(Debug)]
pub(super) struct Trie {
    nodes: Slab<Node>,
    edges: HashTable<NodeId>,
    hasher: RandomState,
}

/// A match's working memory.
#[derive(Debug, Default)]
pub(super) struct Branches {
    /// The nodes that literal levels have led to, each with its depth.
    starts: Vec<(NodeId, u32)>,
    /// The topic's levels so far, and their hashes where needed. So a level is read once, however
    /// long it is and however many branches reach it.
    levels: Vec<(Range<usize>, Option<u64>)>,
}

impl Default for Trie {
    fn default() -> Self {
        let mut nodes = Slab::new();
        nodes.insert(Node::new(NONE, b""));
        Self { nodes, edges: HashTable::new(), hasher: RandomState::default() }
    }
}

impl Trie {
    pub(super) fn insert(&mut self, pattern: &str, filter: FilterId) {
        let mut at = ROOT;
        for level in pattern.split('/').map(str::as_bytes) {
            if level == b"#" {
                self.node_mut(at).any_rest = filter;
                return;
            }
            at = self.child(at, level).unwrap_or_else(|| self.add_child(at, level));
        }
        self.node_mut(at).filter = filter;
    }

    pub(super) fn remove(&mut self, pattern: &str) {
        let mut levels = pattern.split('/').filter(|&level| level != "#");
        let Some(mut at) = levels.try_fold(ROOT, |at, level| self.child(at, level.as_bytes()))
        else {
            return;
        };
        let node = self.node_mut(at);
        *if pattern.ends_with('#') { &mut node.any_rest } else { &mut node.filter } = NONE;
        while at != ROOT && self.node(at).is_unused() {
            at = self.remove_leaf(at);
        }
    }

    /// Calls `found` for each filter that matches `topic`, and returns the nodes visited.
    pub(super) fn matches(
        &self,
        topic: &[u8],
        Branches { starts, levels }: &mut Branches,
        mut found: impl FnMut(FilterId),
    ) -> usize {
        levels.clear();
        starts.clear();
        starts.push((ROOT, 0));
        let (mut unread, mut taken, mut visited) = (topic.split(|&byte| byte == b'/'), 0, 0);
        while let Some(&(mut at, mut depth)) = starts.get(taken) {
            taken += 1;
            // A run of `+` is followed at once, since its nodes were made together and lie together.
            while at != NONE {
                visited += 1;
                let node = self.node(at);
                // [MQTT-4.7.2-1]
                let wildcards_apply = at != ROOT || !topic.starts_with(b"$");
                if node.any_rest != NONE && wildcards_apply {
                    found(node.any_rest);
                }
                if depth as usize == levels.len()
                    && let Some(level) = unread.next()
                {
                    let start = levels.last().map_or(0, |(earlier, _)| earlier.end + 1);
                    levels.push((start..start + level.len(), None));
                }
                let Some((range, hash)) = levels.get_mut(depth as usize) else {
                    if node.filter != NONE {
                        found(node.filter);
                    }
                    break;
                };
                depth += 1;
                if node.literal_children > 0 {
                    let level = &topic[range.clone()];
                    let hash = *hash.get_or_insert_with(|| self.hasher.hash_one(level));
                    starts.extend(self.literal_child(at, level, hash).map(|child| (child, depth)));
                }
                at = if wildcards_apply { node.any_level } else { NONE };
            }
        }
        visited
    }

    fn child(&self, parent: NodeId, level: &[u8]) -> Option<NodeId> {
        match level {
            b"+" => Some(self.node(parent).any_level).filter(|&child| child != NONE),
            _ => self.literal_child(parent, level, self.hasher.hash_one(level)),
        }
    }

    fn literal_child(&self, parent: NodeId, level: &[u8], level_hash: u64) -> Option<NodeId> {
        let is_it = |&id: &NodeId| self.node(id).parent == parent && *self.node(id).level == *level;
        self.edges.find(edge_hash(parent, level_hash), is_it).copied()
    }

    fn add_child(&mut self, parent: NodeId, level: &[u8]) -> NodeId {
        let child = self.nodes.insert(Node::new(parent, level)) as NodeId;
        if level == b"+" {
            self.node_mut(parent).any_level = child;
        } else {
            self.node_mut(parent).literal_children += 1;
            let hash_of = |&id: &NodeId| {
                let node = &self.nodes[id as usize];
                edge_hash(node.parent, self.hasher.hash_one(&*node.level))
            };
            self.edges.insert_unique(hash_of(&child), child, hash_of);
        }
        child
    }

    /// Returns the leaf's parent.
    fn remove_leaf(&mut self, leaf: NodeId) -> NodeId {
        let Node { level, parent, .. } = self.nodes.remove(leaf as usize);
        if *level == *b"+" {
            self.node_mut(parent).any_level = NONE;
        } else {
            self.node_mut(parent).literal_children -= 1;
            let hash = edge_hash(parent, self.hasher.hash_one(&*level));
            if let Ok(edge) = self.edges.find_entry(hash, |&id| id == leaf) {
                edge.remove();
            }
        }
        parent
    }

    fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id as usize]
    }

    fn node_mut(&mut self, id: NodeId) -> &mut Node {
        &mut self.nodes[id as usize]
    }

    #[cfg(test)]
    pub(super) fn is_empty(&self) -> bool {
        self.nodes.len() == 1 && self.edges.is_empty() && self.node(ROOT).is_unused()
    }
}

fn edge_hash(parent: NodeId, level_hash: u64) -> u64 {
    level_hash ^ spread(parent.into())
}

//! Which messages each session has yet to get, and which blobs those keep alive.

use std::collections::{BTreeMap, HashSet, VecDeque};

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::{Directory, Witness};
use crate::cluster::limits::UNNAMED_BLOBS;
use crate::cluster::step::{ID_STEP, NodeId, RunSummary, Sequence};
use crate::journal::record::Id;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(in crate::cluster) struct Queue {
    /// By the id of their first message.
    runs: BTreeMap<Id, Run>,
    /// Retained messages in flight, encoded. They are in no blob.
    replayed: BTreeMap<Id, ByteBuf>,
    /// In the order of sending, with their packet identifiers.
    in_flight: VecDeque<(Id, u16)>,
}

/// Messages with consecutive ids, in one blob.
#[derive(Debug, Serialize, Deserialize)]
struct Run {
    blob: Sequence,
    index: u32,
    count: u32,
    content_bytes: u64,
    /// So many at its start are no longer needed, and nor are those at these later places, sorted.
    done: u32,
    also_done: VecDeque<u32>,
}

/// Some messages of one run.
#[derive(Debug)]
pub(in crate::cluster) struct Slice {
    pub(in crate::cluster) parts: Vec<Sequence>,
    pub(in crate::cluster) index: usize,
    /// That of the run's first message, and those that are meant, sorted.
    pub(in crate::cluster) first: Id,
    pub(in crate::cluster) ids: Vec<Id>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(in crate::cluster) struct Blobs {
    /// By their lowest part.
    live: BTreeMap<Sequence, Blob>,
    /// Parts that can be deleted once every member has carried out the log up to where they died.
    dead: BTreeMap<Sequence, Sequence>,
    pub(in crate::cluster) live_bytes: u64,
    pub(in crate::cluster) highest: Sequence,
    swept_below: Sequence,
}

#[derive(Debug, Serialize, Deserialize)]
struct Blob {
    parts: Vec<Sequence>,
    bytes: u64,
    live_runs: u32,
}

impl Run {
    fn live_count(&self) -> u32 {
        self.count - self.done - self.also_done.len() as u32
    }

    fn is_live(&self, place: u32) -> bool {
        (self.done..self.count).contains(&place) && self.also_done.binary_search(&place).is_err()
    }

    fn slice(&self, first: Id, ids: Vec<Id>, blobs: &Blobs) -> Slice {
        Slice {
            parts: blobs.live[&self.blob].parts.clone(),
            index: self.index as usize,
            first,
            ids,
        }
    }
}

impl Queue {
    /// The first id of the run that has `id` alive, and its place there.
    fn locate(&self, id: Id) -> Option<(Id, u32)> {
        let (&first, run) = self.runs.range(..=id).next_back()?;
        let place = u32::try_from((id - first) / ID_STEP).ok()?;
        run.is_live(place).then_some((first, place))
    }

    pub(super) fn add_replayed(&mut self, id: Id, delivery: Vec<u8>) {
        self.replayed.insert(id, delivery.into());
    }

    pub(super) fn send(&mut self, id: Id, packet_id: u16) {
        self.in_flight.push_back((id, packet_id));
    }

    /// Its message is needed no more. If it is in flight, it stays so.
    pub(super) fn let_go(&mut self, id: Id, blobs: &mut Blobs, now: Sequence) {
        let Some((first, place)) = self.locate(id) else { return drop(self.replayed.remove(&id)) };
        let run = self.runs.get_mut(&first).expect("it has just been found");
        if place == run.done {
            run.done += 1;
            while run.also_done.pop_front_if(|next| *next == run.done).is_some() {
                run.done += 1;
            }
        } else {
            run.also_done.insert(run.also_done.partition_point(|&other| other < place), place);
        }
        if run.live_count() == 0 {
            blobs.drop_run(run.blob, now);
            self.runs.remove(&first);
        }
    }

    pub(super) fn finish(&mut self, id: Id, blobs: &mut Blobs, now: Sequence) {
        self.let_go(id, blobs, now);
        if let Some(at) = self.in_flight.iter().position(|&(other, _)| other == id) {
            self.in_flight.remove(at);
        }
    }

    pub(super) fn clear(&mut self, blobs: &mut Blobs, now: Sequence) {
        std::mem::take(self).runs.values().for_each(|run| blobs.drop_run(run.blob, now));
    }

    pub(in crate::cluster) fn in_flight(&self) -> impl Iterator<Item = (Id, u16)> {
        self.in_flight.iter().copied()
    }

    pub(in crate::cluster) fn replayed(&self) -> impl Iterator<Item = &[u8]> {
        self.replayed.values().map(|bytes| &bytes[..])
    }

    /// Where the messages in flight are, but for those that are released or replayed.
    pub(in crate::cluster) fn in_flight_slices(&self, blobs: &Blobs) -> Vec<Slice> {
        let mut by_run = BTreeMap::<Id, Vec<Id>>::new();
        for (id, _) in self.in_flight() {
            if let Some((first, _)) = self.locate(id) {
                by_run.entry(first).or_default().push(id);
            }
        }
        by_run.values_mut().for_each(|ids| ids.sort_unstable());
        by_run.into_iter().map(|(first, ids)| self.runs[&first].slice(first, ids, blobs)).collect()
    }

    /// The number of messages that are not in flight, and about their bytes.
    pub(in crate::cluster) fn waiting(&self) -> (u64, u64) {
        let size = |run: &Run| run.content_bytes / u64::from(run.count);
        let live = self.runs.values().map(|run| (u64::from(run.live_count()), size(run)));
        let (count, bytes) =
            live.fold((0, 0), |(count, bytes), (more, size)| (count + more, bytes + more * size));
        let sent = self.in_flight().filter_map(|(id, _)| self.locate(id));
        sent.fold((count, bytes), |(count, bytes), (first, _)| {
            (count - 1, bytes - size(&self.runs[&first]))
        })
    }

    /// The first of the messages from `first` to `last` that are not in flight, and the id to go on
    /// from if there may be more.
    pub(in crate::cluster) fn page(
        &self,
        (first, last): (Id, Id),
        (most_bytes, most_runs): (u64, usize),
        blobs: &Blobs,
    ) -> (Vec<Slice>, Option<Id>) {
        let in_flight: HashSet<_> = self.in_flight().map(|(id, _)| id).collect();
        let start = self.runs.range(..=first).next_back().map_or(first, |(&start, _)| start);
        let (mut slices, mut bytes) = (Vec::new(), 0);
        for (&start, run) in self.runs.range(start..).take_while(|(start, _)| **start <= last) {
            if bytes >= most_bytes || slices.len() == most_runs {
                return (slices, Some(start));
            }
            let live = (run.done..run.count).filter(|&place| run.is_live(place));
            let ids = live.map(|place| start + u64::from(place) * ID_STEP);
            let ids: Vec<_> =
                ids.filter(|id| (first..=last).contains(id) && !in_flight.contains(id)).collect();
            if !ids.is_empty() {
                bytes += run.content_bytes;
                slices.push(run.slice(start, ids, blobs));
            }
        }
        (slices, None)
    }
}

impl Blobs {
    /// The messages that `part` passes over count as dead until they are named too. Those that never
    /// are have been left by a retry or a crash.
    fn note_named(&mut self, part: Sequence) {
        let first_passed = (self.highest + 1).max(part.saturating_sub(UNNAMED_BLOBS));
        self.dead.extend((first_passed..part).map(|passed| (passed, 0)));
        self.dead.remove(&part);
        self.highest = self.highest.max(part);
    }

    fn drop_run(&mut self, key: Sequence, now: Sequence) {
        let blob = self.live.get_mut(&key).expect("a run keeps its blob alive");
        blob.live_runs -= 1;
        if blob.live_runs == 0 {
            self.live_bytes -= blob.bytes;
            self.dead.extend(blob.parts.iter().map(|&part| (part, now)));
            self.live.remove(&key);
        }
    }

    /// What can be deleted: everything below a sequence, if that is news, and some single parts.
    ///
    /// No member will name a blob at or below `floor`, and all have carried out the log up to
    /// `dispatched`.
    pub(in crate::cluster) fn garbage(
        &self,
        floor: Sequence,
        dispatched: Sequence,
        most: usize,
    ) -> (Option<Sequence>, Vec<Sequence>) {
        let is_due = |(_, died): &(&Sequence, &Sequence)| **died <= dispatched;
        let first_needed = [
            self.live.keys().next(),
            self.dead.iter().find(|one| !is_due(one)).map(|(part, _)| part),
        ];
        let below =
            first_needed.into_iter().flatten().fold(floor + 1, |below, &part| below.min(part));
        // Those above the floor may yet go with it.
        let pinned = self.dead.range(below..).take_while(|(part, _)| {
            **part <= floor && self.live.keys().next().is_some_and(|first| first < part)
        });
        let singles = pinned.filter(is_due).map(|(&part, _)| part).take(most).collect();
        ((below > self.swept_below.max(1)).then_some(below), singles)
    }

    pub(super) fn note_swept(&mut self, below: Sequence, singles: &[Sequence]) {
        self.swept_below = self.swept_below.max(below);
        self.dead = self.dead.split_off(&below);
        singles.iter().for_each(|part| _ = self.dead.remove(part));
    }
}

impl Directory {
    pub(super) fn add_blob(
        &mut self,
        author: NodeId,
        parts: Vec<Sequence>,
        bytes: u64,
        runs: &[RunSummary],
        witness: &mut impl Witness,
    ) {
        let Some(&key) = parts.iter().min() else { return };
        // One more than its runs until they are all in, so that a blob without any dies like another.
        let mut live_runs = 1;
        for (index, &RunSummary { session, count, content_bytes }) in runs.iter().enumerate() {
            let Some(session) = self.sessions.get_mut(&session).filter(|_| count > 0) else {
                witness.queued(author, &parts, index, None);
                continue;
            };
            let first = self.last_id + ID_STEP;
            self.last_id += u64::from(count) * ID_STEP;
            let run = Run {
                blob: key,
                index: index as u32,
                count,
                content_bytes,
                done: 0,
                also_done: VecDeque::new(),
            };
            session.queue.runs.insert(first, run);
            live_runs += 1;
            witness.queued(author, &parts, index, Some((session, first)));
        }
        parts.iter().for_each(|&part| self.blobs.note_named(part));
        self.blobs.live_bytes += bytes;
        self.blobs.live.insert(key, Blob { parts, bytes, live_runs });
        self.blobs.drop_run(key, self.sequence);
    }
}

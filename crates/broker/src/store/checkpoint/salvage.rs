//! Gets what is sound out of a damaged checkpoint.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use redb::{Database, ReadableTable};

use super::patched::Patched;
use super::queue::remove_body;
use super::rows::{Body, Entry, Key, Meta, Retained, Session};
use super::table::{Fault, RowsMut, decode, undecodable, verified};
use super::{Checkpoint, Snapshot, Source, catching, open, snapshot};
use crate::journal::record::{Id, Incarnation, Message, decode_all, encode};
use crate::store::error::StoreError;

/// What a salvage kept and, as far as the sound rows tell, what it did not.
#[derive(Debug, Default)]
pub(in crate::store) struct Salvage {
    sessions: u64,
    retained: u64,
    entries: u64,
    lost_entries: u64,
    lost_sessions: BTreeSet<Incarnation>,
}

impl std::fmt::Display for Salvage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { sessions, retained, entries, lost_entries, .. } = self;
        if *sessions == 0 && *retained == 0 {
            return f.write_str("nothing could be salvaged, so all is lost but what the log has");
        }
        write!(
            f,
            "salvaged {sessions} sessions, {entries} queued and {retained} retained messages; lost \
             {lost_entries} messages of those sessions, at least {} other sessions, and whatever \
             else was in the unreadable part",
            self.lost_sessions.len()
        )
    }
}

impl Checkpoint {
    /// Fills this empty checkpoint from `damaged`, whose file it may change.
    pub(in crate::store) fn salvage(&mut self, damaged: &Source) -> Result<Salvage, StoreError> {
        let mut copy = Copier::default();
        self.write(Meta::default(), |rows, meta| {
            damaged.sound_rows(|key, value| copy.row(rows, key, value))?;
            copy.finish_session(rows)?;
            copy.finish_bodies(rows)?;
            let found = copy.meta.unwrap_or_default();
            let next_body = copy.holders.last_key_value().map_or(0, |(last, _)| last + 1);
            *meta = Meta { last_id: found.last_id.max(copy.last_id), next_body, ..found };
            Ok(())
        })?;
        Ok(copy.salvage)
    }

    /// Visits every row, verifying each.
    pub(in crate::store) fn each_row(
        &mut self,
        mut visit: impl FnMut(Key<'_>, &[u8]) -> Result<(), Fault>,
    ) -> Result<(), StoreError> {
        self.read(|rows| {
            rows.visit(Key::Meta, Key::End, |key, value| {
                visit(key, value).map(ControlFlow::Continue)
            })
        })
    }
}

impl Source {
    /// Visits the rows that can be read from a damaged file, which this may change.
    pub(in crate::store) fn each_sound_row(
        &self,
        visit: impl FnMut(Key<'_>, &[u8]) -> Result<(), Fault>,
    ) -> Result<(), StoreError> {
        self.guard("read", || self.sound_rows(visit))
    }

    fn sound_rows(
        &self,
        mut visit: impl FnMut(Key<'_>, &[u8]) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let Some(database) = unless_damaged(|| open(Patched::over(self)?, false))? else {
            return Ok(());
        };
        let mut walk = || {
            let Some(rows) = unless_damaged(|| snapshot(&database))? else { return Ok(()) };
            let (mut first, mut last) = (Some(Vec::new()), Vec::new());
            while let Some(from) = first {
                let reached_end = unless_damaged(|| {
                    for row in rows.table.range(&from[..]..)? {
                        let (key, sealed) = row?;
                        if let Ok((parsed, value)) = verified(key.value(), sealed.value()) {
                            if key.value() <= &last[..] {
                                return Err(Fault::Damaged("rows are out of order".into()));
                            }
                            key.value().clone_into(&mut last);
                            visit(parsed, value)?;
                        }
                    }
                    Ok(())
                })?;
                first = match reached_end {
                    Some(()) => None,
                    None => first_after_gap(&rows, (&last).max(&from))?,
                };
            }
            Ok(())
        };
        let outcome = walk();
        abandon(database);
        outcome
    }
}

/// Closing commits, and a commit to damaged trees can panic in a destructor, which aborts the
/// process. redb leaves that commit out only while its thread unwinds.
fn abandon(database: Database) {
    let _ = catch_unwind(AssertUnwindSafe(move || {
        let _dropped_on_the_way = database;
        resume_unwind(Box::new(()))
    }));
}

fn unless_damaged<T>(work: impl FnOnce() -> Result<T, Fault>) -> Result<Option<T>, Fault> {
    match catching(work) {
        Ok(outcome) => Ok(Some(outcome)),
        Err(Fault::Damaged(_)) => Ok(None),
        Err(fault) => Err(fault),
    }
}

/// The first key beyond the unreadable pages that follow `last`.
///
/// It tries keys ever further on until one can be read, and walks back from there to the gap.
fn first_after_gap(rows: &Snapshot, last: &[u8]) -> Result<Option<Vec<u8>>, Fault> {
    /// Bounds the number of tries. Topics seldom differ only beyond it.
    const DEEPEST_BYTE: usize = 64;

    let last = if last.is_empty() { b"a" } else { last };
    let probes = (0..last.len().min(DEEPEST_BYTE)).rev().flat_map(|depth| {
        let bytes = (0..8).filter_map(move |doubling| last[depth].checked_add(1 << doubling));
        bytes.map(move |byte| [&last[..depth], &[byte]].concat())
    });
    for probe in probes {
        let mut first = None;
        unless_damaged(|| {
            let next = rows.table.range(&probe[..]..)?.next().transpose()?;
            first = next.map(|(key, _)| key.value().to_vec()).filter(|key| *key >= probe);
            for row in rows.table.range(..&probe[..])?.rev() {
                let key = row?.0.value().to_vec();
                if &key[..] <= last || key >= *first.as_ref().unwrap_or(&probe) {
                    break;
                }
                first = Some(key);
            }
            Ok(())
        })?;
        if first.is_some() {
            return Ok(first);
        }
    }
    Ok(None)
}

/// Copies rows in the order of their keys, leaving out what refers to a row that is lost, and
/// counting afresh.
#[derive(Default)]
struct Copier {
    salvage: Salvage,
    meta: Option<Meta>,
    last_id: Id,
    /// Every body that has a piece, and its holders so far; `None` until it is known to be whole.
    holders: BTreeMap<u64, Option<u64>>,
    session: Option<CopiedSession>,
}

struct CopiedSession {
    incarnation: Incarnation,
    row: Vec<u8>,
    /// The unreleased deliveries in flight whose entries have not been seen.
    unseen: BTreeSet<Id>,
    entry_count: u64,
    entry_bytes: u64,
}

impl Copier {
    fn row(&mut self, rows: &mut RowsMut<'_>, key: Key<'_>, value: &[u8]) -> Result<(), Fault> {
        match key {
            Key::Meta => self.meta = Some(decode(value)?),
            Key::Piece { body, .. } => {
                self.holders.insert(body, None);
                rows.put_bytes(key, value)?;
            }
            Key::Holders { .. } | Key::End => {}
            Key::Retained { .. } => {
                self.last_id = self.last_id.max(decode::<Retained<'_>>(value)?.id);
                self.salvage.retained += 1;
                rows.put_bytes(key, value)?;
            }
            Key::Tombstone { .. } => rows.put_bytes(key, value)?,
            Key::Session(incarnation) => {
                self.finish_session(rows)?;
                let session: Session<'_> = decode(value)?;
                let ids = session.in_flight.iter().map(|flight| flight.id);
                let ids = ids.chain(session.replays.iter().map(|replay| replay.id));
                self.last_id = ids.fold(self.last_id.max(incarnation), Id::max);
                let unreleased = session.in_flight.iter().filter(|flight| !flight.is_released);
                let (row, unseen) = (value.to_vec(), unreleased.map(|flight| flight.id).collect());
                self.session = Some(CopiedSession {
                    incarnation,
                    row,
                    unseen,
                    entry_count: 0,
                    entry_bytes: 0,
                });
            }
            Key::Subscription(owner, _) | Key::Chunk(owner, _)
                if self.session.as_ref().is_none_or(|session| session.incarnation != owner) =>
            {
                self.salvage.lost_sessions.insert(owner);
            }
            Key::Subscription(..) => rows.put_bytes(key, value)?,
            Key::Chunk(..) => self.chunk(rows, value)?,
        }
        Ok(())
    }

    fn chunk(&mut self, rows: &mut RowsMut<'_>, chunk: &[u8]) -> Result<(), Fault> {
        let Some(session) = &mut self.session else { return Ok(()) };
        let (mut kept, mut last) = (Vec::new(), None);
        for entry in decode_all::<Entry<'_>>(chunk) {
            let entry = entry.map_err(undecodable)?;
            self.last_id = self.last_id.max(entry.id);
            if let Body::Apart { number, .. } = entry.body {
                let Some(holders) = self.holders.get_mut(&number) else { continue };
                // A body that lacks a piece is shorter than it says.
                if holders.is_none() && !is_whole(&rows.body(number)?, entry.body) {
                    continue;
                }
                *holders.get_or_insert(0) += 1;
            }
            session.unseen.remove(&entry.id);
            session.entry_count += 1;
            session.entry_bytes += entry.body.content_bytes();
            encode(&entry, &mut kept);
            last = Some(entry.id);
        }
        last.map_or(Ok(()), |last| rows.put_bytes(Key::Chunk(session.incarnation, last), &kept))
    }

    fn finish_session(&mut self, rows: &mut RowsMut<'_>) -> Result<(), Fault> {
        let Some(copied) = self.session.take() else { return Ok(()) };
        let mut session: Session<'_> = decode(&copied.row)?;
        session.in_flight.retain(|flight| !copied.unseen.contains(&flight.id));
        self.salvage.sessions += 1;
        self.salvage.entries += copied.entry_count;
        self.salvage.lost_entries += session.entry_count.saturating_sub(copied.entry_count);
        (session.entry_count, session.entry_bytes) = (copied.entry_count, copied.entry_bytes);
        rows.put(Key::Session(copied.incarnation), &session)
    }

    fn finish_bodies(&self, rows: &mut RowsMut<'_>) -> Result<(), Fault> {
        self.holders.iter().try_for_each(|(&body, holders)| match holders {
            Some(holders) => rows.put(Key::Holders { body }, holders),
            None => remove_body(rows, body),
        })
    }
}

fn is_whole(bytes: &[u8], body: Body<'_>) -> bool {
    matches!(
        postcard::take_from_bytes::<Message<'_>>(bytes),
        Ok((message, [])) if message.content_bytes() as u64 == body.content_bytes()
    )
}

//! What all requests share, and how they reach the workers.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use tokio::sync::{Mutex, Semaphore, oneshot};

use super::error::{Answer, Error};
use super::keys::Keys;
use crate::access::Policy;
use crate::console::Controls;
use crate::engine::report::Calendar;
use crate::engine::{Engine, Statistics, WorkerId};
use crate::seldom::Seldom;

/// Live streams at a time. Each has a feed, and costs every message a match.
pub(super) const STREAMS: usize = 16;
/// A census takes a step for each session, so all who ask within this time share one.
const CENSUS_LIFETIME: Duration = Duration::from_millis(500);

pub(super) struct Admin {
    pub(super) broker: Controls,
    pub(super) streams: Arc<Semaphore>,
    pub(super) refusals: Seldom,
    census: Mutex<Option<(Instant, Arc<Statistics>)>>,
}

pub(super) type State = axum::extract::State<Arc<Admin>>;

impl Admin {
    pub(super) fn new(broker: Controls) -> Self {
        let streams = Arc::new(Semaphore::new(STREAMS));
        Self { broker, streams, refusals: Seldom::default(), census: Mutex::default() }
    }

    pub(super) fn policy(&self) -> Arc<Policy> {
        self.broker.reloader.in_force().policy
    }

    pub(super) fn keys(&self) -> Arc<Keys> {
        self.broker.reloader.in_force().keys.expect("a reload cannot remove the console")
    }

    pub(super) fn calendar(&self) -> Calendar {
        Calendar { now: self.broker.clock.now(), today: SystemTime::now() }
    }

    pub(super) fn workers(&self) -> impl Iterator<Item = WorkerId> + use<> {
        0..self.broker.workers.len() as WorkerId
    }

    pub(super) fn tell(&self, worker: WorkerId, errand: impl FnOnce(&mut Engine) + Send + 'static) {
        self.broker.workers[usize::from(worker)].send_errand(errand);
    }

    pub(super) async fn ask<T: Send + 'static>(
        &self,
        worker: WorkerId,
        question: impl FnOnce(&mut Engine) -> T + Send + 'static,
    ) -> Answer<T> {
        let (reply, answer) = oneshot::channel();
        self.tell(worker, move |engine| _ = reply.send(question(engine)));
        answer.await.map_err(|_| Error::stopping())
    }

    /// Asks the worker that owns `client_id`.
    pub(super) async fn ask_about<T: Send + 'static>(
        &self,
        client_id: &str,
        question: impl FnOnce(&mut Engine, &str) -> T + Send + 'static,
    ) -> Answer<T> {
        let (home, client_id) = (self.broker.shared.home_of(client_id), client_id.to_owned());
        self.ask(home, move |engine| question(engine, &client_id)).await
    }

    /// Has each worker in turn add its part to `sum`.
    pub(super) async fn gather<T: Send + 'static>(
        &self,
        mut sum: T,
        add: impl FnOnce(&mut Engine, &mut T) + Clone + Send + 'static,
    ) -> Answer<T> {
        for worker in self.workers() {
            let add = add.clone();
            let question = move |engine: &mut Engine| {
                add(engine, &mut sum);
                sum
            };
            sum = self.ask(worker, question).await?;
        }
        Ok(sum)
    }

    pub(super) async fn statistics(&self) -> Answer<Arc<Statistics>> {
        let mut census = self.census.lock().await;
        if let Some((_, all)) = census.as_ref().filter(|(at, _)| at.elapsed() < CENSUS_LIFETIME) {
            return Ok(Arc::clone(all));
        }
        let all =
            self.gather(Statistics::default(), |engine, all| engine.add_statistics(all)).await?;
        Ok(Arc::clone(&census.insert((Instant::now(), Arc::new(all))).1))
    }
}

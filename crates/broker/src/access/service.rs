//! The slow side, which answers questions away from the workers.

use std::future::poll_fn;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::runtime::{Builder, Handle};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tracing::{dispatcher, warn};

use super::hash::PasswordHash;
use super::rights::Ask;
use super::{Admission, Answer, Asker, Login, Question, Refusal, Rights, Secret};
use crate::abuse::Attempt;
use crate::seldom::Seldom;

/// What pending logins may hold, and apart from them pending questions about topics, so that
/// neither kind crowds the other out. It is room for about 30,000 ordinary ones.
const PENDING_BYTES: usize = 64 << 20;
/// What a pending question costs besides its texts.
const QUESTION_BYTES: usize = 2 << 10;
/// Filters of one SUBSCRIBE that are asked about at a time.
const FILTERS_AT_ONCE: usize = 16;
/// Hashing gets half of the CPUs up to this many, and running traffic keeps the rest.
const MAX_HASHING_THREADS: usize = 4;
/// A name lookup cannot be interrupted, and must not hold up the broker's stop for long.
const STOP_GRACE: Duration = Duration::from_secs(1);

/// It starts no thread before its first question, and joins its threads when it is dropped.
#[derive(Debug)]
pub(crate) struct Service {
    running: Mutex<Option<Running>>,
    login_room: Arc<Semaphore>,
    topic_room: Arc<Semaphore>,
}

#[derive(Debug)]
struct Running {
    /// Bounded by the room that each job holds.
    jobs: mpsc::UnboundedSender<Job>,
    thread: JoinHandle<()>,
}

struct Job {
    question: Question,
    asker: Asker,
    reply: Box<dyn FnOnce(Answer) + Send>,
    room: OwnedSemaphorePermit,
}

impl Default for Service {
    fn default() -> Self {
        let room = || Arc::new(Semaphore::new(PENDING_BYTES));
        Self { running: Mutex::default(), login_room: room(), topic_room: room() }
    }
}

impl Service {
    /// Never blocks. `reply` is called on any thread, maybe this one.
    pub(crate) fn ask(
        &self,
        question: Question,
        asker: Asker,
        reply: impl FnOnce(Answer) + Send + 'static,
    ) {
        let room = match question {
            Question::Login(..) | Question::Step(..) => &self.login_room,
            Question::Publish(..) | Question::Subscribe(..) => &self.topic_room,
        };
        let bytes = u32::try_from(question.held_bytes()).unwrap_or(u32::MAX);
        let Ok(room) = room.clone().try_acquire_many_owned(bytes) else {
            return reply(question.refuse(Refusal::unavailable("too many logins are pending")));
        };
        let job = Job { question, asker, reply: Box::new(reply), room };
        let (job, cause) = match self.jobs() {
            Ok(jobs) => match jobs.send(job) {
                Ok(()) => return,
                Err(unsent) => (unsent.0, "it has ended".to_owned()),
            },
            Err(error) => (job, error.to_string()),
        };
        let detail = format!("no thread to check logins: {cause}");
        (job.reply)(job.question.refuse(Refusal::unavailable(detail)));
    }

    /// A start that fails is tried again at the next question.
    fn jobs(&self) -> io::Result<mpsc::UnboundedSender<Job>> {
        match &mut *self.running.lock() {
            Some(running) => Ok(running.jobs.clone()),
            idle => Ok(idle.insert(start()?).jobs.clone()),
        }
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        let Some(Running { jobs, thread }) = self.running.get_mut().take() else { return };
        drop(jobs);
        // A reply may have held the last reference to the service.
        if thread.thread().id() != thread::current().id() {
            let _ = thread.join();
        }
    }
}

fn start() -> io::Result<Running> {
    let runtime =
        Builder::new_current_thread().enable_all().thread_name("dunlin-lookup").build()?;
    // Only its pool of blocking threads is used, which takes its work in order.
    let cpus = thread::available_parallelism().map_or(1, usize::from);
    let hashing = Builder::new_current_thread()
        .max_blocking_threads((cpus / 2).clamp(1, MAX_HASHING_THREADS))
        .thread_name("dunlin-hash")
        .build()?;
    let (jobs, mut inbox) = mpsc::unbounded_channel::<Job>();
    let logger = dispatcher::get_default(Clone::clone);
    let warnings = Arc::<Warnings>::default();
    let run = move || {
        runtime.block_on(async {
            while let Some(job) = inbox.recv().await {
                tokio::spawn(job.run(hashing.handle().clone(), Arc::clone(&warnings)));
            }
        });
        runtime.shutdown_timeout(STOP_GRACE);
    };
    let builder = thread::Builder::new().name("dunlin-access".into());
    Ok(Running { jobs, thread: builder.spawn(move || dispatcher::with_default(&logger, run))? })
}

impl Job {
    async fn run(self, hashing: Handle, warnings: Arc<Warnings>) {
        if self.asker.has_gone() {
            return;
        }
        let errand = Errand { hashing, warnings, asker: self.asker };
        let failure = self.question.refuse(Refusal::not_authorized("the check panicked"));
        let answer = unless_panicking(self.question.answer(&errand)).await;
        drop(self.room);
        if !errand.asker.has_gone() {
            (self.reply)(answer.unwrap_or(failure));
        }
    }
}

/// What the work on one question needs of the service.
pub(super) struct Errand {
    hashing: Handle,
    warnings: Arc<Warnings>,
    asker: Asker,
}

#[derive(Default)]
struct Warnings {
    panicked: Seldom,
    late: Seldom,
}

impl Errand {
    /// Runs `check` unless its address has had too many failures, and counts it if it fails. That is
    /// done here, or a client could have any number of hashes by leaving before each answer.
    async fn admit(
        &self,
        attempt: Option<Attempt>,
        check: impl Future<Output = Admission>,
    ) -> Admission {
        let Some(attempt) = attempt else { return check.await };
        let Some(_turn) = attempt.turn().await else {
            return Admission::Refused(Refusal::barred());
        };
        if self.asker.has_gone() {
            return Admission::Refused(Refusal::abandoned());
        }
        let admission = check.await;
        if admission.is_failed_login() {
            attempt.fail();
        }
        admission
    }

    /// Waits for a hashing thread without a deadline. If a queue of logins timed out, its clients
    /// would only join it again, and the work done for them would be lost.
    ///
    /// `None` if the asker has gone by then, which spares the hash.
    pub(super) async fn verify(&self, hash: &PasswordHash, login: &Arc<Login>) -> Option<bool> {
        let (hash, login, asker) = (hash.clone(), login.clone(), self.asker.clone());
        let verify = move || {
            let password = login.password.as_ref().map_or(&[][..], |password| &password.0);
            (!asker.has_gone()).then(|| hash.verify(password))
        };
        self.hashing.spawn_blocking(verify).await.unwrap_or(Some(false))
    }
}

impl Question {
    async fn answer(self, errand: &Errand) -> Answer {
        match self {
            Self::Login(gate, login, attempt) => {
                Answer::Admission(errand.admit(attempt, gate.admit(login.into(), errand)).await)
            }
            Self::Step(exchange, data, attempt) => {
                Answer::Admission(errand.admit(attempt, exchange.step(data)).await)
            }
            Self::Publish(rights, topic) => {
                permit(rights, vec![topic], Rights::ask_publish, &errand.warnings).await
            }
            Self::Subscribe(rights, filters) => {
                permit(rights, filters, Rights::ask_subscribe, &errand.warnings).await
            }
        }
    }

    fn refuse(&self, refusal: Refusal) -> Answer {
        match self {
            Self::Login(..) | Self::Step(..) => Answer::Admission(Admission::Refused(refusal)),
            Self::Publish(..) => Answer::Permissions(vec![None]),
            Self::Subscribe(_, filters) => Answer::Permissions(vec![None; filters.len()]),
        }
    }

    fn held_bytes(&self) -> usize {
        let text = |text: &Option<Box<str>>| text.as_deref().map_or(0, str::len);
        let secret = |secret: &Option<Secret>| secret.as_ref().map_or(0, |secret| secret.0.len());
        let texts_bytes = match self {
            Self::Login(_, login, _) => {
                let names = login.client_id.len() + text(&login.username) + text(&login.method);
                names + text(&login.will_topic) + secret(&login.password) + secret(&login.data)
            }
            Self::Step(_, data, _) => data.0.len(),
            Self::Publish(_, topic) => topic.len(),
            Self::Subscribe(_, filters) => {
                filters.iter().map(|filter| size_of_val(filter) + filter.len()).sum()
            }
        };
        QUESTION_BYTES + texts_bytes
    }
}

/// A topic whose check is late, or panics, is left without an answer.
async fn permit(
    rights: Arc<dyn Rights>,
    topics: Vec<Box<str>>,
    ask: Ask,
    warnings: &Warnings,
) -> Answer {
    let mut permissions = vec![None; topics.len()];
    let ask_all = async {
        let mut waiting = topics.into_iter().enumerate();
        let mut asked = JoinSet::new();
        loop {
            for (index, topic) in waiting.by_ref().take(FILTERS_AT_ONCE - asked.len()) {
                let answer = ask(rights.clone(), topic);
                asked.spawn(async move { (index, answer.await) });
            }
            match asked.join_next().await {
                Some(Ok((index, is_allowed))) => permissions[index] = is_allowed,
                Some(Err(_)) if warnings.panicked.is_due() => {
                    warn!("The check of a topic panicked, so the topic is denied.")
                }
                Some(Err(_)) => {}
                None => break,
            }
        }
    };
    if timeout(rights.timeout(), ask_all).await.is_err() && warnings.late.is_due() {
        warn!("No answer about a topic within auth_timeout, so the topic is denied.");
    }
    Answer::Permissions(permissions)
}

async fn unless_panicking<T>(work: impl Future<Output = T>) -> Option<T> {
    let mut work = pin!(work);
    poll_fn(|context| match catch_unwind(AssertUnwindSafe(|| work.as_mut().poll(context))) {
        Ok(poll) => poll.map(Some),
        Err(_) => Poll::Ready(None),
    })
    .await
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::{Receiver, RecvError, channel};

    use super::*;
    use crate::access::{Slow, Verdict};

    /// Allows the topic `yes`, panics at `panic`, and never answers `hang`.
    #[derive(Debug)]
    struct Scripted(Duration);

    impl Rights for Scripted {
        fn may_publish(&self, _topic: &[u8]) -> Verdict {
            Verdict::Ask
        }

        fn may_read(&self, _topic: &[u8]) -> bool {
            true
        }

        fn timeout(&self) -> Duration {
            self.0
        }

        fn ask_subscribe(self: Arc<Self>, filter: Box<str>) -> Slow<Option<bool>> {
            Box::pin(async move {
                assert_ne!(&*filter, "panic");
                if filter.starts_with("hang") {
                    std::future::pending::<()>().await;
                }
                Some(&*filter == "yes")
            })
        }
    }

    fn ask(
        service: &Service,
        asker: &Arc<()>,
        secs: u64,
        filters: &[&str],
    ) -> Receiver<Vec<Option<bool>>> {
        let rights = Arc::new(Scripted(Duration::from_secs(secs)));
        let question = Question::Subscribe(rights, filters.iter().map(|&one| one.into()).collect());
        let (sender, answers) = channel();
        service.ask(question, Asker(Arc::downgrade(asker)), move |answer| match answer {
            Answer::Permissions(permissions) => sender.send(permissions).unwrap(),
            Answer::Admission(admission) => panic!("{admission:?}"),
        });
        answers
    }

    #[test]
    fn a_late_or_panicking_answer_fails_its_own_filter_only() {
        let (service, asker) = (Service::default(), Arc::new(()));
        let filters = [&["hang", "panic", "no"][..], &["yes"; 40]].concat();
        let expected = [&[None, None, Some(false)][..], &[Some(true); 40]].concat();
        assert_eq!(ask(&service, &asker, 2, &filters).recv(), Ok(expected));
    }

    #[test]
    fn past_the_bound_questions_are_refused_at_once() {
        let (service, asker) = (Service::default(), Arc::new(()));
        let half = "hang".repeat(PENDING_BYTES / 8);
        let pending = ask(&service, &asker, 3_600, &[&half]);
        assert_eq!(ask(&service, &asker, 3_600, &[&half, "yes"]).try_recv(), Ok(vec![None; 2]));
        assert_eq!(ask(&service, &asker, 3_600, &["yes"]).recv(), Ok(vec![Some(true)]));
        drop(service);
        assert_eq!(pending.recv(), Err(RecvError));
    }

    #[test]
    fn a_question_of_somebody_who_has_gone_is_not_worked_on() {
        let service = Service::default();
        let question = Question::Subscribe(Arc::new(Scripted(Duration::MAX)), vec!["hang".into()]);
        let (sender, answers) = channel();
        service.ask(question, Asker(std::sync::Weak::new()), move |_| sender.send(()).unwrap());
        assert_eq!(answers.recv(), Err(RecvError));
    }
}

//! An HTTP endpoint that judges logins, topics or both.

use std::fmt::{self, Debug};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use base64ct::{Base64, Encoding};
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Url};
use ring::hmac;
use ring::rand::SystemRandom;
use serde_json::json;
use tokio::sync::Semaphore;

use super::http;
use super::link::{self, Failures, MAX_REQUESTS, Trust};
use crate::access::asked::{AskedRights, Authority, TOPIC_CACHE_BYTES};
use crate::access::cache::{Action, Decisions, Key};
use crate::access::files::stamp;
use crate::access::source::{Outcome, Source, Voucher};
use crate::access::{LoadError, Login, Rights, Slow};
use crate::config::{EndpointSettings, numbered_lines};

/// Room for some 30,000 logins.
const LOGIN_CACHE_BYTES: usize = 8 << 20;
const MAX_ANSWER_BYTES: usize = 16 << 10;

pub(super) struct Endpoint {
    settings: EndpointSettings,
    trust: Trust,
    client: Client,
    headers: HeaderMap,
    login_route: Option<Route>,
    topic_route: Option<Route>,
    /// Accepted logins, each known only by a hash of its request under `login_key`.
    logins: Decisions,
    login_key: hmac::Key,
    topics: Decisions,
    stamp: u64,
}

/// Each has its own turns, so that logins and topics cannot crowd each other out.
struct Route {
    option: &'static str,
    url: Url,
    turns: Semaphore,
    failures: Failures,
}

impl Endpoint {
    pub(super) fn load(
        settings: &EndpointSettings,
        earlier: Option<&Arc<Self>>,
    ) -> Result<Arc<Self>, LoadError> {
        let login_route = Route::new("auth_http_login_url", settings.login_url.as_deref())?;
        let topic_route = Route::new("auth_http_topic_url", settings.topic_url.as_deref())?;
        if login_route.is_none() && topic_route.is_none() {
            return Err(link::missing("auth_http_login_url or auth_http_topic_url", "auth_http_"));
        }
        let urls = login_route.iter().chain(&topic_route).map(|route| &route.url);
        let (client, trust) = http::client("auth_http_cafile", settings.ca_file.as_deref(), urls)?;
        let mut headers = HeaderMap::new();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        headers.extend(settings.header_file.as_deref().map(load_header).transpose()?);
        if let Some(earlier) = earlier
            && (&earlier.settings, &earlier.trust, &earlier.headers) == (settings, &trust, &headers)
        {
            return Ok(earlier.clone());
        }
        let lifetime = Duration::from_secs(settings.cache_secs.into());
        Ok(Arc::new(Self {
            settings: settings.clone(),
            trust,
            client,
            headers,
            login_route,
            topic_route,
            logins: Decisions::new(LOGIN_CACHE_BYTES, lifetime),
            login_key: hmac::Key::generate(hmac::HMAC_SHA256, &SystemRandom::new())
                .map_err(|_| LoadError("the system gives no random numbers".into()))?,
            topics: Decisions::new(TOPIC_CACHE_BYTES, lifetime),
            stamp: stamp(settings.login_url.as_deref().unwrap_or_default()),
        }))
    }

    /// Only an explicit answer decides: a status alone may come from a proxy or a wrong path.
    async fn ask(&self, route: &Route, body: String) -> Result<bool, String> {
        let _turn = route.turns.acquire().await;
        let request = self.client.post(route.url.clone()).headers(self.headers.clone()).body(body);
        let decision = http::receive(request, MAX_ANSWER_BYTES).await.and_then(|answer| {
            answer["allow"].as_bool().ok_or("its answer has no `allow` of true or false".into())
        });
        decision.map_err(|cause| route.failures.note(route.option, &cause))
    }
}

impl Route {
    fn new(option: &'static str, url: Option<&str>) -> Result<Option<Self>, LoadError> {
        let Some(url) = url else { return Ok(None) };
        let (url, turns) = (http::parse_url(option, url)?, Semaphore::new(MAX_REQUESTS));
        Ok(Some(Self { option, url, turns, failures: Failures::default() }))
    }
}

fn load_header(path: &Path) -> Result<(HeaderName, HeaderValue), LoadError> {
    let option = "auth_http_header_file";
    let text = link::read(option, path)?;
    let parse = || {
        let [(_, line)] = numbered_lines(&text).collect::<Vec<_>>()[..] else { return None };
        let (name, value) = line.split_once(':').filter(|_| line.is_ascii())?;
        let mut value = HeaderValue::from_str(value.trim()).ok()?;
        value.set_sensitive(true);
        Some((name.trim().parse().ok()?, value))
    };
    parse().ok_or_else(|| link::unusable(option, path, "expected one ASCII line, `NAME: VALUE`"))
}

fn login_request(login: &Login) -> String {
    let mut request = json!({
        "action": "login",
        "client_id": login.client_id,
        "username": login.username,
        "password": null,
        "address": login.address.map(|address| address.ip().to_canonical()),
    });
    if let Some(password) = &login.password {
        match str::from_utf8(&password.0) {
            Ok(text) => request["password"] = text.into(),
            Err(_) => request["password_base64"] = Base64::encode_string(&password.0).into(),
        }
    }
    request.to_string()
}

impl Source for Endpoint {
    fn name(&self) -> &'static str {
        "auth_http_login_url"
    }

    fn applies_to(&self, login: &Login) -> bool {
        self.login_route.is_some() && (login.username.is_some() || login.password.is_some())
    }

    fn login(self: Arc<Self>, login: Arc<Login>) -> Slow<Outcome> {
        Box::pin(async move {
            let Some(route) = &self.login_route else { return Outcome::Unchecked };
            let request = login_request(&login);
            let tag = hmac::sign(&self.login_key, request.as_bytes());
            let key =
                Key { client_id: "", username: None, action: Action::Publish, topic: tag.as_ref() };
            // A refusal is not kept: guesses would push the real logins out.
            if self.logins.get(key, Instant::now()).is_none() {
                match self.ask(route, request).await {
                    Ok(true) => self.logins.put(key, true, Instant::now()),
                    Ok(false) => return Outcome::Refused("the endpoint refused".into()),
                    Err(detail) => return Outcome::Unavailable(detail),
                }
            }
            Outcome::Granted(Voucher { stamp: self.stamp, ..Voucher::default() })
        })
    }

    fn still_accepts(&self, stamp: u64) -> bool {
        stamp == self.stamp
    }

    fn rights(self: Arc<Self>, client_id: &str, user: Option<&str>) -> Option<Arc<dyn Rights>> {
        self.topic_route.as_ref()?;
        Some(Arc::new(AskedRights::new(self, client_id, user)))
    }
}

impl Authority for Endpoint {
    fn decisions(&self) -> &Decisions {
        &self.topics
    }

    fn decide(self: Arc<Self>, key: Key<'_>) -> Slow<Option<bool>> {
        let request = json!({
            "action": if key.action == Action::Publish { "publish" } else { "subscribe" },
            "client_id": key.client_id,
            "username": key.username,
            "topic": String::from_utf8_lossy(key.topic),
        });
        let request = request.to_string();
        Box::pin(async move { self.ask(self.topic_route.as_ref()?, request).await.ok() })
    }
}

impl Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Endpoint").finish_non_exhaustive()
    }
}

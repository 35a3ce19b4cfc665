//! In a cluster, has a request answered by the node that it concerns, or by all of them.
//!
//! A node trusts what comes over NATS, as it does for the messages themselves. The node that took
//! the request has checked its token.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::body::{Body, Bytes, to_bytes};
use axum::extract::{FromRequest, Request, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::{Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use futures_util::future::try_join_all;
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::mpsc;

use super::api::Paging;
use super::error::{Answer, Error, Params};
use super::guard::Operator;
use super::keys::Access;
use crate::cluster::{Peer, Peers};
use crate::engine::report::Page;

/// Other nodes' requests that wait to be taken up.
const CALLS: usize = 256;

#[derive(Clone)]
pub(super) struct Nodes {
    peers: Peers,
    /// The routes as one node answers them.
    own: Router,
}

#[derive(Clone, Serialize, Deserialize)]
struct Call {
    method: String,
    path: String,
    query: Vec<(String, String)>,
    body: String,
    address: SocketAddr,
    access: Access,
}

/// A status, and JSON or nothing.
struct Reply(StatusCode, Bytes);

impl Call {
    fn get(&self, name: &str) -> Option<&str> {
        self.query.iter().find(|(own, _)| own == name).map(|(_, value)| value.as_str())
    }
}

/// Which nodes answer a request, if not this one alone.
#[derive(Debug, PartialEq)]
enum Scope {
    /// The one that has the client.
    Owner,
    /// The one that the parameter `node` names.
    Named,
    Clients,
    Explanation,
    /// Each makes the same change.
    All,
}

impl Scope {
    fn of(method: &Method, path: &str, names_node: bool) -> Option<Self> {
        match path.strip_prefix("/api/v1/")? {
            _ if method == Method::HEAD => None,
            route if route == "client" || route.starts_with("client/") => Some(Self::Owner),
            _ if names_node => Some(Self::Named),
            "clients" => Some(Self::Clients),
            "explain" => Some(Self::Explanation),
            "bans" if !method.is_safe() => Some(Self::All),
            _ => None,
        }
    }
}

pub(super) async fn consult(
    State(nodes): State<Arc<Nodes>>,
    Params(query): Params<Vec<(String, String)>>,
    request: Request,
    next: Next,
) -> Answer<Response> {
    let (method, path) = (request.method().clone(), request.uri().path().to_owned());
    let scope = Scope::of(&method, &path, query.iter().any(|(name, _)| name == "node"));
    let Some((scope, operator)) = scope.zip(request.extensions().get::<Operator>().cloned()) else {
        return Ok(next.run(request).await);
    };
    let Params(paging) = Params::<Paging>::of(request.uri())?;
    let body = String::from_request(request, &())
        .await
        .map_err(|no| Error::new(no.status(), no.body_text()))?;
    let (address, access) = (operator.address(), operator.access);
    let call = Call { method: method.to_string(), path, query, body, address, access };
    match scope {
        Scope::Owner => nodes.ask_owner(call.get("id"), &call).await.map(Reply::into_response),
        Scope::Named => {
            let members = nodes.members().await?;
            let named = members.iter().find(|peer| Some(&*peer.name) == call.get("node"));
            let named = named.ok_or_else(|| Error::not_found("no node has this name"))?;
            nodes.ask(Some(named), &call).await.map(Reply::into_response)
        }
        Scope::Clients => nodes.list_clients(&call, &paging).await,
        Scope::Explanation => nodes.explain(&call, &paging).await,
        // Any node's refusal is told, but a ban that only some have is lifted all the same.
        Scope::All => {
            let replies = nodes.ask_all(&call).await?.into_iter();
            let telling = replies.min_by_key(|Reply(status, _)| {
                (*status == StatusCode::NOT_FOUND, status.is_success())
            });
            telling.map(Reply::into_response).ok_or_else(not_a_member)
        }
    }
}

impl Nodes {
    pub(super) fn new(peers: Peers, own: Router) -> Self {
        Self { peers, own }
    }

    /// Answers the other nodes.
    pub(super) async fn serve(self: Arc<Self>) {
        let (sender, mut calls) = mpsc::channel(CALLS);
        self.peers.serve(sender);
        while let Some((request, way_back)) = calls.recv().await {
            let (Ok(call), nodes) = (serde_json::from_slice::<Call>(&request), Arc::clone(&self))
            else {
                continue;
            };
            tokio::spawn(async move {
                if let Ok(Reply(status, body)) = nodes.ask(None, &call).await {
                    _ = way_back.send([&status.as_u16().to_be_bytes(), &body[..]].concat());
                }
            });
        }
    }

    async fn members(&self) -> Answer<Vec<Peer>> {
        self.peers.members().await.ok_or_else(not_a_member)
    }

    /// `None` is this node.
    async fn ask(&self, peer: Option<&Peer>, call: &Call) -> Answer<Reply> {
        let Some(peer) = peer.filter(|peer| !peer.is_this) else { return self.answer(call).await };
        let request = serde_json::to_vec(call).expect("it has only text for keys");
        let failed = |cause: &str| Error::unavailable(format_args!("node {} {cause}", peer.name));
        let answer = self.peers.call(peer, request).await.ok_or_else(not_a_member)?;
        let answer = answer.map_err(|cause| failed(&format!("does not answer: {cause}")))?;
        let status = answer
            .first_chunk()
            .and_then(|status| StatusCode::from_u16(u16::from_be_bytes(*status)).ok());
        let status = status
            .ok_or_else(|| failed("cannot answer, or not in one NATS message; ask for less"))?;
        Ok(Reply(status, answer.slice(2..)))
    }

    async fn answer(&self, call: &Call) -> Answer<Reply> {
        let encode = |text| utf8_percent_encode(text, NON_ALPHANUMERIC);
        let query = Vec::from_iter(
            call.query.iter().map(|(name, value)| format!("{}={}", encode(name), encode(value))),
        );
        let request = Request::builder()
            .method(&*call.method)
            .uri(format!("{}?{}", call.path, query.join("&")))
            .header(CONTENT_TYPE, "application/json")
            .extension(Operator::elsewhere(call.address, call.access))
            .body(Body::from(call.body.clone()))
            .map_err(Error::bad_request)?;
        let Ok(response) = TowerToHyperService::new(self.own.clone()).call(request).await;
        let (head, body) = response.into_parts();
        Ok(Reply(head.status, to_bytes(body, usize::MAX).await.map_err(|_| Error::stopping())?))
    }

    /// Of a client that nobody has, this node knows as much as any.
    async fn ask_owner(&self, client_id: Option<&str>, call: &Call) -> Answer<Reply> {
        let owner = self.peers.owner_of(client_id.unwrap_or_default()).await.flatten();
        self.ask(owner.as_ref(), call).await
    }

    async fn ask_all(&self, call: &Call) -> Answer<Vec<Reply>> {
        try_join_all(self.members().await?.iter().map(|peer| self.ask(Some(peer), call))).await
    }

    /// Every node's first page from the cursor on has the cluster's among it.
    async fn list_clients(&self, call: &Call, paging: &Paging) -> Answer<Response> {
        let rank = |client: &Value| match call.get("sort") {
            Some("queued") => client["queued"]["messages"].as_u64(),
            Some("dropped") => client["dropped"].as_u64(),
            _ => None,
        };
        let mut pager = paging.pager()?;
        for reply in self.ask_all(call).await? {
            pager.absorb(page_in(reply.json()?, "items"), |client| {
                (rank(client).unwrap_or(0), text(&client["id"]))
            });
        }
        Ok(Json(pager.finish()).into_response())
    }

    /// The publisher's node judges the publish, and each node its own receivers.
    async fn explain(&self, call: &Call, paging: &Paging) -> Answer<Response> {
        let judge = self.peers.owner_of(call.get("publisher").unwrap_or_default()).await.flatten();
        let mut answer = self.ask(judge.as_ref(), call).await?.json()?;
        if answer["publish"]["outcome"] == "refused" {
            return Ok(Json(answer).into_response());
        }
        let mut routed = call.clone();
        routed.query.retain(|(name, _)| {
            !matches!(&**name, "topic" | "publisher" | "username" | "listener")
        });
        routed.query.push(("topic".into(), text(&answer["topic"])));
        let is_judge = |peer: &Peer| judge.as_ref().map_or(peer.is_this, |judge| judge.is(peer));
        let members = self.members().await?;
        let others =
            members.iter().filter(|peer| !is_judge(peer)).map(|peer| self.ask(Some(peer), &routed));
        let (mut pager, place) =
            (paging.pager()?, |receiver: &Value| (0, text(&receiver["client_id"])));
        pager.absorb(page_in(answer.clone(), "receivers"), place);
        for reply in try_join_all(others).await? {
            let mut part = reply.json()?;
            if part["client"]["node"].is_string() {
                answer["client"] = part["client"].take();
            }
            pager.absorb(page_in(part, "receivers"), place);
        }
        let Page { items, total, next } = pager.finish();
        (answer["receivers"], answer["total"], answer["next"]) =
            (items.into(), total.into(), next.into());
        Ok(Json(answer).into_response())
    }
}

impl Reply {
    /// A node's refusal is the request's.
    fn json(self) -> Answer<Value> {
        let value: Value = serde_json::from_slice(&self.1).unwrap_or_default();
        if self.0.is_success() { Ok(value) } else { Err(Error::new(self.0, text(&value["error"]))) }
    }

    fn into_response(self) -> Response {
        let kind = (!self.1.is_empty()).then_some([(CONTENT_TYPE, "application/json")]);
        (self.0, kind, Body::from(self.1)).into_response()
    }
}

fn page_in(mut answer: Value, key: &str) -> Page<Value> {
    Page {
        items: answer[key].as_array_mut().map(std::mem::take).unwrap_or_default(),
        total: answer["total"].as_u64().unwrap_or_default(),
        next: answer["next"].as_str().map(str::to_owned),
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

pub(super) fn not_a_member() -> Error {
    Error::unavailable("this node is not a member of its cluster now")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A node without a console answers too, and has nothing but the API.
    #[test]
    fn only_the_api_is_passed_on() {
        let scope = |path| Scope::of(&Method::GET, path, true);
        assert_eq!(scope("/api/v1/status"), Some(Scope::Named));
        assert_eq!(scope("/metrics"), None);
    }
}

//! The broker as a whole: its health, counters, listeners, bridges and store, and a reload.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use axum::http::StatusCode;
use axum::response::IntoResponse;
use axum::{Extension, Json};
use serde_json::{Value, json};
use tokio::time::timeout;
use tracing::dispatcher;

use super::Paging;
use crate::admin::error::{Answer, Error, Params};
use crate::admin::guard::Operator;
use crate::admin::nodes::not_a_member;
use crate::admin::state::State;
use crate::engine::Count;
use crate::engine::report::{Date, Drops, Page};

/// A turn takes milliseconds, so a worker that is silent for this long is stuck.
const WORKER_PATIENCE: Duration = Duration::from_secs(5);

pub(in crate::admin) async fn health(admin: State) -> Answer<&'static str> {
    let stuck = |_| Error::unavailable("a worker does not answer");
    timeout(WORKER_PATIENCE, admin.gather((), |_, ()| {})).await.map_err(stuck)??;
    Ok("ok\n")
}

/// A full store is no reason to keep clients away, since it takes consumers to empty it.
pub(in crate::admin) async fn readiness(admin: State) -> Answer<&'static str> {
    let (standing, now) = (admin.broker.shared.standing.as_ref(), admin.broker.clock.now());
    if standing.is_some_and(|standing| !standing.takes_clients(now)) {
        return Err(Error::unavailable("this node has no quorum in its cluster"));
    }
    health(admin).await
}

pub(in crate::admin) async fn status(
    admin: State,
    Extension(operator): Extension<Operator>,
) -> Answer<Json<Value>> {
    let (all, limits) = (admin.statistics().await?, admin.policy().config.limits);
    let drops: Vec<_> = Drops::all(&all.dropped, &limits).filter(|one| one.count > 0).collect();
    Ok(Json(json!({
        "version": env!("CARGO_PKG_VERSION"),
        "access": operator.access,
        "uptime_ms": all.uptime_ms,
        "workers": admin.broker.workers.len(),
        "clients": {
            "online": all.online_sessions,
            "offline": all.offline_sessions,
            "peak": all.peak_sessions,
        },
        "subscriptions": all.subscriptions,
        "shared_subscriptions": all.shared_subscriptions,
        "messages": {
            "received": all.counts[Count::PublishesReceived],
            "sent": all.counts[Count::PublishesSent],
            "dropped": all.dropped.iter().sum::<u64>(),
        },
        "bytes": {
            "received": all.counts[Count::BytesReceived],
            "sent": all.counts[Count::BytesSent],
        },
        "queued": all.held,
        "retained": all.retained,
        "memory": { "used_bytes": all.memory_bytes, "limit_bytes": limits.memory_bytes },
        "drops": drops,
    })))
}

pub(in crate::admin) async fn listeners(
    admin: State,
    Params(paging): Params<Paging>,
) -> Answer<impl IntoResponse> {
    let (mut pager, search) = (paging.pager()?, paging.search());
    let (broker, in_force) = (&admin.broker, admin.broker.reloader.in_force());
    for (at, listener) in in_force.policy.config.listeners.iter().enumerate() {
        let (name, address) = (broker.shared.listener_name(at), &broker.addresses[at]);
        if search.is_in(&name) || search.is_in(address) {
            pager.offer(0, &at.to_be_bytes(), || {
                json!({
                    "name": *name,
                    "address": address,
                    "protocol": if listener.web.is_websocket { "websockets" } else { "mqtt" },
                    "tls": listener.tls.is_on(),
                    "proxy_protocol": listener.web.proxy.is_some(),
                    "allow_anonymous": listener.allow_anonymous,
                    "connections": broker.shared.connections_on(at),
                    "max_connections": Some(listener.max_connections).filter(|&most| most != usize::MAX),
                    "certificate_expires_at": in_force.transports[at].certificate_expiry().map(Date),
                })
            });
        }
    }
    Ok(Json(pager.finish()))
}

pub(in crate::admin) async fn bridges(
    admin: State,
    Params(paging): Params<Paging>,
) -> Answer<impl IntoResponse> {
    let (mut pager, search) = (paging.pager()?, paging.search());
    for bridge in admin.broker.bridges.statuses() {
        if search.is_in(&bridge.name) || search.is_in(&bridge.address) {
            pager.offer(0, bridge.name.clone().as_bytes(), || bridge);
        }
    }
    let (Page { items: bridges, total, next }, mut items) = (pager.finish(), Vec::new());
    for bridge in bridges {
        items.push(json!({
            "queued": admin.ask_about(&bridge.client_id, |engine, id| engine.queued_for(id)).await?,
            "name": bridge.name,
            "client_id": bridge.client_id,
            "state": bridge.state,
            "since": Date(bridge.since),
            "address": bridge.address,
            "last_error": bridge.last_error,
        }));
    }
    Ok(Json(Page { items, total, next }))
}

/// Empty outside a cluster.
pub(in crate::admin) async fn nodes(
    admin: State,
    Params(paging): Params<Paging>,
) -> Answer<impl IntoResponse> {
    let (mut pager, search) = (paging.pager()?, paging.search());
    if let Some(peers) = &admin.broker.peers {
        let members = peers.members().await.ok_or_else(not_a_member)?;
        for (number, peer) in
            members.iter().enumerate().filter(|(_, peer)| search.is_in(&peer.name))
        {
            let clients = json!({ "online": peer.online, "offline": peer.offline });
            let node = || json!({ "name": peer.name, "this": peer.is_this, "clients": clients });
            // Two nodes may have one name, as while a restarted one has yet to be expelled.
            pager.offer(0, &[peer.name.as_bytes(), &[0], &number.to_be_bytes()].concat(), node);
        }
    }
    Ok(Json(pager.finish()))
}

pub(in crate::admin) async fn storage(admin: State) -> Json<Value> {
    let (policy, Some(room)) = (admin.policy(), &admin.broker.shared.room) else {
        return Json(json!({ "enabled": false }));
    };
    let Some(settings) = &policy.config.persistence else {
        return Json(json!({
            "enabled": true,
            "cluster": policy.config.cluster.as_ref().map(|cluster| &cluster.name),
            "used_bytes": room.used_bytes.load(Relaxed),
            "quota_bytes": room.limit_bytes.load(Relaxed),
            "full": room.is_full.load(Relaxed),
        }));
    };
    let syncs = *room.syncs.lock();
    Json(json!({
        "enabled": true,
        "folder": settings.dir.to_string_lossy(),
        "sync_secs": settings.sync_secs,
        "used_bytes": room.used_bytes.load(Relaxed),
        "quota_bytes": room.limit_bytes.load(Relaxed),
        "full": room.is_full.load(Relaxed),
        "syncs": syncs.counts.iter().sum::<u64>(),
        "sync_secs_total": syncs.total.as_secs_f64(),
    }))
}

pub(in crate::admin) async fn reload(
    admin: State,
    Extension(operator): Extension<Operator>,
) -> Answer<StatusCode> {
    operator.log(format_args!("asked for a reload"));
    let (reloader, logger) =
        (Arc::clone(&admin.broker.reloader), dispatcher::get_default(Clone::clone));
    let reload = move || dispatcher::with_default(&logger, || reloader.reload_on_request());
    let outcome = tokio::task::spawn_blocking(reload).await.map_err(|_| Error::stopping())?;
    outcome.map_err(|problems| Error::new(StatusCode::UNPROCESSABLE_ENTITY, problems))?;
    Ok(StatusCode::NO_CONTENT)
}

//! Reads the JSON, and resolves the names in it.
//!
//! Mosquitto skips what it does not understand. Here that is an error, because a misspelt key or
//! role may be the one that denies.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Action, Client, DynamicSecurity, Role, Roles};
use crate::access::files::{MAX_FAULTS, User, check_filter, stamp};
use crate::access::hash::PasswordHash;
use crate::access::passwords::Passwords;
use crate::printable::Printable;

/// Of a role or a membership. A rule's is 0.
const DEFAULT_PRIORITY: i64 = -1;

/// A key that is known, and decides nothing.
type Informational = Option<IgnoredAny>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "an object")]
struct File {
    #[serde(rename = "defaultACLAccess")]
    defaults: Defaults,
    clients: Vec<ClientEntry>,
    groups: Vec<GroupEntry>,
    roles: Vec<RoleEntry>,
    #[serde(rename = "anonymousGroup")]
    anonymous_group: Option<String>,
    #[serde(rename = "changeIndex")]
    _change_index: Informational,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "an object")]
pub(super) struct Defaults {
    publish_client_send: bool,
    publish_client_receive: bool,
    subscribe: bool,
    unsubscribe: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with a username")]
struct ClientEntry {
    username: String,
    clientid: Option<String>,
    #[serde(default)]
    disabled: bool,
    #[serde(default)]
    roles: Vec<RoleReference>,
    password: Option<String>,
    salt: Option<String>,
    iterations: Option<u32>,
    encoded_password: Option<String>,
    /// Only the groups' own lists make a client a member.
    #[serde(rename = "groups")]
    _groups: Informational,
    #[serde(rename = "textname", alias = "textName")]
    _name: Informational,
    #[serde(rename = "textdescription", alias = "textDescription")]
    _description: Informational,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with a groupname")]
struct GroupEntry {
    groupname: String,
    #[serde(default)]
    roles: Vec<RoleReference>,
    #[serde(default)]
    clients: Vec<Member>,
    #[serde(rename = "textname", alias = "textName")]
    _name: Informational,
    #[serde(rename = "textdescription", alias = "textDescription")]
    _description: Informational,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with a rolename")]
struct RoleEntry {
    rolename: String,
    allowwildcardsubs: Option<bool>,
    #[serde(default)]
    acls: Vec<Rule>,
    #[serde(rename = "textname", alias = "textName")]
    _name: Informational,
    #[serde(rename = "textdescription", alias = "textDescription")]
    _description: Informational,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with a rolename")]
struct RoleReference {
    rolename: String,
    priority: Option<i64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with a username")]
struct Member {
    username: String,
    priority: Option<i64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with an acltype and a topic")]
pub(super) struct Rule {
    #[serde(rename = "acltype")]
    pub(super) kind: Kind,
    pub(super) topic: String,
    #[serde(default)]
    priority: i64,
    #[serde(default)]
    pub(super) allow: bool,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Kind {
    PublishClientSend,
    PublishClientReceive,
    SubscribeLiteral,
    SubscribePattern,
    UnsubscribeLiteral,
    UnsubscribePattern,
}

impl Kind {
    pub(super) fn action(self) -> Action {
        match self {
            Self::PublishClientSend => Action::Send,
            Self::PublishClientReceive => Action::Receive,
            Self::SubscribeLiteral | Self::SubscribePattern => Action::Subscribe,
            Self::UnsubscribeLiteral | Self::UnsubscribePattern => Action::Unsubscribe,
        }
    }

    fn is_literal(self) -> bool {
        matches!(self, Self::SubscribeLiteral | Self::UnsubscribeLiteral)
    }
}

impl Defaults {
    pub(super) fn allow(self, action: Action) -> bool {
        match action {
            Action::Send => self.publish_client_send,
            Action::Receive => self.publish_client_receive,
            Action::Subscribe => self.subscribe,
            Action::Unsubscribe => self.unsubscribe,
        }
    }
}

impl ClientEntry {
    /// As a password file would have it.
    fn hash(&self) -> Result<Option<String>, String> {
        match (&self.encoded_password, &self.password, &self.salt, self.iterations) {
            (Some(encoded), ..) => Ok(Some(encoded.clone())),
            (None, Some(hash), Some(salt), Some(rounds)) => {
                Ok(Some(format!("$7${rounds}${salt}${hash}")))
            }
            (None, None, None, None) => Ok(None),
            _ => Err("`password` is a hash, and goes with both `salt` and `iterations`".into()),
        }
    }
}

/// The errors repeat no hash.
pub(super) fn parse(text: &str) -> Result<DynamicSecurity, Vec<String>> {
    if let Some(at) = text.lines().position(|line| line.contains(char::REPLACEMENT_CHARACTER)) {
        return Err(vec![format!("line {} is not valid UTF-8; save the file as UTF-8", at + 1)]);
    }
    let file: File = serde_json::from_str(text).map_err(|error| vec![describe(&error)])?;
    let mut resolver = Resolver::default();
    file.roles.into_iter().for_each(|role| resolver.add_role(role));
    file.groups.iter().for_each(|group| resolver.add_group(group));
    let (mut passwords, mut clients) = (Passwords::new(), HashMap::new());
    for entry in &file.clients {
        let client = Arc::new(resolver.client(entry, &mut passwords));
        if clients.insert(entry.username.clone(), client).is_some() {
            resolver.fault("client", &entry.username, "it is listed twice; keep one");
        }
    }
    let anonymous = Arc::new(resolver.anonymous(file.anonymous_group.as_deref()));
    if !resolver.faults.is_empty() {
        return Err(resolver.faults);
    }
    Ok(DynamicSecurity { passwords, clients, anonymous, defaults: file.defaults })
}

/// The place goes first, since a long cause is cut.
fn describe(error: &serde_json::Error) -> String {
    let place = format!("line {} column {}", error.line(), error.column());
    let cause = error.to_string().replace(&format!(" at {place}"), "");
    format!("{place}: {}", Printable(cause))
}

#[derive(Default)]
struct Resolver<'a> {
    roles: HashMap<String, Arc<Role>>,
    groups: HashMap<&'a str, Roles>,
    /// By user name: the priority and the name of each of its groups.
    memberships: HashMap<&'a str, Vec<(Reverse<i64>, &'a str)>>,
    faults: Vec<String>,
}

impl<'a> Resolver<'a> {
    fn add_role(&mut self, RoleEntry { rolename, allowwildcardsubs, mut acls, .. }: RoleEntry) {
        for Rule { topic, .. } in &acls {
            if let Err(cause) = check_filter(topic) {
                self.fault("role", &rolename, &cause);
            }
        }
        // The sort is stable, so the file's order breaks ties.
        acls.sort_by_key(|rule| (!rule.kind.is_literal(), Reverse(rule.priority)));
        let allows_wildcard_subscriptions = allowwildcardsubs.unwrap_or(true);
        let role = Arc::new(Role { allows_wildcard_subscriptions, rules: acls });
        if self.roles.insert(rolename.clone(), role).is_some() {
            self.fault("role", &rolename, "it is listed twice; keep one");
        }
    }

    fn add_group(&mut self, GroupEntry { groupname, roles, clients, .. }: &'a GroupEntry) {
        let roles = self.find_roles("group", groupname, roles);
        if self.groups.insert(groupname, roles).is_some() {
            self.fault("group", groupname, "it is listed twice; keep one");
        }
        for Member { username, priority } in clients {
            let membership = (Reverse(priority.unwrap_or(DEFAULT_PRIORITY)), groupname.as_str());
            self.memberships.entry(username).or_default().push(membership);
        }
    }

    fn client(&mut self, entry: &ClientEntry, passwords: &mut Passwords) -> Client {
        let name = entry.username.as_str();
        let read = |text: String| {
            Ok(User { credential: PasswordHash::parse(&text)?, stamp: stamp(&text), line: 0 })
        };
        match entry.hash().and_then(|text| text.map(read).transpose()) {
            Ok(None) => {}
            Ok(Some(user)) => _ = passwords.add(name, user),
            Err(cause) => self.fault("client", name, &cause),
        }
        let mut memberships = self.memberships.remove(name).unwrap_or_default();
        memberships.sort_unstable();
        let own = self.find_roles("client", name, &entry.roles);
        let of_groups = memberships.iter().map(|(_, group)| Arc::clone(&self.groups[group]));
        Client {
            client_id: entry.clientid.clone().filter(|id| !id.is_empty()),
            is_disabled: entry.disabled,
            roles: [own].into_iter().chain(of_groups).collect(),
        }
    }

    fn anonymous(&mut self, group: Option<&str>) -> Client {
        let roles = group.and_then(|name| self.groups.get(name).cloned());
        if let (Some(name), None) = (group, &roles) {
            self.fault("anonymousGroup", name, "there is no such group");
        }
        Client { roles: roles.into_iter().collect(), ..Client::default() }
    }

    /// By falling priority, and then by name.
    fn find_roles(&mut self, kind: &str, owner: &str, references: &[RoleReference]) -> Roles {
        let mut references = Vec::from_iter(references);
        references
            .sort_by_key(|&one| (Reverse(one.priority.unwrap_or(DEFAULT_PRIORITY)), &one.rolename));
        let find = |RoleReference { rolename, .. }: &RoleReference| {
            let role = self.roles.get(rolename).cloned();
            if role.is_none() {
                self.fault(kind, owner, &format!("there is no role `{}`", Printable(rolename)));
            }
            role
        };
        references.into_iter().filter_map(find).collect()
    }

    fn fault(&mut self, kind: &str, name: &str, cause: &str) {
        if self.faults.len() < MAX_FAULTS {
            self.faults.push(format!("{kind} `{}`: {cause}", Printable(name)));
        }
    }
}

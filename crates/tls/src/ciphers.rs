//! OpenSSL's cipher lists, applied to the suites that rustls has.

use rustls::SupportedCipherSuite;
use rustls::crypto::CryptoProvider;
use rustls::crypto::ring::cipher_suite::*;

use crate::Error;

struct Suite {
    suite: SupportedCipherSuite,
    name: &'static str,
    /// The groups that it is in, apart from those that hold every suite.
    groups: &'static str,
}

/// In OpenSSL's order.
static TLS12: [Suite; 6] = [
    Suite {
        suite: TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384,
        name: "ECDHE-ECDSA-AES256-GCM-SHA384",
        groups: "aECDSA ECDSA AES AES256 AESGCM FIPS",
    },
    Suite {
        suite: TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384,
        name: "ECDHE-RSA-AES256-GCM-SHA384",
        groups: "aRSA AES AES256 AESGCM FIPS",
    },
    Suite {
        suite: TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256,
        name: "ECDHE-ECDSA-CHACHA20-POLY1305",
        groups: "aECDSA ECDSA CHACHA20",
    },
    Suite {
        suite: TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256,
        name: "ECDHE-RSA-CHACHA20-POLY1305",
        groups: "aRSA CHACHA20",
    },
    Suite {
        suite: TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256,
        name: "ECDHE-ECDSA-AES128-GCM-SHA256",
        groups: "aECDSA ECDSA AES AES128 AESGCM FIPS",
    },
    Suite {
        suite: TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,
        name: "ECDHE-RSA-AES128-GCM-SHA256",
        groups: "aRSA AES AES128 AESGCM FIPS",
    },
];
const GROUPS_OF_ALL: &str = "ALL DEFAULT HIGH TLSv1.2 ECDH ECDHE EECDH kECDHE kEECDH";

static TLS13: [Suite; 3] = [
    Suite { suite: TLS13_AES_256_GCM_SHA384, name: "TLS_AES_256_GCM_SHA384", groups: "" },
    Suite {
        suite: TLS13_CHACHA20_POLY1305_SHA256,
        name: "TLS_CHACHA20_POLY1305_SHA256",
        groups: "",
    },
    Suite { suite: TLS13_AES_128_GCM_SHA256, name: "TLS_AES_128_GCM_SHA256", groups: "" },
];

/// The suites of both versions of TLS. By default they are all that there are.
#[derive(Clone, Debug)]
pub(crate) struct Ciphers {
    pub(crate) tls12: Selection,
    pub(crate) tls13: Selection,
}

impl Default for Ciphers {
    fn default() -> Self {
        let all = |table: &[Suite]| Selection {
            suites: table.iter().map(|one| one.suite).collect(),
            missing: Vec::new(),
        };
        Self { tls12: all(&TLS12), tls13: all(&TLS13) }
    }
}

impl Ciphers {
    pub(crate) fn provider(&self) -> CryptoProvider {
        let cipher_suites = [&self.tls13.suites[..], &self.tls12.suites].concat();
        CryptoProvider { cipher_suites, ..crate::provider() }
    }

    /// A warning, if the lists ask for something in vain.
    pub(crate) fn left_out(&self) -> Option<Error> {
        let missing = [&self.tls12.missing[..], &self.tls13.missing].concat().join(" ");
        (!missing.is_empty()).then(|| Error(format!("unsupported ciphers are left out: {missing}")))
    }
}

/// The suites of one version of TLS, the preferred one first.
#[derive(Clone, Debug)]
pub(crate) struct Selection {
    suites: Vec<SupportedCipherSuite>,
    /// What the list asks for in vain.
    missing: Vec<String>,
}

impl Selection {
    /// A word adds suites; `-` before it removes them, `!` removes them for good, and `+` moves
    /// them to the end.
    pub(crate) fn tls12(list: &str) -> Result<Self, Error> {
        let (mut chosen, mut missing) = (Vec::<&Suite>::new(), Vec::new());
        let mut allowed: Vec<_> = TLS12.iter().collect();
        for word in words(list) {
            let term = word.trim_start_matches(['!', '-', '+']);
            match word.as_bytes()[0] {
                b'!' => {
                    allowed.retain(|one| !one.is_in(term));
                    chosen.retain(|one| !one.is_in(term));
                }
                b'-' => chosen.retain(|one| !one.is_in(term)),
                b'+' => chosen.sort_by_key(|one| one.is_in(term)),
                b'@' => match word {
                    "@STRENGTH" => chosen.sort_by_key(|one| one.is_in("AES128")),
                    "@SECLEVEL=0" | "@SECLEVEL=1" | "@SECLEVEL=2" => {}
                    _ => return Err(Error(format!("`{word}` is not supported"))),
                },
                _ if !TLS12.iter().any(|one| one.is_in(term)) => missing.push(word.to_owned()),
                _ => add(&mut chosen, allowed.iter().copied().filter(|one| one.is_in(term))),
            }
        }
        Self::of(&chosen, missing, &TLS12)
    }

    /// This list has only names.
    pub(crate) fn tls13(list: &str) -> Result<Self, Error> {
        let (mut chosen, mut missing) = (Vec::new(), Vec::new());
        for word in words(list) {
            match TLS13.iter().find(|one| one.name == word) {
                Some(suite) => add(&mut chosen, [suite]),
                None => missing.push(word.to_owned()),
            }
        }
        Self::of(&chosen, missing, &TLS13)
    }

    fn of(chosen: &[&Suite], missing: Vec<String>, all: &[Suite]) -> Result<Self, Error> {
        if chosen.is_empty() {
            let names: Vec<_> = all.iter().map(|one| one.name).collect();
            let names = names.join(", ");
            return Err(Error(format!("the list leaves none of the supported suites: {names}")));
        }
        Ok(Self { suites: chosen.iter().map(|one| one.suite).collect(), missing })
    }
}

impl Suite {
    /// A term is a name, or groups joined by `+` that must all hold the suite.
    fn is_in(&self, term: &str) -> bool {
        let names = self.groups.split(' ').chain(GROUPS_OF_ALL.split(' ')).chain([self.name]);
        let names = names.chain(self.suite.suite().as_str());
        term.split('+').all(|part| names.clone().any(|name| name == part))
    }
}

/// A command needs no separator before it, as in `DEFAULT@SECLEVEL=1`.
fn words(list: &str) -> impl Iterator<Item = &str> {
    let words = list.split([':', ',', ';', ' ', '\t']).flat_map(|word| {
        let (term, command) = word.split_at(word.find('@').unwrap_or(word.len()));
        [term, command]
    });
    words.filter(|word| !word.is_empty())
}

fn add<'a>(chosen: &mut Vec<&'a Suite>, suites: impl IntoIterator<Item = &'a Suite>) {
    for suite in suites {
        if chosen.iter().all(|one| one.name != suite.name) {
            chosen.push(suite);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each suite as its place in the table.
    fn places(list: &str) -> Vec<usize> {
        let place = |suite| TLS12.iter().position(|one| one.suite == suite).unwrap();
        Selection::tls12(list).unwrap().suites.into_iter().map(place).collect()
    }

    #[test]
    fn lists_select_and_order_as_in_openssl() {
        assert_eq!(places("DEFAULT:!aNULL:!eNULL:!LOW:!EXPORT:!SSLv2"), [0, 1, 2, 3, 4, 5]);
        assert_eq!(places("HIGH:!RSA:!SHA256:!SHA384"), [0, 1, 2, 3, 4, 5]);
        assert_eq!(places("EECDH+aRSA+AESGCM, CHACHA20"), [1, 5, 2, 3]);
        assert_eq!(places("!AES128:ALL:-aRSA:ECDHE-RSA-CHACHA20-POLY1305"), [0, 2, 3]);
        assert_eq!(places("ALL:+AES256"), [2, 3, 4, 5, 0, 1]);
        assert_eq!(places("AES128:AES256:@STRENGTH"), [0, 1, 4, 5]);
        assert_eq!(places("AESGCM@SECLEVEL=1"), [0, 1, 4, 5]);
        assert_eq!(places("TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256"), [5]);
    }

    #[test]
    fn what_is_missing_is_named_and_an_empty_choice_is_refused() {
        let selection = Selection::tls12("AES256-SHA:ECDHE-RSA-AES128-GCM-SHA256:!MD5").unwrap();
        assert_eq!(selection.missing, ["AES256-SHA"]);
        let selection = Selection::tls13("TLS_AES_128_CCM_SHA256:TLS_AES_128_GCM_SHA256").unwrap();
        assert_eq!(selection.suites, [TLS13_AES_128_GCM_SHA256]);
        assert_eq!(selection.missing, ["TLS_AES_128_CCM_SHA256"]);
        for list in ["", "RSA", "AES128-SHA:PSK", "ALL:!ECDHE", "ALL:@SECLEVEL=3"] {
            assert!(Selection::tls12(list).is_err(), "{list}");
        }
        assert!(Selection::tls13("HIGH").is_err());
    }
}

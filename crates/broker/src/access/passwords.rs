//! The password file.

use std::path::Path;

use super::files::{Faults, Users, stamp};
use super::hash::PasswordHash;

pub(super) type Passwords = Users<PasswordHash>;

pub(super) fn load(path: &Path) -> Result<Passwords, Faults> {
    Users::load("password_file", path, PasswordHash::parse)
}

impl Passwords {
    /// A hash to spend an unknown user's time on. Costs may differ within a file, so each name
    /// always gets the same listed user's.
    pub(super) fn decoy(&self, name: &str) -> Option<&PasswordHash> {
        let index = (stamp(name) as usize).checked_rem(self.entries.len())?;
        Some(&self.entries[index].credential)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::access::files::BadLine;

    /// Mosquitto's hashes of `password`.
    const SHA512: &str = "$6$AAECAwQFBgcICQoL$b4be9ENqb54sNj+csQTvm3qRtt6r5BJ4pdELhfw3543YRDKXy8Y\
        jBxqSsJubpfDSNaXeWIFnCuo6UMHsY83J5w==";
    const PBKDF2: &str = "$7$101$AAECAwQFBgcICQoL$DEO14ViPofBJRJpN8uZINnuFUWj8eUeWhlyZ2QOQ+5LgiM0\
        kGXMwv2HwhIvlBQTsHkd+uve2/GFOr/KZ8Y/8Hw==";
    /// The same from the test vectors of Argon2's reference implementation.
    const ARGON2ID: &str =
        "$argon2id$v=19$m=256,t=2,p=2$c29tZXNhbHQ$bQk8UB/VmZZF4Oo79iDXuL5/0ttZwg2f/5U52iv1cDc";

    fn parse(text: &str) -> Result<Passwords, Vec<BadLine>> {
        Users::parse(text, PasswordHash::parse)
    }

    #[test]
    fn each_kind_of_hash_fits_its_password_only() {
        for text in [SHA512, PBKDF2, ARGON2ID] {
            let hash = PasswordHash::parse(text).unwrap();
            assert!(hash.verify(b"password") && hash.verify(b"password\0"), "{text}");
            for wrong in ["", "Password", "passwor", "password ", "\0password", text] {
                assert!(!hash.verify(wrong.as_bytes()), "{text} {wrong}");
            }
        }
    }

    #[test]
    fn notes_blanks_and_lines_without_a_colon_are_skipped() {
        let users = parse(&format!("#a:b\n\nstray\n Ann Lee : {PBKDF2} \r\n")).unwrap();
        assert_eq!(users.entries.len(), 1);
        assert!(users.get("Ann Lee").unwrap().credential.verify(b"password"));
        assert!(users.get("ann lee").is_none());
    }

    #[test]
    fn a_bad_line_is_named_but_not_repeated() {
        for (line, cause) in [
            ("b:hunter2".to_owned(), "expected a hash"),
            (format!(":{SHA512}"), "name is missing"),
            (format!("a:{PBKDF2}"), "`a` is on line 1 too"),
            (format!("b:{}", &SHA512[..60]), "the hash is not"),
            (format!("b:{SHA512}$"), "fields"),
            (format!("b:{}", PBKDF2.replace("$101$", "$0$")), "rounds must be"),
            (format!("b:{}", PBKDF2.replace("$101$", "$2000000000$")), "rounds must be"),
            (format!("b:{}", ARGON2ID.replace("m=256", "m=4000000")), "m must be"),
            (format!("b:{}", ARGON2ID.replace("t=2", "t=100000")), "t must be"),
            (format!("b:{}", ARGON2ID.replace("m=256", "m=8")), "invalid"),
        ] {
            let error = parse(&format!("a:{SHA512}\n{line}")).unwrap_err().remove(0);
            assert!(error.number == 2 && error.cause.contains(cause), "{line}: {error:?}");
            assert!(!error.cause.contains(&line[line.len() - 7..]), "{error:?}");
        }
    }

    #[test]
    fn an_unknown_name_always_costs_the_hash_of_one_listed_user() {
        let users = parse(&format!("a:{SHA512}\nb:{PBKDF2}")).unwrap();
        let decoy = |name: u8| std::ptr::from_ref(users.decoy(&name.to_string()).unwrap());
        assert!((0..100).all(|name| decoy(name) == decoy(name)));
        assert!((0..100).any(|name| decoy(name) != decoy(0)));
        assert!(parse("").unwrap().decoy("a").is_none());
    }
}

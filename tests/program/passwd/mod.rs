//! `dunlin passwd`.

#[cfg(unix)]
mod replacing;
#[cfg(target_os = "linux")]
mod terminal;
mod tool;

use std::fs;

use base64ct::{Base64, Encoding};
use ring::{digest, hmac, pbkdf2};

use self::tool::{admits, command, passwd, run, serve};
use crate::harness::Folder;

/// Of the password `password`.
const HASH: &str = "$6$AAECAwQFBgcICQoL$b4be9ENqb54sNj+csQTvm3qRtt6r5BJ4pdELhfw3543YRDKXy8YjBxqSsJ\
    ubpfDSNaXeWIFnCuo6UMHsY83J5w==";

fn folder_with(users: impl AsRef<[u8]>) -> Folder {
    let folder = Folder::new();
    fs::write(folder.path("users"), users).unwrap();
    folder
}

fn read(folder: &Folder) -> String {
    fs::read_to_string(folder.path("users")).unwrap()
}

fn hash_of(folder: &Folder, user: &str) -> String {
    let text = String::from_utf8_lossy(&fs::read(folder.path("users")).unwrap()).into_owned();
    text.lines().find_map(|line| line.strip_prefix(&format!("{user}:"))).unwrap().to_owned()
}

/// The file must stay as it is, with nothing left beside it.
#[track_caller]
fn assert_refused(folder: &Folder, args: &[&str], input: &str, status: i32, cause: &str) {
    let before = fs::read(folder.path("users")).unwrap();
    let (found, _, errors) = run(&mut command(folder, args), input);
    assert!(found == status && errors.contains(cause), "{args:?}: {found}, {errors}");
    assert!(!errors.contains("s3cret"), "{errors}");
    assert_eq!(fs::read(folder.path("users")).unwrap(), before);
    assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 1);
}

#[test]
fn the_broker_reads_every_hash() {
    let (folder, hashes) = (folder_with(""), ["sha512", "sha512-pbkdf2", "argon2id"]);
    hashes.iter().for_each(|hash| _ = passwd(&folder, &["-H", hash, "-b", "users", hash, "-pä ß"]));
    for (hash, start) in hashes.iter().zip(["$6$", "$7$", "$argon2id$v=19$"]) {
        assert!(hash_of(&folder, hash).starts_with(start));
    }
    let dunlin = serve(&folder, "password_file");
    for user in hashes {
        assert!(admits(dunlin.port(), user, "-pä ß") && !admits(dunlin.port(), user, "-pä"));
    }
}

#[test]
fn the_default_is_pbkdf2_with_a_fresh_salt_of_12_bytes() {
    let folder = folder_with("");
    let salts = ["ann", "bob"].map(|user| {
        passwd(&folder, &["-b", "users", user, "same"]);
        let hash = hash_of(&folder, user);
        Base64::decode_vec(hash.strip_prefix("$7$100000$").unwrap().split_once('$').unwrap().0)
    });
    assert!(salts[0] != salts[1] && salts[0].as_ref().unwrap().len() == 12);
}

#[test]
fn a_scram_entry_holds_the_keys_of_rfc_5802() {
    let folder = Folder::new();
    passwd(&folder, &["-H", "scram-sha-256", "-I", "4096", "-c", "-b", "users", "ann", "pencil"]);
    let hash = hash_of(&folder, "ann");
    let fields = hash.strip_prefix("SCRAM-SHA-256$4096:").unwrap().split(['$', ':']);
    let fields = Vec::from_iter(fields.map(|field| Base64::decode_vec(field).unwrap()));

    let (mut salted, rounds) = ([0; 32], 4096.try_into().unwrap());
    pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, rounds, &fields[0], b"pencil", &mut salted);
    let sign = |text: &[u8]| hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &salted), text);
    assert_eq!(fields[1], digest::digest(&digest::SHA256, sign(b"Client Key").as_ref()).as_ref());
    assert_eq!(fields[2], sign(b"Server Key").as_ref());

    assert_refused(&folder, &["-b", "users", "bob", "s3cret"], "", 1, "use -H scram-sha-256");
    serve(&folder, "scram_file");
}

#[test]
fn a_change_keeps_every_other_byte() {
    let file = |lines: &str| [b"\xef\xbb\xbf# caf\xe9: ann\r\n\r\n", lines.as_bytes()].concat();
    let folder =
        folder_with(file(&format!(" ann : {HASH}\r\n#ann:x\r\nann:again\r\nanna: {HASH}")));
    passwd(&folder, &["-I", "1", "-b", "users", "ann", "new"]);
    passwd(&folder, &["-I", "1", "-b", "users", "bob", "new"]);
    let (ann, bob) = (hash_of(&folder, "ann"), hash_of(&folder, "bob"));
    let rest = format!("#ann:x\r\nanna: {HASH}\r\nbob:{bob}\r\n");
    assert!(ann.starts_with("$7$1$"));
    assert_eq!(fs::read(folder.path("users")).unwrap(), file(&format!("ann:{ann}\r\n{rest}")));

    passwd(&folder, &["-D", "users", "ann"]);
    assert_eq!(fs::read(folder.path("users")).unwrap(), file(&rest));
}

#[test]
fn creating_replaces_all_and_a_hyphen_is_the_standard_output() {
    let folder = folder_with(format!("ann:{HASH}\n"));
    passwd(&folder, &["-I", "1", "-c", "-b", "users", "bob", "new"]);
    assert_eq!(read(&folder), format!("bob:{}\n", hash_of(&folder, "bob")));

    let (status, out, _) = run(&mut command(&folder, &["-I", "1", "-c", "-", "cy"]), "new\nnew\n");
    assert!(status == 0 && out.starts_with("cy:$7$1$") && out.lines().count() == 1, "{out}");
    assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 1);
}

#[test]
fn upgrading_hashes_only_what_is_plain() {
    let folder = folder_with(format!("# note: kept\nann:{HASH}\n\nbob: $a:b \n"));
    let said = passwd(&folder, &["-I", "1", "-U", "users"]);
    assert_eq!(said, "Passwords hashed: 1. Already hashed, and left alone: 1.\n");
    let upgraded = format!("# note: kept\nann:{HASH}\n\nbob:{}\n", hash_of(&folder, "bob"));
    assert_eq!(read(&folder), upgraded);

    assert!(passwd(&folder, &["-U", "users"]).ends_with("left alone: 2.\n"));
    assert_eq!(read(&folder), upgraded);
    let dunlin = serve(&folder, "password_file");
    assert!(admits(dunlin.port(), "ann", "password") && admits(dunlin.port(), "bob", "$a:b"));
}

#[test]
fn upgrading_stops_at_a_line_that_it_cannot_be_sure_of() {
    for (line, cause) in [
        (&b"bob:$2y$10$s3cret"[..], "line 2: this looks like a damaged or foreign hash"),
        (b"bob:SCRAM-SHA-1$4096:s3cret", "line 2: this looks like"),
        (b"bob:", "line 2: the password is empty"),
        (b"bob:s3cret\xe9", "line 2: it is not valid UTF-8"),
        (b"b\0o\0b\0:\0", "save it as UTF-8"),
    ] {
        let folder = folder_with([b"ann:s3cret\r\n", line].concat());
        assert_refused(&folder, &["-I", "1", "-U", "users"], "", 1, cause);
    }
}

#[test]
fn mistakes_are_named_and_change_nothing() {
    let (folder, long) = (folder_with(format!("ann:{HASH}\n")), "x".repeat(65_536));
    for (args, cause) in [
        (&[][..], "\n\nUsage:"),
        (&["users", "-b", "bob", "s3cret"], "flags first"),
        (&["users", "bob", "s3cret"], "\n\nUsage:"),
        (&["-b", "users", "bob"], "\n\nUsage:"),
        (&["-U", "users", "bob"], "\n\nUsage:"),
        (&["-c", "-D", "users", "ann"], "cannot be used with"),
        (&["-H", "md5", "users", "bob"], "sha512-pbkdf2"),
        (&["-I", "0", "-b", "users", "bob", "s3cret"], "must be 1 to"),
        (&["-I", "5000001", "-b", "users", "bob", "s3cret"], "must be 1 to 5000000"),
        (&["-H", "sha512", "-I", "9", "-b", "users", "bob", "s3cret"], "take a number of rounds"),
        (&["-H", "scram-sha-256", "-b", "users", "bob", "s3cret"], "a file of its own"),
        (&["-D", "users", "bob"], "there is no user \"bob\""),
        (&["missing", "bob"], "-c creates one"),
        (&["-c", ".", "bob"], "not a regular file"),
        (&["-b", "users", "bob", ""], "the password is empty"),
        (&["users", ""], "is empty"),
        (&["users", "a:b"], "colon"),
        (&["users", "a\nb"], "control character"),
        (&["users", "#bob"], "comment"),
        (&["users", "bob "], "space"),
    ] {
        assert_refused(&folder, args, "", 1, cause);
    }
    for (input, status, cause) in [
        ("s3cret\nother\n", 2, "the passwords differ"),
        ("s3cret\n", 1, "give the password twice"),
        ("\n\n", 1, "the password is empty"),
        ("a\0b\na\0b\n", 1, "NUL"),
        (&format!("{long}\n{long}\n"), 1, "longer than 65535 bytes"),
        (&long.repeat(2), 1, "longer than 65535 bytes"),
    ] {
        assert_refused(&folder, &["users", "bob"], input, status, cause);
    }
}

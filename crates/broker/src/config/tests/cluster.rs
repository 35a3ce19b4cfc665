use crate::config::Config;

fn build(text: &str) -> Result<Config, String> {
    Config::builder().text(text).build().map_err(|error| error.to_string())
}

#[test]
fn urls_may_leave_out_the_scheme_and_the_port() {
    let config = build("cluster_url a, tls://b:1/ nats://[::1],[::1]:2 # all").unwrap();
    let expected = ["nats://a:4222", "tls://b:1", "nats://[::1]:4222", "nats://[::1]:2"];
    assert_eq!(config.cluster.unwrap().urls, expected);
}

#[test]
fn what_cannot_work_in_a_cluster_is_refused_with_its_remedy() {
    for (text, cause) in [
        ("cluster_url http://a", "expected `nats://HOST:PORT`"),
        ("cluster_url nats://a:70000", "expected `nats://HOST:PORT`"),
        ("cluster_url nats://ann:secret@a", "use cluster_username"),
        ("cluster_name a.>", "letters, digits"),
        ("persistence true", "keeps its sessions in NATS"),
        ("connection up\naddress b\ntopic t", "cannot have bridges"),
        ("cluster_password secret", "need each other"),
        ("cluster_keyfile k", "need each other"),
        ("cluster_token secret\ncluster_credentials_file c", "give one of"),
    ] {
        let error = build(&format!("cluster_url a\n{text}")).unwrap_err();
        assert!(error.contains(cause) && !error.contains("secret"), "{text}: {error}");
    }
}

#[test]
fn options_without_a_url_get_a_warning_and_secrets_stay_out_of_debugging_output() {
    assert!(
        build("cluster_name a").unwrap().warnings().any(|one| one.contains("without cluster_url"))
    );
    assert!(!format!("{:?}", build("cluster_url a\ncluster_token s3same")).contains("s3same"));
}

#[test]
fn a_check_warns_of_a_missing_file_and_refuses_an_unusable_one() {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("junk"), "nonsense").unwrap();
    let check = |lines: &str, file| {
        let lines = lines.replace("FILE", dir.path().join(file).to_str().unwrap());
        Config::builder().text("cluster_url a").text(&lines).check()
    };
    for lines in [
        "cluster_credentials_file FILE",
        "cluster_cafile FILE",
        "cluster_certfile FILE\ncluster_keyfile FILE",
    ] {
        assert!(check(lines, "absent").unwrap()[0].contains("absent"), "{lines}");
        assert!(check(lines, "junk").unwrap_err().to_string().contains("junk"), "{lines}");
    }
}

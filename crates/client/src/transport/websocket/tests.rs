use std::io::Cursor;

use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream, duplex};
use tungstenite::Message;
use tungstenite::handshake::derive_accept_key;
use tungstenite::protocol::{Role, WebSocket};

use super::Upgrade;
use crate::address::Endpoint;
use crate::transport::{Stream, TransportError};

const ACCEPTED: &str = "HTTP/1.1 101 OK\r\nupgrade: WebSocket\r\nConnection: keep-alive, Upgrade\r\n\
                        Sec-WebSocket-Protocol: mqtt\r\nSec-WebSocket-Accept: KEY\r\n\r\n";

fn prepare(path: &str, header: (&str, &str)) -> Result<Upgrade, TransportError> {
    let headers = [(header.0.to_owned(), header.1.to_owned())];
    Upgrade::prepare(&Endpoint::new("::1".into(), 80), false, path, &headers)
}

/// Has a server send `answer` and `frames` through a pipe that holds `pipe_bytes`. Gives what the
/// client has read, and all that it has sent, `payload` included.
async fn exchange(
    pipe_bytes: usize,
    answer: &str,
    frames: &[u8],
    payload: &[u8],
) -> (Result<Vec<u8>, TransportError>, String, Vec<Message>) {
    let (near, far) = duplex(pipe_bytes);
    let client = async {
        let upgrade = prepare("/in?a=b", ("Authorization", "Bearer t"))?;
        let mut stream = upgrade.start(Stream::Other(Box::new(near))).await?;
        let mut read = Vec::new();
        let used = async {
            stream.write_all(payload).await?;
            stream.flush().await?;
            stream.read_to_end(&mut read).await?;
            stream.shutdown().await
        };
        used.await.map_err(|error| error.downcast::<TransportError>().unwrap())?;
        Ok(read)
    };
    let (read, (request, sent)) = tokio::join!(client, serve(far, answer, frames));
    let mut sent =
        WebSocket::from_partially_read(Cursor::new(Vec::new()), sent, Role::Server, None);
    (read, request, std::iter::from_fn(|| sent.read().ok()).collect())
}

async fn serve(mut far: DuplexStream, answer: &str, frames: &[u8]) -> (String, Vec<u8>) {
    let mut request = String::new();
    while !request.ends_with("\r\n\r\n") {
        request.push(far.read_u8().await.unwrap().into());
    }
    let key = request.lines().find_map(|line| line.strip_prefix("Sec-WebSocket-Key: ")).unwrap();
    let answer = answer.replace("KEY", &derive_accept_key(key.as_bytes()));
    let (mut reader, mut writer) = tokio::io::split(far);
    let mut sent = Vec::new();
    let write = async {
        // A client that refuses the answer does not read it to its end.
        let _ = writer.write_all(&[answer.as_bytes(), frames].concat()).await;
        writer.shutdown().await.unwrap();
    };
    tokio::join!(write, reader.read_to_end(&mut sent)).1.unwrap();
    (request, sent)
}

/// [MQTT-6.0.0-2] [MQTT5-6.0.0-2] [MQTT-6.0.0-3] [MQTT5-6.0.0-3]
#[tokio::test]
async fn frames_are_one_stream_however_they_are_cut() {
    let long = [7; 300];
    let frames = [
        &b"\x02\x02ab\x89\x02hi\x00\x00\x8A\x01x\x80\x01c\x82\x7E\x01\x2C"[..],
        &long,
        b"\x82\x00",
    ]
    .concat();
    let payload: Vec<u8> = (0..70_001_u32).map(|at| at as u8).collect();
    for pipe_bytes in [1, 2, 3, 5, 64, 1 << 20] {
        let (read, request, sent) = exchange(pipe_bytes, ACCEPTED, &frames, &payload).await;
        assert_eq!(read.unwrap(), [b"abc", &long[..]].concat());
        for line in [
            "GET /in?a=b HTTP/1.1",
            "Host: [::1]",
            "Sec-WebSocket-Protocol: mqtt",
            "authorization: Bearer t",
        ] {
            assert!(request.lines().any(|one| one == line), "{request}");
        }
        let [data @ .., Message::Pong(pong), Message::Close(_)] = &sent[..] else {
            panic!("{sent:?}")
        };
        assert_eq!(&pong[..], b"hi");
        assert!(data.iter().all(Message::is_binary));
        assert_eq!(
            data.iter().flat_map(|one| one.clone().into_data()).collect::<Vec<_>>(),
            payload
        );
    }
}

#[tokio::test]
async fn a_close_frame_ends_the_stream_and_is_answered() {
    let (read, _, sent) =
        exchange(1024, ACCEPTED, b"\x82\x01a\x88\x02\x03\xE8\x82\x01b", b"").await;
    assert_eq!(read.unwrap(), b"a");
    assert!(matches!(sent[..], [Message::Close(_)]), "{sent:?}");
}

/// [MQTT-6.0.0-1] [MQTT5-6.0.0-1]
#[tokio::test]
async fn a_bad_frame_fails_the_connection() {
    for (frames, cause) in [
        (&b"\x81\x01a"[..], "text frame"),
        (b"\x82\x81mask!", "masked"),
        (b"\xC2\x00", "reserved bit"),
        (b"\x83\x00", "unknown kind"),
        (b"\x89\x7E\x00\x7E", "control frame"),
        (b"\x80\x00", "out of order"),
        (b"\x02\x00\x82\x00", "out of order"),
    ] {
        let error = exchange(1024, ACCEPTED, frames, b"").await.0.unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[tokio::test]
async fn a_bad_answer_is_explained() {
    for (answer, cause, is_permanent) in [
        (ACCEPTED.replace("101", "403"), "status 403", true),
        (ACCEPTED.replace("101", "404"), "check the path", false),
        (ACCEPTED.replace("101", "503"), "status 503", false),
        (ACCEPTED.replace("KEY", "AAAA"), "Sec-WebSocket-Accept", true),
        (ACCEPTED.replace("mqtt", "chat"), "subprotocol", true),
        (ACCEPTED.replace("Protocol: mqtt", "Extensions: x"), "extension", true),
        (ACCEPTED.replace(": WebSocket", ": h2c"), "other than WebSocket", true),
        (ACCEPTED.replace("OK", &"K".repeat(100_000)), "longer than 32 KiB", false),
        ("\x20\x02\x00\x01".to_owned(), "not HTTP", false),
        (String::new(), "broke off", false),
    ] {
        let error = exchange(1024, &answer, b"", b"").await.0.unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
        assert_eq!(error.is_permanent(), is_permanent, "{error}");
    }
}

#[test]
fn a_path_or_header_cannot_add_lines_to_the_request() {
    for (path, header) in [
        ("/a\r\nB: c", ("A", "b")),
        ("/", ("A", "b\r\nC: d")),
        ("/", ("A:", "b")),
        ("mqtt", ("A", "b")),
    ] {
        assert!(
            prepare(path, header).is_err_and(|error| error.is_permanent()),
            "{path} {header:?}"
        );
    }
}

//! Who gets to see the dashboard, and how the command finds it.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use hyper::{Method, Uri};

use crate::support::chat::Chat;
use crate::support::{Call, Home, Proxy};

fn proxy_with_a_session() -> Proxy {
    let home = Home::default();
    Chat::new("ses_private").save(&home);
    Proxy::start(&home)
}

#[test]
fn only_the_printed_address_opens_the_dashboard() {
    let proxy = proxy_with_a_session();
    let path = proxy.dashboard_path();

    assert!(proxy.get(&path).send().text().contains("ses_private"));
    for refused in [
        proxy.get("/dashboard"),
        proxy.get("/dashboard?key=&session=ses_private"),
        proxy.get(&path[..path.len() - 1]),
        proxy.get(&path).header("host", "elsewhere.example"),
        proxy.get(&path).header("origin", "http://127.0.0.1:1"),
        proxy.get(&path).header("origin", "null"),
    ] {
        let answer = refused.send();
        assert_eq!(answer.status, 403);
        assert!(!answer.text().contains("ses_private"));
    }
    assert_eq!(proxy.post(&path, "").send().status, 405);
}

#[test]
fn the_secret_is_in_a_private_file_and_in_no_log_cookie_or_referrer() {
    let proxy = proxy_with_a_session();
    let (url, answer) = (proxy.dashboard_url(), proxy.dashboard(""));
    let secret = url.split_once("key=").unwrap().1;

    let mut holders = proxy.home.files();
    holders.retain(|file| fs::read_to_string(file).is_ok_and(|text| text.contains(secret)));
    assert_eq!(Vec::from_iter(holders.iter().map(|it| it.metadata().unwrap().permissions().mode() & 0o777)), [0o600]);
    assert!(!proxy.log().contains(secret) && !answer.headers.contains_key("set-cookie"));
    assert_eq!(answer.headers["referrer-policy"], "no-referrer");
    let policy = answer.headers["content-security-policy"].to_str().unwrap();
    assert!(policy.starts_with("default-src 'none';") && policy.ends_with("frame-ancestors 'none'"), "{policy}");
    assert!(!policy.contains("unsafe"), "{policy}");
}

#[test]
fn a_killed_proxy_leaves_no_address_and_its_secret_opens_nothing() {
    let killed = proxy_with_a_session();
    let (home, old) = (killed.home.clone(), killed.dashboard_path());
    drop(killed);

    assert!(home.failure(&["dashboard", "--print-url"]).contains("no proxy is running"));
    let proxy = Proxy::start(&home);
    assert_eq!((proxy.get(&old).send().status, proxy.dashboard("").status), (403, 200));
}

#[test]
#[cfg(target_os = "linux")]
fn without_a_proxy_the_command_serves_the_dashboard_alone_and_keeps_the_secret_out_of_arguments() {
    let home = Home::default();
    Chat::new("ses_private").save(&home);
    let opened = home.path().join("opened");
    assert!(Command::new("mkfifo").arg(&opened).status().unwrap().success());
    home.script("xdg-open", r#"printf %s "$*" > "$HOME/opened""#);
    // It forwards nothing, so a proxy that we could not use is no obstacle.
    let mut server = home
        .command_with_scripts(&["dashboard"])
        .env("HTTPS_PROXY", "socks5://127.0.0.1:1")
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let url = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let uri: Uri = url.parse().unwrap();
    let get = |path: &str| Call::new(uri.authority().unwrap().as_str().parse().unwrap(), Method::GET, path, "".into());

    let argument = fs::read_to_string(opened).unwrap();
    let [page, other] = [uri.path_and_query().unwrap().as_str(), "/mine/models"].map(|path| get(path).send());
    server.kill().unwrap();
    server.wait().unwrap();

    assert!(page.text().contains("ses_private"));
    assert_eq!(other.status, 404);
    assert!(fs::read_to_string(&argument).unwrap().contains(&url));
    assert_eq!(fs::metadata(&argument).unwrap().permissions().mode() & 0o777, 0o600);
}

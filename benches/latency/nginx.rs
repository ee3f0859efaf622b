//! nginx as a reverse proxy that streams responses and keeps no log.

use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::{Child, Command};
use std::time::Duration;

use tempfile::TempDir;

pub struct Nginx {
    pub address: SocketAddr,
    process: Child,
    _folder: TempDir,
}

#[derive(Clone, Copy)]
pub enum Tuning {
    /// nginx's own defaults: a large body goes through a temporary file, and each request gets a new connection.
    Stock,
    /// Bodies stay in memory, and connections are kept.
    Tuned,
}

impl Nginx {
    pub fn start(upstream: SocketAddr, tuning: Tuning) -> Self {
        let (bodies, connections) = match tuning {
            Tuning::Stock => ("", ""),
            Tuning::Tuned => ("client_body_buffer_size 8m;", "keepalive 64;"),
        };
        let folder = TempDir::new().unwrap();
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let temporary =
            ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|kind| format!("{kind}_temp_path .;")).concat();
        let config = format!(
            "daemon off; master_process off; pid nginx.pid; events {{}}
             http {{
               access_log off; {temporary} client_max_body_size 0; {bodies} keepalive_requests 100000;
               upstream provider {{ server {upstream}; {connections} }}
               server {{
                 listen {address};
                 location / {{
                   proxy_pass http://provider; proxy_http_version 1.1; proxy_set_header Connection \"\";
                   proxy_buffering off;
                 }}
               }}
             }}"
        );
        std::fs::write(folder.path().join("nginx.conf"), config).unwrap();
        let process = Command::new("nginx")
            .env("PATH", "/usr/sbin:/usr/bin:/usr/local/sbin")
            .args(["-e", "stderr", "-c", "nginx.conf", "-p"])
            .arg(folder.path())
            .spawn()
            .expect("nginx is not installed; on Debian it is in nginx-light");
        let is_up = (0..500).any(|_| {
            std::thread::sleep(Duration::from_millis(10));
            TcpStream::connect(address).is_ok()
        });
        assert!(is_up, "nginx did not start");
        Self { address, process, _folder: folder }
    }
}

impl Drop for Nginx {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

//! The certificates that we trust: the platform's, and beside them a company's own.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use rustls::pki_types::CertificateDer;
use rustls::{ClientConfig, RootCertStore};
use rustls_native_certs::load_certs_from_paths;
use rustls_platform_verifier::Verifier;
use tokio::sync::OnceCell;

/// Reads no file until the first TLS connection, which keeps the start quick.
pub struct Trust {
    /// Each with the variable that names it.
    extra_files: Vec<(&'static str, PathBuf)>,
    replaces_usual_roots: bool,
    configs: OnceCell<Configs>,
}

pub struct Configs {
    pub provider: Arc<ClientConfig>,
    /// Offers no HTTP/2, because a tunnel is asked for in HTTP/1.1.
    pub proxy: Arc<ClientConfig>,
}

impl Trust {
    pub fn new(variable: impl Fn(&str) -> Option<String>) -> Self {
        let named = |name| Some((name, variable(name)?.into()));
        Self {
            extra_files: ["NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"].into_iter().filter_map(named).collect(),
            replaces_usual_roots: variable("SSL_CERT_FILE").or_else(|| variable("SSL_CERT_DIR")).is_some(),
            configs: OnceCell::new(),
        }
    }

    pub async fn configs(&self) -> anyhow::Result<&Configs> {
        let (files, add_usual) = (self.extra_files.clone(), self.replaces_usual_roots);
        let load = || async { tokio::task::spawn_blocking(move || configs(extra_roots(&files, add_usual))).await? };
        self.configs.get_or_try_init(load).await.context("cannot set up TLS")
    }
}

/// On Linux the verifier reads `SSL_CERT_FILE` in place of the usual roots, so `add_usual` puts those back.
fn extra_roots(files: &[(&str, PathBuf)], add_usual: bool) -> Vec<CertificateDer<'static>> {
    let mut roots = Vec::new();
    for (variable, file) in files {
        let found = read(Some(file), None);
        if found.is_empty() {
            tracing::warn!("{variable} names {}, which has no PEM certificate that we can read", file.display());
        }
        roots.extend(found);
    }
    if add_usual {
        roots.extend(openssl_probe::candidate_cert_dirs().flat_map(|folder| read(None, Some(folder))));
    }
    roots
}

/// Only those that the verifier can parse, since it fails on any other.
fn read(file: Option<&Path>, folder: Option<&Path>) -> Vec<CertificateDer<'static>> {
    let mut certificates = load_certs_from_paths(file, folder).certs;
    certificates.retain(|certificate| RootCertStore::empty().add(certificate.clone()).is_ok());
    certificates
}

fn configs(extra_roots: Vec<CertificateDer<'static>>) -> anyhow::Result<Configs> {
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, and is far lighter to build than aws-lc")]
    let crypto = Arc::new(rustls::crypto::ring::default_provider());
    let verifier = Verifier::new_with_extra_roots(extra_roots, crypto.clone())?;
    let proxy = ClientConfig::builder_with_provider(crypto)
        .with_safe_default_protocol_versions()?
        // This is rustls's name for any verifier but its own.
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth();
    let mut provider = proxy.clone();
    provider.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(Configs { provider: Arc::new(provider), proxy: Arc::new(proxy) })
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn ssl_cert_file_adds_to_the_usual_roots() {
        let company = rcgen::generate_simple_self_signed(["company.test".to_owned()]).unwrap().cert;
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, company.pem()).unwrap();
        let trust = Trust::new(|name| (name == "SSL_CERT_FILE").then(|| file.path().display().to_string()));

        let roots = extra_roots(&trust.extra_files, trust.replaces_usual_roots);

        assert!(roots.contains(company.der()));
        assert!(read(None, Some(Path::new("/etc/ssl/certs"))).iter().all(|usual| roots.contains(usual)));
    }
}

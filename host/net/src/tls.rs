//! Which servers are trusted.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use anyhow::{Context, ensure};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};

/// Loaded once, as it takes hundreds of files. A machine without any can still use `ca_file` and plain HTTP.
static SYSTEM_ROOTS: LazyLock<RootCertStore> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    roots
});

/// Trusts the system's certificate authorities, and those in the PEM file `ca_file`.
pub fn client_config(ca_file: Option<&Path>) -> anyhow::Result<Arc<ClientConfig>> {
    let mut roots = SYSTEM_ROOTS.clone();
    if let Some(path) = ca_file {
        add_authorities(&mut roots, path).with_context(|| format!("cannot use the CA file {}", path.display()))?;
    }
    let config = ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth();
    Ok(Arc::new(config))
}

/// The cryptography behind every TLS connection.
#[expect(deprecated, reason = "ring has no post-quantum key exchange, but it is small and quick to build")]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

fn add_authorities(roots: &mut RootCertStore, path: &Path) -> anyhow::Result<()> {
    let before = roots.len();
    for certificate in CertificateDer::pem_file_iter(path)? {
        roots.add(certificate?)?;
    }
    ensure!(
        roots.len() > before,
        "it holds no `BEGIN CERTIFICATE` block; convert a binary certificate with `openssl x509 -inform der`"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ca_file_must_exist_and_hold_a_certificate() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("ca.pem");
        let error = || format!("{:#}", client_config(Some(&path)).unwrap_err());
        assert!(error().contains("ca.pem"));

        std::fs::write(&path, "not a certificate").unwrap();
        assert!(error().contains("BEGIN CERTIFICATE"));

        std::fs::write(&path, rcgen::generate_simple_self_signed([]).unwrap().cert.pem()).unwrap();
        assert!(client_config(Some(&path)).is_ok());
    }
}

//! libpq's `sslmode` and `sslrootcert`, on rustls.

use std::{fs::File, path::Path};

use eve_instr_tls::{TrustedServers, client_config, read_roots};
use rustls::{ClientConfig, pki_types::CertificateDer};
use tokio_postgres::config::SslMode;

/// Decides whether to encrypt and how to verify the server. As in libpq, given `roots` are checked even in
/// modes that need no verification. `extra_roots` names files of roots to add to the system's.
pub(super) fn configure(
    mode: Option<&str>,
    roots: Option<&Path>,
    extra_roots: impl Iterator<Item = String>,
) -> Result<(SslMode, ClientConfig), String> {
    let system = roots == Some(Path::new("system"));
    let mode = mode.unwrap_or(if system { "verify-full" } else { "prefer" });
    let encryption = match mode {
        "disable" => SslMode::Disable,
        "allow" | "prefer" => SslMode::Prefer,
        "require" | "verify-ca" | "verify-full" => SslMode::Require,
        _ => {
            return Err(
                "sslmode is one of disable, allow, prefer, require, verify-ca and verify-full"
                    .into(),
            );
        }
    };
    let servers = match (mode, roots.filter(|_| !system)) {
        ("verify-full", None) => {
            TrustedServers::SystemAnd(extra_roots.flat_map(read_roots).collect())
        }
        // Anyone can get a certificate from a public authority, so the host name must be checked too.
        _ if system => return Err("sslrootcert=system needs sslmode=verify-full".into()),
        ("verify-ca", None) => return Err("sslmode=verify-ca needs sslrootcert=FILE".into()),
        ("disable", _) | (_, None) => TrustedServers::Any,
        (_, Some(file)) => {
            TrustedServers::Only { roots: named_roots(file)?, check_name: mode == "verify-full" }
        }
    };
    let mut config = client_config(servers).map_err(|error| {
        format!("no root certificates can be used ({error}); set sslrootcert=FILE")
    })?;
    config.alpn_protocols = vec![b"postgresql".into()];
    Ok((encryption, config))
}

/// Reads the root certificates from the `sslrootcert` file. Fails if the file has none.
fn named_roots(file: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    let failed = |reason| format!("sslrootcert `{}` {reason}", file.display());
    File::open(file).map_err(|why| failed(format!("is unreadable: {why}")))?;
    let roots = Some(read_roots(file)).filter(|roots| !roots.is_empty());
    roots.ok_or_else(|| failed("holds no certificate in PEM form".into()))
}

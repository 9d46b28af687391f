//! Reading a connection URL. No message quotes it, since any part could be a piece of a password.

use std::{num::NonZeroUsize, path::PathBuf};

use percent_encoding::percent_decode_str;
use tokio_postgres::{
    Config,
    config::{Host, SslMode},
};

use super::tls;

const DEFAULT_POOL_SIZE: NonZeroUsize = NonZeroUsize::new(10).expect("10 is not zero");
const LARGEST_POOL_SIZE: usize = 10_000;

#[derive(Debug, thiserror::Error)]
#[error("the PostgreSQL URL cannot be used: {0}")]
pub(super) struct UrlError(String);

impl From<&str> for UrlError {
    fn from(reason: &str) -> Self {
        Self(reason.to_owned())
    }
}

pub(super) struct Settings {
    pub(super) config: Config,
    pub(super) tls: rustls::ClientConfig,
    pub(super) pool_size: NonZeroUsize,
    /// Names the server in messages.
    pub(super) place: String,
}

impl Settings {
    pub(super) fn parse(url: &str, env: impl Fn(&str) -> Option<String>) -> Result<Self, UrlError> {
        let env = |name| env(name).filter(|value| !value.is_empty());
        check_shape(url)?;

        // The driver reads the parameters that are not named here.
        let (mut mode, mut roots, mut pool_size) = (env("PGSSLMODE"), env("PGSSLROOTCERT"), None);
        let (address, query) = url.split_once('?').unwrap_or((url, ""));
        let mut others = Vec::new();
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let decoded = |value| Some(percent_decode_str(value).decode_utf8_lossy().into_owned());
            match pair.split_once('=') {
                Some(("sslmode", value)) => mode = decoded(value),
                Some(("sslrootcert", value)) => roots = decoded(value),
                Some(("pool_size" | "connection_limit", value)) => pool_size = decoded(value),
                // Supabase and Neon put these in their URLs, for their own tools and for Prisma.
                Some(("pgbouncer" | "pool_timeout" | "supa" | "workaround", _)) => {}
                _ => others.push(pair),
            }
        }
        let mut config: Config = format!("{address}?{}", others.join("&"))
            .parse()
            .map_err(|error| unreadable(&error, query.contains("password=")))?;

        if let (None, Some(password)) = (config.get_password(), env("PGPASSWORD")) {
            config.password(password);
        }
        if config.get_application_name().is_none() {
            config.application_name("eve-instr");
        }
        let default_roots =
            env("HOME").map(|home| PathBuf::from(home).join(".postgresql/root.crt"));
        let roots = roots.map(PathBuf::from).or(default_roots.filter(|file| file.exists()));
        let (mode, tls) = tls::configure(mode.as_deref(), roots.as_deref()).map_err(UrlError)?;
        let over_tcp = !config.get_hostaddrs().is_empty()
            || config.get_hosts().iter().any(|host| matches!(host, Host::Tcp(_)));
        config.ssl_mode(if over_tcp { mode } else { SslMode::Disable });

        let pool_size = pool_size.map_or(Some(DEFAULT_POOL_SIZE), |size| size.parse().ok());
        let pool_size = pool_size
            .filter(|size| size.get() <= LARGEST_POOL_SIZE)
            .ok_or_else(|| UrlError(format!("pool_size must be 1 to {LARGEST_POOL_SIZE}")))?;
        Ok(Self { place: place_of(&config)?, config, tls, pool_size })
    }
}

/// Refuses a URL in which the driver would take a piece of the password for a host or a user.
fn check_shape(url: &str) -> Result<(), UrlError> {
    let rest = ["postgres://", "postgresql://"].iter().find_map(|scheme| url.strip_prefix(scheme));
    let rest = rest.ok_or("it must look like postgres://user:password@host/database")?;
    match rest.rsplit_once('@') {
        Some((login, _)) if login.contains(['@', '/', '?']) => {
            Err("in a user, password or parameter, write @ as %40, / as %2F and ? as %3F".into())
        }
        _ => Ok(()),
    }
}

fn unreadable(error: &tokio_postgres::Error, may_quote_password: bool) -> UrlError {
    match std::error::Error::source(error) {
        Some(cause) if !may_quote_password => UrlError(cause.to_string()),
        _ => "a parameter is unknown or malformed; in a password, write & as %26".into(),
    }
}

fn place_of(config: &Config) -> Result<String, UrlError> {
    let host = config.get_hosts().first().map(|host| match host {
        Host::Tcp(name) => name.clone(),
        #[cfg(unix)]
        Host::Unix(folder) => folder.display().to_string(),
    });
    let host = host.ok_or("it names no host")?;
    let port = config.get_ports().first().unwrap_or(&5432);
    Ok(format!("{host}:{port}/{}", config.get_dbname().unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bad_url_is_explained_without_its_password() {
        let cases = [
            ("host=db password=s3cret", "must look like"),
            ("postgres://me:x@s3cret@db/app", "%40"),
            ("postgres://me:s3cret/x@db/app", "%2F"),
            ("postgres://db/app?password=x@s3cret", "%40"),
            ("postgres://db/app?password=x&s3cret=y", "%26"),
            ("postgres://me:s3cret/app", "port"),
            ("postgres://me:s3cret@/app", "no host"),
            ("postgres://me:s3cret@db/app?sslcert=x", "unknown option `sslcert`"),
            ("postgres://me:s3cret@db/app?sslmode=yes", "verify-full"),
            ("postgres://me:s3cret@db/app?sslmode=verify-ca", "needs sslrootcert"),
            ("postgres://me:s3cret@db/app?sslmode=require&sslrootcert=system", "verify-full"),
            ("postgres://me:s3cret@db/app?sslrootcert=no%20file", "`no file`"),
            ("postgres://me:s3cret@db/app?pool_size=0", "pool_size"),
            ("postgres://me:s3cret@db/app?pool_size=99999999999999999", "pool_size"),
        ];
        for (url, expected) in cases {
            let error = Settings::parse(url, |_| None).err().expect(url);
            assert!(error.to_string().contains(expected), "{url}: {error}");
            assert!(!format!("{error:?}").contains("s3cret"), "{url}: {error}");
        }
    }

    #[test]
    fn the_environment_fills_in_what_the_url_leaves_out() {
        let env = |name: &str| match name {
            "PGPASSWORD" => Some("from env".to_owned()),
            "PGSSLMODE" => Some("require".to_owned()),
            _ => None,
        };
        let cases = [
            ("postgres://me@db/app", "from env", SslMode::Require),
            ("postgresql://me:a%40b@db/app?sslmode=disable", "a@b", SslMode::Disable),
            (
                "postgres://me.ref:x@db:6543/app?pgbouncer=true&connection_limit=1&supa=base-pooler.x",
                "x",
                SslMode::Require,
            ),
            (
                "postgres://me:x@db/app?sslmode=require&channel_binding=require&options=endpoint%3Dep-1",
                "x",
                SslMode::Require,
            ),
            #[cfg(unix)]
            ("postgres:///app?host=/run/postgresql", "from env", SslMode::Disable),
        ];
        for (url, password, mode) in cases {
            let config = Settings::parse(url, env).unwrap().config;
            assert_eq!(config.get_password(), Some(password.as_bytes()), "{url}");
            assert_eq!(config.get_ssl_mode(), mode, "{url}");
        }
    }
}

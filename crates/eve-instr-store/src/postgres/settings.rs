//! Parses a connection URL. No error quotes the URL, since any part could be a piece of a password.

use std::{num::NonZeroUsize, path::PathBuf};

use eve_instr_tls::ROOT_VARIABLES;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use tokio_postgres::{
    Config,
    config::{Host, SslMode},
};

use super::tls;

const DEFAULT_POOL_SIZE: NonZeroUsize = NonZeroUsize::new(10).expect("10 is not zero");
const LARGEST_POOL_SIZE: usize = 10_000;
/// Parameters that tune another client, such as Prisma or node-postgres, or that a host adds.
const IGNORED: &str = "pgbouncer pool_timeout socket_timeout statement_cache_size
    max_connection_lifetime max_idle_connection_lifetime uselibpqcompat client_encoding
    fallback_application_name query_timeout statement_timeout lock_timeout
    idle_in_transaction_session_timeout supa workaround";

pub(super) struct Settings {
    pub(super) config: Config,
    pub(super) tls: rustls::ClientConfig,
    pub(super) pool_size: NonZeroUsize,
    /// Names the server in messages.
    pub(super) place: String,
}

impl Settings {
    pub(super) fn parse(url: &str, env: impl Fn(&str) -> Option<String>) -> Result<Self, String> {
        let env = |name: &str| env(name).filter(|value| !value.is_empty());
        check_shape(url)?;
        let (address, query) = url.split_once('?').unwrap_or((url, ""));
        let query = UrlQuery::parse(query)?;
        let mut config: Config = query
            .url_for_driver(address, env("PGPORT"))
            .parse()
            .map_err(|error| unreadable(&error, url.contains("password=")))?;
        fill_from_environment(&mut config, env);
        if config.get_application_name().is_none() {
            config.application_name("eve-instr");
        }
        // `public` is on the default search path, and a pooler may reject a `search_path` option.
        if let Some(schema) = query.schema.as_deref().filter(|schema| *schema != "public") {
            let given = config.get_options().unwrap_or_default();
            let options = format!("{given} -csearch_path={}", quoted_for_options(schema));
            config.options(options.trim_start());
        }

        let mode = query.tls_mode().map(Into::into).or_else(|| env("PGSSLMODE"));
        let default_roots =
            env("HOME").map(|home| PathBuf::from(home).join(".postgresql/root.crt"));
        let roots = query.roots.or_else(|| env("PGSSLROOTCERT")).map(PathBuf::from);
        let roots = roots.or(default_roots.filter(|file| file.exists()));
        let extra_roots = ROOT_VARIABLES.into_iter().filter_map(env);
        let (mode, tls) = tls::configure(mode.as_deref(), roots.as_deref(), extra_roots)?;
        let over_tcp = !config.get_hostaddrs().is_empty()
            || config.get_hosts().iter().any(|host| matches!(host, Host::Tcp(_)));
        config.ssl_mode(if over_tcp { mode } else { SslMode::Disable });

        let pool_size = query.pool_size.map_or(Some(DEFAULT_POOL_SIZE), |size| size.parse().ok());
        let pool_size = pool_size
            .filter(|size| size.get() <= LARGEST_POOL_SIZE)
            .ok_or_else(|| format!("pool_size must be 1 to {LARGEST_POOL_SIZE}"))?;
        Ok(Self { place: place_of(&config)?, config, tls, pool_size })
    }
}

/// A URL's parameters, as libpq, node-postgres and Prisma write them.
#[derive(Default)]
struct UrlQuery<'a> {
    sslmode: Option<String>,
    /// node-postgres's `ssl`.
    ssl: Option<String>,
    /// Whether Prisma's `sslaccept=strict` asks for the server to be verified.
    is_strict: bool,
    roots: Option<String>,
    schema: Option<String>,
    pool_size: Option<String>,
    /// The remaining `name=value` pairs, which the driver reads.
    for_driver: Vec<&'a str>,
}

impl<'a> UrlQuery<'a> {
    fn parse(text: &'a str) -> Result<Self, String> {
        let mut query = Self::default();
        for pair in text.split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) = pair.split_once('=').unwrap_or_default();
            let value = percent_decode_str(value).decode_utf8_lossy().into_owned();
            match name {
                "sslmode" => query.sslmode = Some(value),
                "ssl" => query.ssl = Some(value),
                "sslaccept" => query.is_strict = value != "accept_invalid_certs",
                // Without `sslkey`, `sslcert` is Prisma's name for the server's root certificate.
                "sslrootcert" | "sslcert" => query.roots = Some(value),
                "sslkey" | "sslidentity" | "sslpassword" => {
                    return Err("client certificates are not supported; use a password".into());
                }
                "schema" => query.schema = Some(value).filter(|schema| !schema.is_empty()),
                "pool_size" | "connection_limit" => query.pool_size = Some(value),
                _ if IGNORED.split_whitespace().any(|ignored| ignored == name) => {}
                _ => query.for_driver.push(pair),
            }
        }
        Ok(query)
    }

    /// The libpq `sslmode` that verifies the server as strictly as the client that the URL was written for.
    fn tls_mode(&self) -> Option<&str> {
        match self.sslmode.as_deref().or(self.ssl.as_deref()) {
            Some("disable") => Some("disable"),
            Some("true" | "1") if self.sslmode.is_none() => Some("verify-full"),
            Some("false" | "0") if self.sslmode.is_none() => Some("disable"),
            _ if self.is_strict => Some("verify-full"),
            Some("no-verify") => Some("require"),
            mode => mode,
        }
    }

    /// Rebuilds the URL with `default_port` written in, since the driver assumes 5432 for a bare host.
    fn url_for_driver(&self, address: &str, default_port: Option<String>) -> String {
        let pairs = self.for_driver.join("&");
        let has_port = self.for_driver.iter().any(|pair| pair.starts_with("port="));
        let Some(port) = default_port.filter(|_| !has_port) else {
            return format!("{address}?{pairs}");
        };
        let port = utf8_percent_encode(&port, NON_ALPHANUMERIC);
        let login_end = address.rfind('@').or(address.find("//").map(|at| at + 1));
        let (login, rest) = address.split_at(login_end.map_or(0, |at| at + 1));
        let (hosts, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        if hosts.is_empty() {
            return format!("{address}?port={port}&{pairs}");
        }
        let with_port = |host: &str| match host.contains(':') && !host.ends_with(']') {
            true => host.to_owned(),
            false => format!("{host}:{port}"),
        };
        let hosts: Vec<_> = hosts.split(',').map(with_port).collect();
        format!("{login}{}{path}?{pairs}", hosts.join(","))
    }
}

/// Fills in the settings that the URL omits from libpq's environment variables.
fn fill_from_environment(config: &mut Config, env: impl Fn(&str) -> Option<String>) {
    if let Some(user) = env("PGUSER").filter(|_| config.get_user().is_none_or(str::is_empty)) {
        config.user(user);
    }
    if let Some(password) = env("PGPASSWORD").filter(|_| config.get_password().is_none()) {
        config.password(password);
    }
    if let Some(database) = env("PGDATABASE").filter(|_| config.get_dbname().is_none()) {
        config.dbname(database);
    }
    if let Some(hosts) = env("PGHOST").filter(|_| config.get_hosts().is_empty()) {
        hosts.split(',').for_each(|host| _ = config.host(host));
    }
}

/// An SQL identifier, escaped so that the server reads it as one word of `options`.
fn quoted_for_options(name: &str) -> String {
    let mut quoted = String::from('"');
    for character in name.chars() {
        match character {
            '"' => quoted.push('"'),
            '\\' | ' ' | '\t'..='\r' => quoted.push('\\'),
            _ => {}
        }
        quoted.push(character);
    }
    quoted + "\""
}

pub(super) fn after_scheme(url: &str) -> Option<&str> {
    url.strip_prefix("postgres://").or(url.strip_prefix("postgresql://"))
}

/// Refuses a URL in which the driver would take a piece of the password for a host or a user.
fn check_shape(url: &str) -> Result<(), String> {
    let rest =
        after_scheme(url).ok_or("it must look like postgres://user:password@host/database")?;
    match rest.rsplit_once('@') {
        Some((login, _)) if login.contains(['@', '/', '?']) => {
            Err("in a user, password or parameter, write @ as %40, / as %2F and ? as %3F".into())
        }
        _ => Ok(()),
    }
}

fn unreadable(error: &tokio_postgres::Error, may_quote_password: bool) -> String {
    match std::error::Error::source(error) {
        Some(cause) if !may_quote_password => cause.to_string(),
        _ => "a parameter is unknown or malformed; in a password, write & as %26".into(),
    }
}

fn place_of(config: &Config) -> Result<String, String> {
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
            ("postgres://me:s3cret@db/app?colour=x", "unknown option `colour`"),
            ("postgres://me:s3cret@db/app?sslcert=x&sslkey=y", "client certificates"),
            ("postgres://me:s3cret@db/app?sslcert=no%20file", "`no file`"),
            ("postgres://me:s3cret@db/app?sslmode=yes", "verify-full"),
            ("postgres://me:s3cret@db/app?sslmode=verify-ca", "needs sslrootcert"),
            ("postgres://me:s3cret@db/app?sslmode=require&sslrootcert=system", "verify-full"),
            ("postgres://me:s3cret@db/app?sslrootcert=no%20file", "`no file`"),
            ("postgres://me:s3cret@db/app?pool_size=0", "pool_size"),
            ("postgres://me:s3cret@db/app?pool_size=99999999999999999", "pool_size"),
        ];
        for (url, expected) in cases {
            let error = Settings::parse(url, |_| None).err().expect(url);
            assert!(error.contains(expected), "{url}: {error}");
            assert!(!error.contains("s3cret"), "{url}: {error}");
        }
    }

    #[test]
    fn tls_is_as_strict_as_node_postgres_and_prisma_make_it() {
        let cases = [
            ("ssl=true", "verify-full"),
            ("ssl=1&uselibpqcompat=true", "verify-full"),
            ("ssl=0", "disable"),
            ("ssl=no-verify", "require"),
            ("sslmode=no-verify", "require"),
            ("ssl=true&sslmode=require", "require"),
            ("sslmode=require&sslaccept=strict&socket_timeout=5", "verify-full"),
            ("sslmode=require&sslaccept=accept_invalid_certs", "require"),
            ("sslmode=disable&sslaccept=strict", "disable"),
        ];
        for (query, mode) in cases {
            assert_eq!(UrlQuery::parse(query).unwrap().tls_mode(), Some(mode), "{query}");
            assert!(Settings::parse(&format!("postgres://db/app?{query}"), |_| None).is_ok());
        }
    }

    #[test]
    fn a_schema_becomes_the_search_path_and_stays_one_name() {
        let cases = [
            ("schema=public", None),
            ("schema=Shop&options=-cjit%3Doff", Some(r#"-cjit=off -csearch_path="Shop""#)),
            ("schema=a%22%20-cb%5C", Some(r#"-csearch_path="a""\ -cb\\""#)),
        ];
        for (query, options) in cases {
            let settings = Settings::parse(&format!("postgres://db/app?{query}"), |_| None);
            assert_eq!(settings.unwrap().config.get_options(), options);
        }
    }

    #[test]
    fn the_environment_gives_the_user_and_the_server_only_where_the_url_does_not() {
        let env = |name: &str| {
            let set = [("PGUSER", "ann"), ("PGHOST", "h"), ("PGPORT", "7"), ("PGDATABASE", "d")];
            set.iter().find(|(known, _)| *known == name).map(|(_, value)| (*value).to_owned())
        };
        let cases = [
            ("postgres://", "ann", "h:7/d"),
            ("postgres:///app?port=9", "ann", "h:9/app"),
            ("postgres://:pw@db/app", "ann", "db:7/app"),
            ("postgres://me:pw@[::1]", "me", "::1:7/d"),
            ("postgres://db:5432/app?user=me", "me", "db:5432/app"),
        ];
        for (url, user, place) in cases {
            let settings = Settings::parse(url, env).unwrap();
            assert_eq!(
                (settings.config.get_user(), &*settings.place),
                (Some(user), place),
                "{url}"
            );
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

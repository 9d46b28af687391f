//! PostgreSQL errors, with advice on each.

use std::{error::Error, io};

use eve_instr_model::describe_error;
use tokio_postgres::error::{DbError, Severity};

use super::schema::FORMAT;

/// A PostgreSQL failure. Each message completes a sentence that starts "the PostgreSQL store at PLACE".
#[derive(Debug, thiserror::Error)]
pub(super) enum PostgresError {
    #[error("is out of reach ({0}); check that the server is running and the URL is right")]
    Away(String),
    #[error("refused: {0}; {1}")]
    Refused(String, &'static str),
    #[error(
        "could not be used ({0}); check the URL, above all its password, sslmode and sslrootcert"
    )]
    Mismatch(String),
    #[error("holds rows that eve-instr did not write; restore it from a backup")]
    Damaged,
    #[error("has format {0}, and this version reads format {FORMAT}; upgrade eve-instr to open it")]
    Newer(i32),
}

impl From<tokio_postgres::Error> for PostgresError {
    fn from(error: tokio_postgres::Error) -> Self {
        if let Some(error) = error.as_db_error() {
            return Self::reported(error);
        }
        let text = describe_error(&error);
        // rustls reports a certificate that it rejects as invalid data.
        let broken = error
            .source()
            .and_then(|cause| cause.downcast_ref::<io::Error>())
            .is_some_and(|cause| cause.kind() != io::ErrorKind::InvalidData);
        if broken || error.is_closed() { Self::Away(text) } else { Self::Mismatch(text) }
    }
}

impl PostgresError {
    /// Classifies a server error. Keeps its message but not its `DETAIL`, which can quote a row.
    fn reported(error: &DbError) -> Self {
        let (code, message) = (error.code().code(), error.message().to_owned());
        // Transient: connection faults, rollbacks, shutdowns, timeouts, too many clients, and lock waits.
        let passing =
            ["08", "40", "57", "53300", "55P03"].iter().any(|kind| code.starts_with(kind));
        if passing || error.parsed_severity() == Some(Severity::Panic) {
            return Self::Away(message);
        }
        let advice = match code {
            "28000" | "28P01" => "check the user, the password and the server's pg_hba.conf",
            "3D000" => "create that database, or name another in the URL",
            "3F000" => "create the schema that the search path names",
            "42501" => {
                "grant the user the right to create and use the eve_instr_* tables, sequence and functions"
            }
            "25006" => "connect to a server that takes writes",
            "53100" => "free some space on the server's disk",
            _ => "the server's log may say more",
        };
        Self::Refused(message, advice)
    }
}

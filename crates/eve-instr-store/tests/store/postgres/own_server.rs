//! Restarts, refusals and TLS.

use std::{sync::Arc, time::Duration};

use eve_instr_store::{Append, HistoryStore, PostgresStore, StoreError};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use super::{
    cluster::{Cluster, PASSWORD},
    run_sql,
};
use crate::support::{assert_refused, commit, key, push, texts};

/// Connects, and checks that nothing that could be printed holds the password.
async fn connect(url: &str) -> Result<PostgresStore, StoreError> {
    let outcome = PostgresStore::connect(url).await;
    assert!(!format!("{outcome:?}").contains(PASSWORD), "{outcome:?}");
    outcome
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs EVE_INSTR_TEST_POSTGRES_BIN"]
async fn a_turn_survives_a_restart_and_a_crash() {
    let cluster = Cluster::new();
    // By itself, this server would acknowledge commits that a crash then loses.
    let careless = "-c synchronous_commit=off -c wal_writer_delay=10s";
    cluster.start(careless);
    let url = cluster.url("127.0.0.1", "");
    let store = Arc::new(connect(&url).await.unwrap());
    for mode in ["fast", "immediate"] {
        let lock = store.lock(&key(mode), Duration::ZERO).await.unwrap();
        let asked = push(&*store, &key(mode), "ask").await.unwrap();
        cluster.stop(mode);
        let writer = store.clone();
        let reply = tokio::spawn(async move {
            let reply = Append::new(&key(mode), asked, commit("reply"));
            loop {
                match writer.append(reply.clone().into()).await {
                    Err(StoreError::Unavailable(_)) => {}
                    outcome => break outcome,
                }
            }
        });
        cluster.start(careless);
        reply.await.unwrap().unwrap();
        assert_eq!(texts(&*store, &key(mode)).await, ["ask", "reply"]);
        assert_eq!(run_sql(&url, "SELECT count(*) FROM eve_instr_leases").unwrap(), "1");
        lock.release().await;
        assert_eq!(run_sql(&url, "SELECT count(*) FROM eve_instr_leases").unwrap(), "0");
    }
}

#[tokio::test]
#[ignore = "needs EVE_INSTR_TEST_POSTGRES_BIN"]
async fn refusals_say_what_to_do_and_hide_the_password() {
    let cluster = Cluster::new();
    let url = cluster.url("127.0.0.1", "");
    let stopped = connect(&url).await;
    assert!(matches!(stopped, Err(StoreError::Unavailable(_))), "{stopped:?}");

    cluster.start("");
    assert_refused(
        connect(&url.replace(PASSWORD, "s3cret2")).await,
        "check the user, the password",
    );
    assert_refused(connect(&url.replace("/postgres?", "/other?")).await, "create that database");
    assert_refused(connect(&format!("{url}sslmode=require")).await, "does not support TLS");
    connect(&url).await.unwrap();
    let replica = connect(&format!("{url}options=-cdefault_transaction_read_only%3Don")).await;
    assert_refused(push(&replica.unwrap(), &key("s"), "text").await, "a server that takes writes");
}

fn authority(name: &str) -> CertifiedIssuer<'static, KeyPair> {
    let mut params = CertificateParams::new(["localhost".to_owned()]).unwrap();
    params.distinguished_name.push(DnType::CommonName, name);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
}

#[tokio::test]
#[ignore = "needs EVE_INSTR_TEST_POSTGRES_BIN"]
async fn sslmode_and_sslrootcert_mean_what_they_do_in_libpq() {
    let cluster = Cluster::new();
    cluster.write("data/pg_hba.conf", "hostssl all all 127.0.0.1/32 scram-sha-256");
    let (root, leaf_key) = (authority("ours"), KeyPair::generate().unwrap());
    let leaf = CertificateParams::new(["localhost".to_owned()]).unwrap();
    let leaf = leaf.signed_by(&leaf_key, &root).unwrap();
    let ours = format!("sslrootcert={}", cluster.write("ours.pem", &root.pem()));
    let theirs = format!("sslrootcert={}", cluster.write("theirs.pem", &authority("theirs").pem()));

    let rejected = Some("invalid peer certificate");
    let cases = [
        // (host, sslmode, other parameters, refusal)
        ("127.0.0.1", "disable", "", Some("no encryption")),
        ("127.0.0.1", "prefer", "", None),
        ("127.0.0.1", "require", "channel_binding=require", None),
        ("127.0.0.1", "require", &ours, None),
        ("127.0.0.1", "require", &theirs, rejected),
        ("127.0.0.1", "verify-ca", &ours, None),
        ("127.0.0.1", "verify-ca", &theirs, rejected),
        ("127.0.0.1", "verify-full", &ours, Some("not valid for name")),
        ("localhost", "verify-full", &ours, None),
        ("localhost", "verify-full", &theirs, rejected),
        ("localhost", "verify-full", "sslrootcert=system", rejected),
    ];
    // A certificate that the root has signed, and then the root itself.
    for (certificate, private_key) in [(leaf.pem(), &leaf_key), (root.pem(), root.key())] {
        cluster.write("data/server.crt", &certificate);
        cluster.write("data/server.key", &private_key.serialize_pem());
        cluster.start("-c ssl=on");
        for (host, mode, others, refusal) in cases {
            let outcome = connect(&cluster.url(host, &format!("sslmode={mode}&{others}"))).await;
            match refusal {
                Some(expected) => assert_refused(outcome, expected),
                None => _ = push(&outcome.unwrap(), &key("s"), mode).await.unwrap(),
            }
        }
        cluster.stop("fast");
    }
}

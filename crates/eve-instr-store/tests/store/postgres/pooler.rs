//! Behind PgBouncer in transaction mode, as Supabase and Neon give it.

use std::{
    net::{TcpListener, TcpStream},
    process::Child,
    time::Duration,
};

use eve_instr_store::PostgresStore;

use super::{
    EMPTY_THE_TABLES,
    cluster::{Cluster, PASSWORD},
    run_sql, setting,
};

struct Pooler {
    process: Child,
    url: String,
}

impl Pooler {
    /// It has two connections to the server, and hands them to its clients in turn.
    fn before(cluster: &Cluster) -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        cluster.write("users", &format!("\"me\" \"{PASSWORD}\"\n"));
        let settings = format!(
            "[databases]\npostgres = host=127.0.0.1 port={}\n\
            [pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n\
            auth_type = scram-sha-256\nauth_file = users\n\
            pool_mode = transaction\ndefault_pool_size = 2\nserver_round_robin = 1\n",
            cluster.port
        );
        let mut command = cluster.command(setting("EVE_INSTR_TEST_PGBOUNCER"));
        let process = command.args(["-q", &cluster.write("pool.ini", &settings)]).spawn().unwrap();
        let url = format!("postgres://me:{PASSWORD}@127.0.0.1:{port}/postgres");
        let mut pooler = Self { process, url };
        while TcpStream::connect(("127.0.0.1", port)).is_err() {
            assert_eq!(pooler.process.try_wait().unwrap(), None, "PgBouncer did not start");
            std::thread::sleep(Duration::from_millis(10));
        }
        pooler
    }
}

impl Drop for Pooler {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs EVE_INSTR_TEST_POSTGRES_BIN and EVE_INSTR_TEST_PGBOUNCER"]
async fn conforms_behind_a_transaction_pooler_and_leaves_its_connections_as_they_were() {
    let cluster = Cluster::new();
    cluster.start("-c default_transaction_isolation=serializable -c synchronous_commit=off");
    let pooler = Pooler::before(&cluster);
    let emptied = async || {
        let store =
            PostgresStore::connect(&format!("{}?pgbouncer=true", pooler.url)).await.unwrap();
        run_sql(&pooler.url, EMPTY_THE_TABLES);
        store
    };
    eve_instr_store::conformance::run(emptied).await.unwrap();

    let left_behind = "SELECT (SELECT count(*) FROM pg_settings WHERE source = 'session'
            AND name IN ('synchronous_commit', 'default_transaction_isolation'))
        + (SELECT count(*) FROM pg_prepared_statements)";
    for _connection in 0..2 {
        assert_eq!(run_sql(&pooler.url, left_behind).unwrap(), "0");
    }
}

//! A server that one test owns, from the programs in `EVE_INSTR_TEST_POSTGRES_BIN`.

use std::{
    ffi::OsStr,
    fs,
    net::TcpListener,
    os::unix::{
        fs::{MetadataExt, PermissionsExt, chown},
        process::CommandExt,
    },
    path::PathBuf,
    process::{Command, Output},
};

use tempfile::TempDir;

pub(super) const PASSWORD: &str = "s3cret";
/// PostgreSQL refuses to run as root, so root runs it as this user.
const NOBODY: u32 = 65534;

pub(super) struct Cluster {
    programs: PathBuf,
    folder: TempDir,
    user: Option<u32>,
    pub(super) port: u16,
}

impl Cluster {
    /// Makes one, which is not yet running.
    pub(super) fn new() -> Self {
        let programs = super::setting("EVE_INSTR_TEST_POSTGRES_BIN").into();
        let folder = tempfile::tempdir().unwrap();
        let user = (fs::metadata(&folder).unwrap().uid() == 0).then_some(NOBODY);
        chown(&folder, user, user).unwrap();
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let cluster = Self { programs, folder, user, port };
        let password = format!("--pwfile={}", cluster.write("password", PASSWORD));
        let options = ["-Ddata", "-Ume", "-Ascram-sha-256", "--no-sync", "--no-locale", &password];
        cluster.succeed("initdb", &options);
        cluster
    }

    /// Writes a file that only the server's user can read, and gives its path.
    pub(super) fn write(&self, name: &str, text: &str) -> String {
        let path = self.folder.path().join(name);
        fs::write(&path, text).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
        chown(&path, self.user, self.user).unwrap();
        path.into_os_string().into_string().unwrap()
    }

    pub(super) fn url(&self, host: &str, query: &str) -> String {
        format!("postgres://me:{PASSWORD}@{host}:{}/postgres?{query}", self.port)
    }

    pub(super) fn start(&self, settings: &str) {
        let options = format!("-h 127.0.0.1 -p {} -k '' {settings}", self.port);
        self.succeed("pg_ctl", &["start", "-Ddata", "-llog", "-o", &options]);
    }

    /// `fast` is a clean shutdown, and `immediate` is as good as a crash.
    pub(super) fn stop(&self, mode: &str) {
        self.succeed("pg_ctl", &["stop", "-Ddata", "-m", mode]);
    }

    fn succeed(&self, program: &str, arguments: &[&str]) {
        let output = self.run(program, arguments);
        let log = fs::read_to_string(self.folder.path().join("log"));
        assert!(output.status.success(), "{program}: {output:?}\n{log:?}");
    }

    fn run(&self, program: &str, arguments: &[&str]) -> Output {
        self.command(self.programs.join(program)).args(arguments).output().unwrap()
    }

    /// `program` as the server's user, in its folder.
    pub(super) fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        if let Some(user) = self.user {
            command.uid(user).gid(user);
        }
        command.current_dir(&self.folder);
        command
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.run("pg_ctl", &["stop", "-Ddata", "-mimmediate"]);
    }
}

//! The crash run: turns with tools are killed at random points, and then delivered again.

mod audit;
mod project;

use std::{
    collections::BTreeMap,
    path::Path,
    sync::{
        Mutex,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow, ensure};
use xshell::Shell;

use self::project::Project;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// How many turns to kill on each store
    #[arg(long, default_value_t = 1000)]
    kills: usize,
    /// Seeds the moments of the kills
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// A server to run on after SQLite. The run deletes its sessions and memories when it is done
    #[arg(long, env = "EVE_INSTR_TEST_POSTGRES", hide_env_values = true, value_name = "URL")]
    postgres: Option<String>,
}

pub(crate) fn run(sh: &Shell, binary: &Path, options: &Options) -> Result<()> {
    // Most of a PostgreSQL session's time goes in waiting for a dead holder's lease to run out.
    for (name, store, sessions) in
        [("SQLite", Some("sessions.db"), 4), ("PostgreSQL", options.postgres.as_deref(), 50)]
    {
        let Some(store) = store else {
            println!("Left out: the crash run on {name}, which needs --postgres.");
            continue;
        };
        let folder = sh.create_temp_dir()?;
        let project = Project::create(binary, folder.path(), store)?;
        let tally = Run::new(&project, options)?.drive(sessions)?;
        ensure!(
            project.model.refusals().is_empty(),
            "ill-formed requests: {:?}",
            project.model.refusals()
        );
        println!("{name}: {} kills, with nothing lost, doubled or run twice", options.kills);
        tally.stages.iter().for_each(|(stage, count)| println!("  {count:>5} {stage}"));
        println!("  the slowest redelivery took {:.2?}", tally.slowest_redelivery);
    }
    Ok(())
}

#[derive(Default)]
struct Tally {
    /// How many kills left their turn at each stage.
    stages: BTreeMap<&'static str, usize>,
    slowest_redelivery: Duration,
}

/// Starting a process takes longer than its turn, so the two are timed apart.
struct Timing {
    moments: fastrand::Rng,
    until_first_call: Duration,
    after_first_call: Duration,
}

struct Run<'a> {
    project: &'a Project<'a>,
    kills_left: AtomicUsize,
    /// Holding it gives one victim the machine.
    timing: Mutex<Timing>,
    tally: Mutex<Tally>,
}

impl<'a> Run<'a> {
    fn new(project: &'a Project<'a>, options: &Options) -> Result<Self> {
        project.deliver("warm-up", 1)?;
        let started = Instant::now();
        project.deliver("warm-up", 2)?;
        let timing = Mutex::new(Timing {
            moments: fastrand::Rng::with_seed(options.seed),
            until_first_call: started.elapsed() / 2,
            after_first_call: started.elapsed() / 2,
        });
        project.delete("warm-up")?;
        Ok(Self { project, kills_left: options.kills.into(), timing, tally: Mutex::default() })
    }

    fn drive(self, sessions: usize) -> Result<Tally> {
        thread::scope(|scope| {
            let run = &self;
            let spawn =
                |number| scope.spawn(move || run.drive_session(&format!("session-{number}")));
            let threads: Vec<_> = (0..sessions).map(spawn).collect();
            threads
                .into_iter()
                .try_for_each(|thread| thread.join().map_err(|_| anyhow!("a thread panicked"))?)
        })?;
        Ok(self.tally.into_inner()?)
    }

    fn drive_session(&self, session: &str) -> Result<()> {
        let mut turns = 0;
        while self.kills_left.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok() {
            turns += 1;
            while !self.kill(session, turns)? {
                turns += 1;
            }
            let stage = audit::stage(&self.project.history(session)?, turns);
            let started = Instant::now();
            self.project.deliver(session, turns)?;
            let mut tally = self.tally.lock().expect("no holder panics");
            *tally.stages.entry(stage).or_default() += 1;
            tally.slowest_redelivery = tally.slowest_redelivery.max(started.elapsed());
        }
        if turns > 0 {
            audit::session(
                &self.project.history(session)?,
                session,
                turns,
                &self.project.tool_runs()?,
                &self.project.notes(session)?,
            )?;
            self.project.delete(session)?;
        }
        Ok(())
    }

    /// Starts a turn and kills it. Returns false if it finished first, and so was acknowledged.
    fn kill(&self, session: &str, turn: usize) -> Result<bool> {
        let mut timing = self.timing.lock().expect("no holder panics");
        let Timing { moments, until_first_call, after_first_call } = &mut *timing;
        let (started, mut child) = (Instant::now(), self.project.send(session, turn).spawn()?);
        let is_early = moments.u8(..5) == 0;
        if !is_early {
            while !self.project.has_reached_model(session, turn) && child.try_wait()?.is_none() {
                thread::sleep(Duration::from_millis(1));
            }
            *until_first_call = started.elapsed();
        }
        let span = if is_early { *until_first_call } else { *after_first_call };
        thread::sleep(span.mul_f64(moments.f64()));
        child.kill()?;
        let output = child.wait_with_output()?;
        let was_killed = output.status.code().is_none();
        // This settles where one turn in eleven finishes first, so the kills reach a turn's end.
        *after_first_call = after_first_call.mul_f64(if was_killed { 1.01 } else { 0.9 });
        ensure!(
            was_killed || output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        Ok(was_killed)
    }
}

//! Sends the library's log to Slurm's. Errors and warnings reach the user; the rest needs `-v`.

use std::sync::{Mutex, MutexGuard, PoisonError};

use log::{Level, LevelFilter, Log, Metadata, Record};
use slurm_spank::{LogLevel, slurm_spank_log, spank_log};

/// A level, as its discriminant, and a message.
pub type CapturedRecord = (usize, String);

struct State {
    shows_warnings: bool,
    captured: Option<Vec<CapturedRecord>>,
}

struct SlurmLogger(Mutex<State>);

static LOGGER: SlurmLogger = SlurmLogger(Mutex::new(State { shows_warnings: true, captured: None }));

fn lock_state() -> MutexGuard<'static, State> {
    LOGGER.0.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn install() {
    if log::set_logger(&LOGGER).is_ok() {
        log::set_max_level(LevelFilter::Info);
    }
}

/// A user who did not ask for ordering sees its warnings only with `-v`.
pub fn show_warnings(is_enabled: bool) {
    lock_state().shows_warnings = is_enabled;
}

/// In slurmstepd: writes to slurmd's log.
pub fn log_for_admin(line: &str) {
    spank_log(LogLevel::Info, &format!("topo-order: {line}"));
}

/// For a child process without stderr: returns what `task` logs along with its result.
pub fn capture_records<T>(task: impl FnOnce() -> T) -> (T, Vec<CapturedRecord>) {
    lock_state().captured = Some(Vec::new());
    let result = task();
    (result, lock_state().captured.take().unwrap_or_default())
}

pub fn replay_records(records: Vec<CapturedRecord>) {
    for (level, message) in records {
        log::log!(Level::iter().find(|&own| own as usize == level).unwrap_or(Level::Info), "{message}");
    }
}

impl Log for SlurmLogger {
    fn enabled(&self, _: &Metadata) -> bool {
        true
    }

    fn log(&self, record: &Record) {
        let (message, mut state) = (record.args().to_string(), lock_state());
        if let Some(captured) = &mut state.captured {
            return captured.push((record.level() as usize, message));
        }
        let message = format!("topo-order: {message}");
        match record.level() {
            Level::Error => spank_log(LogLevel::Error, &message),
            Level::Warn if state.shows_warnings => slurm_spank_log(&message),
            _ => spank_log(LogLevel::Verbose, &message),
        }
    }

    fn flush(&self) {}
}

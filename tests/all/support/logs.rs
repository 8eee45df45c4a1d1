use std::io;
use std::sync::{Mutex, Once};

static LOG: Mutex<Vec<u8>> = Mutex::new(Vec::new());

struct Capture;

impl io::Write for Capture {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        LOG.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(super) fn capture() {
    static STARTED: Once = Once::new();
    let log = tracing_subscriber::fmt().with_env_filter("warn,bulkhead=debug,guest=debug").with_ansi(false);
    // The benchmarks have set up a log of their own by now.
    STARTED.call_once(|| _ = log.with_writer(|| Capture).try_init());
}

/// The log lines that mention `needle`. All tests share one log, so pick something that only this test has.
pub fn logs(needle: &str) -> Vec<String> {
    String::from_utf8_lossy(&LOG.lock().unwrap()).lines().filter(|line| line.contains(needle)).map(Into::into).collect()
}

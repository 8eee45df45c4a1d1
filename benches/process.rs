//! The `bulkhead` binary in a process of its own, whose memory can be read apart from the simulator's.

use std::{fs, process::Stdio};

use bulkhead_simulator::Simulator;
use tokio::process::Child;

use crate::support::{Plant, soon};

pub struct Process {
    pub plant: Plant,
    pub simulator: Simulator,
    child: Option<Child>,
}

impl Process {
    /// Writes the configuration. Nothing runs yet.
    pub async fn new(config: &str) -> Self {
        let process =
            Self { plant: Plant::new(""), simulator: Simulator::start(Default::default()).await.unwrap(), child: None };
        process.configure(config);
        process
    }

    pub fn configure(&self, config: &str) {
        self.plant.configure(&format!("atlas.url = '{}'\n{config}", self.simulator.url()));
    }

    /// Starts the host, or starts it again, and waits for its first catalog.
    pub async fn start(&mut self) -> bulkhead_simulator::Host {
        if let Some(mut running) = self.child.take() {
            let connection = self.simulator.host().await;
            running.kill().await.unwrap();
            connection.closed().await;
        }
        let log = fs::File::create(self.plant.path("log")).unwrap();
        self.child = Some(self.plant.command(&["run"]).stderr(Stdio::from(log)).spawn().unwrap());
        soon(self.simulator.host()).await
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.plant.path("log")).unwrap()
    }

    fn proc(&self, file: &str) -> String {
        format!("/proc/{}/{file}", self.child.as_ref().unwrap().id().unwrap())
    }

    fn megabytes(&self, key: &str) -> f64 {
        let status = fs::read_to_string(self.proc("status")).unwrap();
        let line = status.lines().find(|line| line.starts_with(key)).unwrap();
        line.split_whitespace().nth(1).unwrap().parse::<f64>().unwrap() * 1024.0 / 1e6
    }

    /// In megabytes.
    pub fn resident(&self) -> f64 {
        self.megabytes("VmRSS")
    }

    /// In megabytes, since the start or the last [`Self::forget_peak`].
    pub fn peak(&self) -> f64 {
        self.megabytes("VmHWM")
    }

    pub fn forget_peak(&self) {
        fs::write(self.proc("clear_refs"), "5").unwrap();
    }

    pub fn open_files(&self) -> usize {
        fs::read_dir(self.proc("fd")).unwrap().count()
    }
}

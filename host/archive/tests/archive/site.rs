//! A place for one archive, in either database.

use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use bulkhead_archive::{Archive, Error};
use bulkhead_postgres_harness::Postgres;
use tempfile::TempDir;

/// The cases share one server, each with an archive of its own. It stops when this process ends.
static SERVER: LazyLock<Option<Arc<Postgres>>> =
    LazyLock::new(|| Postgres::start("the archive's tests on PostgreSQL").unwrap().map(Arc::new));

pub(crate) struct Site {
    pub(crate) name: String,
    pub(crate) dir: TempDir,
    pub(crate) server: Option<Arc<Postgres>>,
}

impl Site {
    pub(crate) fn sqlite() -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let name = format!("site{}", COUNT.fetch_add(1, Ordering::Relaxed));
        Self { name, dir: TempDir::new().unwrap(), server: None }
    }

    pub(crate) fn postgres() -> Option<Self> {
        SERVER.clone().map(Self::on)
    }

    pub(crate) fn on(server: Arc<Postgres>) -> Self {
        let site = Self::sqlite();
        fs::write(site.dir.path().join("url"), server.url()).unwrap();
        Self { server: Some(server), ..site }
    }

    pub(crate) async fn open(&self, config: &str) -> Archive {
        self.try_open(config).await.unwrap()
    }

    pub(crate) async fn try_open(&self, config: &str) -> Result<Archive, Error> {
        open_in(self.dir.path(), &self.name, config).await
    }

    /// Runs SQL on the archive's tables, behind its back.
    pub(crate) fn execute(&self, sql: &str) {
        let schema = format!("bulkhead_{}", self.name);
        match &self.server {
            Some(server) => {
                let enter = format!("SET ROLE app; CREATE SCHEMA IF NOT EXISTS {schema}; SET search_path = {schema}");
                server.execute(&format!("{enter}; {sql}")).unwrap();
            }
            None => self.file().execute_batch(sql).unwrap(),
        }
    }

    pub(crate) fn file(&self) -> rusqlite::Connection {
        let folder = self.dir.path().join("archives");
        fs::create_dir_all(&folder).unwrap();
        rusqlite::Connection::open(folder.join(format!("{}.sqlite", self.name))).unwrap()
    }
}

/// Opens the archive of the site in `dir`. The host's ceiling on the reach is 100 days.
pub(crate) async fn open_in(dir: &Path, name: &str, config: &str) -> Result<Archive, Error> {
    let url = if dir.join("url").exists() { "url = { file = 'url' }" } else { "" };
    Archive::open(name, &toml::from_str(&format!("{url}\n{config}")).unwrap(), dir, dir, "100d".parse().ok()).await
}

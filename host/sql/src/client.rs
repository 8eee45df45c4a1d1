//! Runs each statement in a task of its own, which winds it down however its caller goes away.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bulkhead_model::{Table, Value, Values};
use futures::{StreamExt, TryStreamExt, stream};
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout_at};

use crate::dialect::{self, Action, Reuse};
use crate::policy::Policy;
use crate::pool::Pool;
use crate::target::Password;
use crate::{Backend, Error, Grant, Output, Rows};

/// Describing takes milliseconds unless the server is stuck, and the describe phase has minutes to wait for that.
const DESCRIBE_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_PARAMETERS: usize = 4000;
const MAX_PARAMETER_BYTES: usize = 1 << 20;

/// A granted database.
pub struct Client {
    policy: Arc<Policy>,
    pool: Arc<Pool>,
}

/// A statement that has passed the policy.
pub(crate) struct Job {
    pub(crate) sql: String,
    pub(crate) action: Action,
    pub(crate) reuse: Reuse,
    pub(crate) deadline: Instant,
}

/// What a job sends to its caller: the columns, then chunks, then how it ended.
enum Report {
    Columns(Vec<Output>),
    Chunk(Table),
    End(Result<(), Error>),
}

impl Client {
    /// Reads the grant's secrets and certificates. It connects only when a statement comes.
    pub fn new(grant: &Grant, base_dir: &Path) -> anyhow::Result<Self> {
        let dialect = dialect::for_grant(grant, base_dir)?;
        let policy = Policy::new(dialect.syntax(), grant);
        Ok(Self { policy: policy.into(), pool: Pool::new(dialect, grant.max_connections).into() })
    }

    async fn admit(&self, sql: String, action: Action, deadline: Instant) -> Result<Job, Error> {
        let parameters = action.parameters().unwrap_or_default();
        if parameters.len() > MAX_PARAMETERS || parameters.iter().map(text_size).sum::<usize>() > MAX_PARAMETER_BYTES {
            return Err(Error::Denied(format!("a statement may have {MAX_PARAMETERS} parameters, of 1 MiB in all")));
        }
        let policy = self.policy.clone();
        let check = move || policy.check(&sql).map(|reuse| Job { sql, action, reuse, deadline });
        let verdict = tokio::task::spawn_blocking(check).await;
        verdict.unwrap_or_else(|_| Err("the statement could not be parsed".into())).map_err(Error::Denied)
    }

    pub(crate) async fn start(&self, job: Job) -> Result<Rows, Error> {
        // With room for one chunk, the next is decoded while the guest takes this one, and memory stays flat.
        let (caller, mut reports) = mpsc::channel(1);
        let pool = self.pool.clone();
        tokio::spawn(async move {
            let outcome = job.run(&pool, &caller).await.map_err(|error| pool.dialect.password().redact(error));
            _ = caller.send(Report::End(outcome)).await;
        });
        let cut_short = || Error::Source("the statement was cut short".into());
        let columns = match reports.recv().await {
            Some(Report::Columns(columns)) => columns,
            Some(Report::End(Err(error))) => return Err(error),
            _ => return Err(cut_short()),
        };
        let chunks = stream::try_unfold(reports, move |mut reports| async move {
            match reports.recv().await {
                Some(Report::Chunk(chunk)) => Ok(Some((chunk, reports))),
                Some(Report::End(outcome)) => outcome.map(|()| None),
                _ => Err(cut_short()),
            }
        });
        Ok(Rows { columns, chunks: chunks.fuse().boxed() })
    }
}

#[async_trait]
impl Backend for Client {
    fn dialect(&self) -> &'static str {
        self.pool.dialect.syntax().name()
    }

    async fn describe(&self, sql: String, deadline: Instant) -> Result<Vec<Output>, Error> {
        let job = self.admit(sql, Action::Describe, deadline.min(Instant::now() + DESCRIBE_TIMEOUT)).await?;
        let mut rows = self.start(job).await?;
        // Waiting for the end lets the connection go back to the pool.
        rows.chunks.try_next().await?;
        Ok(rows.columns)
    }

    async fn query(&self, sql: String, parameters: Vec<Value<'static>>, deadline: Instant) -> Result<Rows, Error> {
        self.start(self.admit(sql, Action::Run(parameters), deadline).await?).await
    }

    async fn needs_sort(&self, sql: String, parameters: Vec<Value<'static>>, deadline: Instant) -> Result<bool, Error> {
        let deadline = deadline.min(Instant::now() + DESCRIBE_TIMEOUT);
        let mut plan = self.start(self.admit(sql, Action::Explain(parameters), deadline).await?).await?;
        let mut sorts = false;
        while let Some(chunk) = plan.chunks.try_next().await? {
            sorts |= texts(&chunk).any(|cell| self.pool.dialect.syntax().shows_sort(cell));
        }
        Ok(sorts)
    }

    async fn comments(
        &self,
        schema: Option<String>,
        table: String,
        deadline: Instant,
    ) -> Result<Vec<(String, String)>, Error> {
        let syntax = self.pool.dialect.syntax();
        let name = Vec::from_iter(schema.iter().chain([&table]).map(|part| syntax.quote(part))).join(".");
        // Whoever may read a table may read its comments, although the grant's lists leave out the server's catalog.
        let admitted = self.admit(format!("SELECT * FROM {name}"), Action::Describe, deadline).await?;
        let action = Action::Run(vec![schema.map_or(Value::Null, Value::from), table.into()]);
        let mut rows = self.start(Job { sql: syntax.comments().into(), action, ..admitted }).await?;
        let mut comments = Vec::new();
        while let Some(chunk) = rows.chunks.try_next().await? {
            if let [names, texts] = chunk.columns() {
                comments.extend((0..chunk.len()).map(|row| (names.get(row).to_string(), texts.get(row).to_string())));
            }
        }
        Ok(comments)
    }

    async fn ping(&self, deadline: Instant) -> Result<(), Error> {
        self.pool.ping(deadline).await.map_err(|error| self.pool.dialect.password().redact(error))
    }
}

impl Job {
    async fn run(&self, pool: &Pool, caller: &mpsc::Sender<Report>) -> Result<(), Error> {
        let mut lease = self.while_wanted(caller, pool.lease(self.deadline)).await?;
        let results = Results { caller, password: pool.dialect.password() };
        let execution = lease.connection.execute(&self.sql, &self.action, &results);
        let outcome = self.while_wanted(caller, execution).await;
        match (&outcome, self.reuse) {
            // After these two errors no statement is left running.
            (Ok(()) | Err(Error::Unsuited(_) | Error::Parameter(_)), Reuse::AfterReset) => lease.give_back().await,
            (Ok(()), Reuse::Never) => drop(lease),
            _ => lease.abandon().await,
        }
        outcome
    }

    /// Drops `work` at the deadline, or when the caller has gone.
    async fn while_wanted<T>(
        &self,
        caller: &mpsc::Sender<Report>,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        tokio::select! {
            outcome = timeout_at(self.deadline, work) => outcome.unwrap_or_else(|_| Err(Error::out_of_time())),
            () = caller.closed() => Err(Error::out_of_time()),
        }
    }
}

/// Takes a statement's result to its caller. If the caller has gone, [`Job::while_wanted`] ends the statement.
pub(crate) struct Results<'a> {
    caller: &'a mpsc::Sender<Report>,
    password: &'a Password,
}

impl Results<'_> {
    pub(crate) async fn columns(&self, columns: Vec<Output>) -> Result<(), Error> {
        self.password.screen(columns.iter().flat_map(|column| [&column.field.name, &column.type_name]))?;
        _ = self.caller.send(Report::Columns(columns)).await;
        Ok(())
    }

    pub(crate) async fn chunk(&self, chunk: Table) -> Result<(), Error> {
        self.password.screen(texts(&chunk))?;
        if !chunk.is_empty() {
            _ = self.caller.send(Report::Chunk(chunk)).await;
        }
        Ok(())
    }
}

fn text_size(value: &Value<'_>) -> usize {
    if let Value::String(text) = value { text.len() } else { 0 }
}

fn texts(chunk: &Table) -> impl Iterator<Item = &String> {
    chunk.columns().iter().flat_map(|column| match &column.values {
        Values::String(cells) => cells.as_slice(),
        _ => &[],
    })
}

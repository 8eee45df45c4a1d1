//! `/api/v1`, for programs. `docs/openapi.json` describes it, and what is there never changes.

mod parameters;
mod reply;

use std::{sync::Arc, time::Duration, time::Instant};

use axum::extract::{Query, State};
use axum::{Router, response::Response, routing::get};
use bulkhead_model::{BindingPath, Column, Pushdown, Table};
use bulkhead_runtime::live::Update;
use parameters::Parameters;
use reply::{Reply, Rows};

use super::{Refusal, live::Watcher};
use crate::console::{Console, Shared};
use crate::export::{self, Export, Failure};

/// Well within the time after which a silent connection is closed.
const KEEP_ALIVE: Duration = Duration::from_secs(10);

type Pairs = Query<Vec<(String, String)>>;

pub(super) fn routes() -> Router<Arc<Console>> {
    Router::new().route("/paths", get(paths)).route("/range", get(range)).route("/live", get(live))
}

async fn paths(State(console): Shared, Query(pairs): Pairs) -> Result<Response, Refusal> {
    let Parameters { paths: mut patterns, format, .. } = Parameters::read(pairs, &["path", "format"])?;
    if patterns.is_empty() {
        patterns.push("*".into());
    }
    patterns
        .iter()
        .try_for_each(|pattern| export::check_loaded(&console.host, pattern))
        .map_err(Refusal::Unavailable)?;
    let services = console.host.services();
    let listing = tokio::task::spawn_blocking(move || {
        let patterns: Vec<_> = patterns.iter().map(|pattern| export::matching(pattern)).collect();
        let mut listed = Vec::new();
        for (name, service) in &services {
            let bindings =
                service.routes().bindings().map(|binding| (format!("{name}/{}", binding.path.as_str()), binding));
            let bindings = bindings.filter(|(path, _)| patterns.iter().any(|matches| matches(path)));
            listed.extend(bindings.map(|(path, binding)| (path, binding, service.label(binding))));
        }
        Table::new(vec![
            Column::new("Path", Vec::from_iter(listed.iter().map(|(path, ..)| path.clone()))),
            Column::new(
                "Template",
                Vec::from_iter(listed.iter().map(|(_, binding, _)| matches!(binding.path, BindingPath::Template(_)))),
            ),
            Column::nullable("TimeAxis", listed.iter().map(|(_, binding, _)| binding.schema.time_axis.clone())),
            Column::new("Columns", Vec::from_iter(listed.iter().map(|(_, binding, _)| binding.schema.to_string()))),
            Column::nullable("Unit", listed.iter().map(|(.., label)| label.unit.clone())),
            Column::nullable("Description", listed.iter().map(|(.., label)| label.description.clone())),
        ])
    });
    let listing = listing.await?.map_err(|error| Refusal::Unavailable(error.to_string()))?;
    let reply = Reply::table(format, &Vec::from_iter(listing.columns().iter().map(Column::field)), None)?;
    Ok(reply.stream(async move |mut rows| {
        let sent = rows.send(listing).await;
        rows.end(sent).await;
    }))
}

async fn range(State(console): Shared, Query(pairs): Pairs) -> Result<Response, Refusal> {
    let Parameters { paths: patterns, selection, format } =
        Parameters::read(pairs, &["path", "from", "to", "where", "limit", "timezone", "format"])?;
    if patterns.is_empty() {
        return Err(Refusal::Invalid("name a `path`; /api/v1/paths lists them".into()));
    }
    let full = |_| Refusal::Unavailable("too many ranges are being read; try again when one is done".into());
    let place = console.exports.clone().try_acquire_owned().map_err(full)?;
    let (mut paths, mut names_paths) = (Vec::new(), patterns.len() > 1);
    for pattern in patterns {
        let matches = export::expand(&console.host, &pattern).map_err(Refusal::Unavailable)?;
        names_paths |= matches.is_some();
        for path in matches.unwrap_or_else(|| vec![pattern]) {
            paths.push((path.clone(), console.reading(console.schema(&path)).await?));
        }
    }
    let mut export = Export::new(&console.host, paths, names_paths, &selection).map_err(invalid)?;
    // What fails at once still gets its status code.
    let first = console.next_piece(&mut export).await?;
    let reply = Reply::table(format, export.fields(), selection.timezone)?;
    Ok(reply.stream(async move |mut rows| {
        let sent = send_range(&console, export, first, &mut rows).await;
        rows.end(sent).await;
        drop(place);
    }))
}

async fn send_range(
    console: &Console,
    mut export: Export,
    mut piece: Option<Table>,
    rows: &mut Rows,
) -> Result<(), Refusal> {
    let mut last_sent = Instant::now();
    while let Some(table) = piece {
        if !table.is_empty() {
            rows.send(table).await?;
            last_sent = Instant::now();
        } else if last_sent.elapsed() >= KEEP_ALIVE {
            rows.keep_alive().await?;
            last_sent = Instant::now();
        }
        piece = console.next_piece(&mut export).await?;
    }
    Ok(())
}

async fn live(State(console): Shared, Query(pairs): Pairs) -> Result<Response, Refusal> {
    let Parameters { paths, selection, format } =
        Parameters::read(pairs, &["path", "where", "limit", "timezone", "format"])?;
    let [path] = paths.as_slice() else { return Err(Refusal::Invalid("name exactly one `path`".into())) };
    if let Some(reason) = console.host.standby_reason() {
        return Err(Refusal::Unavailable(format!("this host stands by, so ask the other for live values: {reason}")));
    }
    let schema = console.reading(console.schema(path)).await?;
    let mut request = selection.pushdown(&schema).map_err(invalid)?;
    let watcher = Watcher::start(&console, path, request.predicate.take()).await?;
    Ok(Reply::lines(format, &schema.fields, selection.timezone)?.stream(async move |mut rows| {
        let sent = send_live(watcher, request, &mut rows).await;
        rows.end(sent).await;
    }))
}

async fn send_live(watcher: Watcher, mut request: Pushdown, rows: &mut Rows) -> Result<(), Refusal> {
    while request.limit != Some(0) {
        let Ok(items) = tokio::time::timeout(KEEP_ALIVE, watcher.outbox.take()).await else {
            rows.keep_alive().await?;
            continue;
        };
        for item in items {
            let table = match item.update {
                Update::Rows(table) => table.apply(&request),
                Update::Faulted(reason) => return Err(Refusal::Unavailable(reason)),
            };
            request.limit = request.limit.map(|limit| limit - table.len() as i64);
            rows.send(table).await?;
        }
    }
    Ok(())
}

/// The messages are written for the command line, whose options have the parameters' names.
fn invalid(error: anyhow::Error) -> Refusal {
    let message = ["from", "to", "where"]
        .iter()
        .fold(format!("{error:#}"), |text, name| text.replace(&format!("--{name}"), &format!("`{name}`")));
    Refusal::Invalid(message)
}

impl Console {
    async fn next_piece(&self, export: &mut Export) -> Result<Option<Table>, Refusal> {
        let refusal = |failure| match failure {
            Failure::Unread { path, why } => Refusal::unread(&path, why),
            other => Refusal::Invalid(other.to_string()),
        };
        self.reading(async { export.next().await.map_err(refusal) }).await
    }
}

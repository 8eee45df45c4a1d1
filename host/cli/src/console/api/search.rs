//! Which paths there are.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Query, State};
use bulkhead_model::{Binding, BindingPath};
use bulkhead_runtime::{Service, config::Name};
use bulkhead_sandbox::Label;
use serde::{Deserialize, Serialize};
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

use super::Refusal;
use crate::console::Shared;

const PAGE_SIZE: usize = 100;
const MAX_WORDS: usize = 16;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Search {
    /// Words that a path and its description must all contain, in any case and with or without accents.
    search: String,
    offset: usize,
}

#[derive(Serialize)]
pub(super) struct Page {
    total: usize,
    page_size: usize,
    paths: Vec<Listed>,
}

#[derive(Serialize)]
struct Listed {
    path: String,
    template: bool,
    rowset: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    unit: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<String>,
}

pub(super) async fn search(State(console): Shared, Query(query): Query<Search>) -> Result<Json<Page>, Refusal> {
    if query.search.split_whitespace().count() > MAX_WORDS {
        return Err(Refusal::Invalid(format!("search for at most {MAX_WORDS} words")));
    }
    let services = console.host.services();
    Ok(Json(tokio::task::spawn_blocking(move || query.run(&services)).await?))
}

impl Search {
    fn run(&self, services: &[(Name, Arc<Service>)]) -> Page {
        let words: Vec<_> = self.search.split_whitespace().map(folded).collect();
        let all = services.iter().flat_map(|(name, service)| {
            service.routes().bindings().map(move |binding| Listed::new(name, binding, service.label(binding)))
        });
        let is_match = |listed: &Listed| {
            let text = folded(&format!("{} {}", listed.path, listed.description.as_deref().unwrap_or_default()));
            words.iter().all(|word| text.contains(word))
        };
        let mut found: Vec<_> = all.filter(is_match).collect();
        found.sort_by_cached_key(|listed| sort_key(&listed.path));
        Page {
            total: found.len(),
            page_size: PAGE_SIZE,
            paths: found.into_iter().skip(self.offset).take(PAGE_SIZE).collect(),
        }
    }
}

impl Listed {
    fn new(connector: &Name, binding: &Binding, Label { unit, description }: Label) -> Self {
        Self {
            path: format!("{connector}/{}", binding.path.as_str()),
            template: matches!(binding.path, BindingPath::Template(_)),
            rowset: binding.schema.time_axis.is_none(),
            unit,
            description,
        }
    }
}

/// In lower case and without accents.
fn folded(text: &str) -> String {
    if text.is_ascii() {
        text.to_ascii_lowercase()
    } else {
        text.nfkd().filter(|&c| !is_combining_mark(c)).flat_map(char::to_lowercase).collect()
    }
}

/// Puts the length of each number before it, so that TT2 sorts before TT100.
fn sort_key(path: &str) -> Vec<u8> {
    let mut key = Vec::new();
    for run in folded(path).as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()) {
        if run.iter().all(u8::is_ascii_digit) {
            let digits = run.iter().skip_while(|&&digit| digit == b'0');
            key.extend([b'0', u8::try_from(digits.clone().count()).unwrap_or(u8::MAX)]);
            key.extend(digits);
        } else {
            key.extend(run);
        }
    }
    key
}

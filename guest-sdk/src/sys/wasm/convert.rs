//! Between the model's types and the WIT's.

use super::bindings::bulkhead::connector::{feeds, types as wit};
use super::bindings::exports::bulkhead::connector::range;
use crate::live::Event;
use crate::model::*;

bulkhead_model::wit_conversions!(wit);
bulkhead_model::wit_request_conversions!(range);

impl From<Catalog> for range::Catalog {
    fn from(catalog: Catalog) -> Self {
        let binding = |binding: Binding| range::Binding {
            path: match binding.path {
                BindingPath::Concrete(path) => range::BindingPath::Concrete(path),
                BindingPath::Template(template) => range::BindingPath::Template(template.into()),
            },
            schema: (&*binding.schema).into(),
            columns_vary: binding.columns_vary,
            pushed: binding.pushed,
        };
        let note = |note: Note| range::Note { severity: note.severity.into(), text: note.text };
        Self {
            bindings: catalog.bindings.into_iter().map(binding).collect(),
            notes: catalog.notes.into_iter().map(note).collect(),
            refresh_seconds: catalog.refresh.map(|refresh| u32::try_from(refresh.as_secs()).unwrap_or(u32::MAX)),
        }
    }
}

impl From<Applied> for range::Applied {
    fn from(Applied { filters, sort, skip, limit }: Applied) -> Self {
        Self { filters: filters.into_iter().map(|position| position as u32).collect(), sort, skip, limit }
    }
}

impl From<feeds::Event> for Event {
    fn from(event: feeds::Event) -> Self {
        match event {
            feeds::Event::Tick => Self::Tick,
            feeds::Event::FilesChanged => Self::FilesChanged,
            feeds::Event::Connected => Self::Connected,
            feeds::Event::Message(feeds::Message { topic, payload }) => Self::Message { topic, payload },
            feeds::Event::Interrupted(reason) => Self::Interrupted(reason),
        }
    }
}

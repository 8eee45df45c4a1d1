use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{Schema, Template, TemplateError};

/// Everything that a connector serves.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Catalog {
    /// What Atlas can bind to.
    pub bindings: Vec<Binding>,
    /// What an operator should know about how the source was read.
    pub notes: Vec<Note>,
    /// How soon the connector would like to describe its source again.
    pub refresh: Option<Duration>,
}

/// A path, or a family of paths, with its columns.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Binding {
    /// The path, without the connector's name in front.
    pub path: BindingPath,
    /// The columns. Where `columns_vary`, these are the fallback.
    pub schema: Arc<Schema>,
    /// Whether the connector is asked for the columns of each path that matches.
    pub columns_vary: bool,
    /// Whether the connector pushes live values. Otherwise the host polls for them.
    pub pushed: bool,
}

/// One path, or a template for many.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum BindingPath {
    /// Matches only itself, whatever characters it holds.
    Concrete(String),
    /// Matches many paths.
    Template(Template),
}

/// A remark for the operator, which `bulkhead paths` and `bulkhead validate` show.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Note {
    /// How much it matters.
    pub severity: Severity,
    /// One line of text.
    pub text: String,
}

/// How much a note matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// How something was understood.
    Info,
    /// Something is served, but not all of it.
    Warning,
    /// Something is not served.
    Error,
}

impl Catalog {
    /// Declares one path.
    pub fn path(&mut self, path: impl Into<String>, schema: impl Into<Schema>) -> &mut Binding {
        self.bindings.push_mut(Binding::new(BindingPath::Concrete(path.into()), schema.into()))
    }

    /// Declares every path that matches a [`Template`].
    pub fn template(&mut self, template: &str, schema: impl Into<Schema>) -> Result<&mut Binding, TemplateError> {
        Ok(self.bindings.push_mut(Binding::new(BindingPath::Template(template.parse()?), schema.into())))
    }

    /// Adds a remark for the operator.
    pub fn note(&mut self, severity: Severity, text: impl Into<String>) {
        self.notes.push(Note { severity, text: text.into() });
    }
}

impl Binding {
    /// A binding with fixed columns, which the host polls for live values.
    pub fn new(path: BindingPath, schema: impl Into<Arc<Schema>>) -> Self {
        Self { path, schema: schema.into(), columns_vary: false, pushed: false }
    }
}

impl BindingPath {
    /// The path or template as it was written.
    pub fn as_str(&self) -> &str {
        match self {
            Self::Concrete(path) => path,
            Self::Template(template) => template.as_str(),
        }
    }
}

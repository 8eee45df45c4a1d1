use std::{collections::BTreeSet, fmt};

use serde::{Deserialize, Serialize};

/// The seven kinds of column that Atlas knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// Instants.
    DateTime,
    /// 64-bit floating-point numbers.
    Double,
    /// 32-bit integers.
    Int,
    /// 64-bit integers.
    Long,
    /// True or false.
    Bool,
    /// Text.
    String,
    /// GUIDs.
    Guid,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// A column's name and kind.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Field {
    /// Matched case-sensitively.
    pub name: String,
    /// What its cells hold.
    pub kind: Kind,
}

impl Field {
    /// A field called `name`.
    pub fn new(name: impl Into<String>, kind: Kind) -> Self {
        Self { name: name.into(), kind }
    }
}

/// The columns of a binding, and which of them is time.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Schema {
    /// The columns, in the order that replies use.
    pub fields: Vec<Field>,
    /// The datetime column that windows apply to. A rowset has none.
    pub time_axis: Option<String>,
}

/// Why Atlas could not use a schema.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SchemaError {
    /// There are no columns.
    #[error("it has no columns; declare at least one")]
    NoColumns,
    /// Two columns share a name.
    #[error("two columns are named {0:?}; rename one")]
    DuplicateName(String),
    /// The time axis is not a datetime column.
    #[error("its time axis {0:?} is not one of its datetime columns; declare that column, or no axis for a rowset")]
    BadAxis(String),
}

impl Schema {
    /// `Timestamp`, `Value` and `Quality`: the names that Atlas's trends look for.
    pub fn series(value: Kind) -> Self {
        let fields = [("Timestamp", Kind::DateTime), ("Value", value), ("Quality", Kind::Int)];
        Self { fields: fields.map(|(name, kind)| Field::new(name, kind)).into(), time_axis: Some("Timestamp".into()) }
    }

    /// The kind of the column called `name`.
    pub fn kind_of(&self, name: &str) -> Option<Kind> {
        self.fields.iter().find(|field| field.name == name).map(|field| field.kind)
    }

    /// Checks that Atlas could use this schema.
    pub fn validate(&self) -> Result<(), SchemaError> {
        let mut names = BTreeSet::new();
        if let Some(repeated) = self.fields.iter().find(|field| !names.insert(&field.name)) {
            return Err(SchemaError::DuplicateName(repeated.name.clone()));
        }
        match &self.time_axis {
            _ if self.fields.is_empty() => Err(SchemaError::NoColumns),
            Some(axis) if self.kind_of(axis) != Some(Kind::DateTime) => Err(SchemaError::BadAxis(axis.clone())),
            _ => Ok(()),
        }
    }
}

impl fmt::Display for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fields: Vec<_> = self.fields.iter().map(|Field { name, kind }| format!("{name}: {kind}")).collect();
        f.write_str(&fields.join(", "))
    }
}

/// Defines the conversions between this crate's types and the WIT's `types` interface, whose bindings are at `$wit`.
///
/// The host and the SDK each generate their own bindings, with the same names, and both need both directions.
#[doc(hidden)]
#[macro_export]
macro_rules! wit_conversions {
    ($wit:ident) => {
        $crate::wit_conversions!(@enum $crate::Kind, $wit::Kind, DateTime DateTime, Double Double, Int Int, Long Long, Bool Boolean, String Text, Guid Guid);
        $crate::wit_conversions!(@enum $crate::Severity, $wit::Severity, Info Info, Warning Warning, Error Error);
        $crate::wit_conversions!(@mirror $crate::Error, $wit::Error);
        $crate::wit_conversions!(@mirror $wit::Error, $crate::Error);

        impl From<$crate::Target> for $wit::Target {
            fn from($crate::Target { path, binding, parameters }: $crate::Target) -> Self {
                Self { path, binding, parameters }
            }
        }

        impl From<$wit::Target> for $crate::Target {
            fn from($wit::Target { path, binding, parameters }: $wit::Target) -> Self {
                Self { path, binding, parameters }
            }
        }

        impl From<$crate::Window> for $wit::Window {
            fn from(window: $crate::Window) -> Self {
                Self { start: window.start.0, end: window.end.0 }
            }
        }

        impl From<$wit::Window> for $crate::Window {
            fn from(window: $wit::Window) -> Self {
                Self { start: $crate::Ticks(window.start), end: $crate::Ticks(window.end) }
            }
        }

        impl From<&$crate::Schema> for $wit::Schema {
            fn from(schema: &$crate::Schema) -> Self {
                let field = |field: &$crate::Field| $wit::Field { name: field.name.clone(), kind: field.kind.into() };
                Self { fields: schema.fields.iter().map(field).collect(), time_axis: schema.time_axis.clone() }
            }
        }

        impl From<$wit::Schema> for $crate::Schema {
            fn from(schema: $wit::Schema) -> Self {
                let field = |field: $wit::Field| $crate::Field::new(field.name, field.kind.into());
                Self { fields: schema.fields.into_iter().map(field).collect(), time_axis: schema.time_axis }
            }
        }

        impl From<$crate::Value<'_>> for $wit::Scalar {
            fn from(value: $crate::Value<'_>) -> Self {
                match value {
                    $crate::Value::Null => Self::Null,
                    $crate::Value::DateTime(time) => Self::DateTime(time.0),
                    $crate::Value::Double(number) => Self::Double(number),
                    $crate::Value::Int(number) => Self::Integer(number),
                    $crate::Value::Bool(flag) => Self::Boolean(flag),
                    $crate::Value::String(text) => Self::Text(text.into_owned()),
                }
            }
        }

        impl From<$wit::Scalar> for $crate::Value<'static> {
            fn from(scalar: $wit::Scalar) -> Self {
                match scalar {
                    $wit::Scalar::Null => Self::Null,
                    $wit::Scalar::DateTime(ticks) => $crate::Ticks(ticks).into(),
                    $wit::Scalar::Double(number) => number.into(),
                    $wit::Scalar::Integer(number) => number.into(),
                    $wit::Scalar::Boolean(flag) => flag.into(),
                    $wit::Scalar::Text(text) => text.into(),
                }
            }
        }

        /// A table as the WIT carries it.
        pub(crate) fn columns(table: $crate::Table) -> Vec<$wit::Column> {
            let column = |$crate::Column { name, values, nulls }| {
                let values = match values {
                    $crate::Values::DateTime(cells) => $wit::Values::DateTime(cells.into_iter().map(|time| time.0).collect()),
                    $crate::Values::Double(cells) => $wit::Values::Double(cells),
                    $crate::Values::Int(cells) => $wit::Values::Int(cells),
                    $crate::Values::Long(cells) => $wit::Values::Long(cells),
                    $crate::Values::Bool(cells) => $wit::Values::Boolean(cells),
                    $crate::Values::String(cells) => $wit::Values::Text(cells),
                    $crate::Values::Guid(cells) => $wit::Values::Guid(cells.iter().map(ToString::to_string).collect()),
                };
                $wit::Column { name, values, nulls }
            };
            table.into_columns().into_iter().map(column).collect()
        }

        /// The table that columns from the other side make, if they make one.
        pub(crate) fn table(columns: Vec<$wit::Column>) -> Result<$crate::Table, $crate::Error> {
            let column = |$wit::Column { name, values, nulls }| {
                let guid = |(row, text): (usize, String)| match $crate::Uuid::try_parse(&text) {
                    Err(_) if nulls.get(row) != Some(&true) => Err($crate::Error::plugin(format!(
                        "row {row} of column {name:?} is not a GUID; write the hyphenated form"
                    ))),
                    parsed => Ok(parsed.unwrap_or_default()),
                };
                let values = match values {
                    $wit::Values::DateTime(cells) => $crate::Values::DateTime(cells.into_iter().map($crate::Ticks).collect()),
                    $wit::Values::Double(cells) => cells.into(),
                    $wit::Values::Int(cells) => cells.into(),
                    $wit::Values::Long(cells) => cells.into(),
                    $wit::Values::Boolean(cells) => cells.into(),
                    $wit::Values::Text(cells) => cells.into(),
                    $wit::Values::Guid(cells) => $crate::Values::Guid(cells.into_iter().enumerate().map(guid).collect::<Result<_, _>>()?),
                };
                Ok($crate::Column { name, values, nulls })
            };
            Ok($crate::Table::new(columns.into_iter().map(column).collect::<Result<_, $crate::Error>>()?)?)
        }
    };
    (@enum $ours:ty, $theirs:ty, $($our:ident $their:ident),*) => {
        impl From<$ours> for $theirs {
            fn from(value: $ours) -> Self {
                match value { $(<$ours>::$our => Self::$their,)* }
            }
        }

        impl From<$theirs> for $ours {
            fn from(value: $theirs) -> Self {
                match value { $(<$theirs>::$their => Self::$our,)* }
            }
        }
    };
    (@mirror $from:ty, $to:ty) => {
        impl From<$from> for $to {
            fn from(error: $from) -> Self {
                type Error = $from;
                match error {
                    Error::NotServed => Self::NotServed,
                    Error::Configuration(message) => Self::Configuration(message),
                    Error::Source(message) => Self::Source(message),
                    Error::Plugin(message) => Self::Plugin(message),
                }
            }
        }
    };
}

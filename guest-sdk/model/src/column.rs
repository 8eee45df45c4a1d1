use crate::{Field, Kind, Ticks, Uuid, Value};

/// A column's cells, all of one kind. A null cell holds a placeholder, which nothing reads.
#[derive(Clone, Debug, PartialEq)]
pub enum Values {
    /// Instants.
    DateTime(Vec<Ticks>),
    /// 64-bit floating-point numbers.
    Double(Vec<f64>),
    /// 32-bit integers.
    Int(Vec<i32>),
    /// 64-bit integers.
    Long(Vec<i64>),
    /// True or false.
    Bool(Vec<bool>),
    /// Text.
    String(Vec<String>),
    /// GUIDs.
    Guid(Vec<Uuid>),
}

/// Evaluates `$body` on the vector inside `$values`, whatever its kind.
macro_rules! with_cells {
    ($values:expr, $cells:ident => $body:expr) => {
        match $values {
            Values::DateTime($cells) => $body,
            Values::Double($cells) => $body,
            Values::Int($cells) => $body,
            Values::Long($cells) => $body,
            Values::Bool($cells) => $body,
            Values::String($cells) => $body,
            Values::Guid($cells) => $body,
        }
    };
}

macro_rules! kinds {
    ($($kind:ident($cell:ty)),*) => {
        impl Values {
            /// No cells of this kind.
            pub fn empty(kind: Kind) -> Self {
                match kind { $(Kind::$kind => Self::$kind(Vec::new()),)* }
            }

            /// What the cells hold.
            pub fn kind(&self) -> Kind {
                match self { $(Self::$kind(_) => Kind::$kind,)* }
            }

            /// Appends cells of the same kind. Callers have compared the kinds.
            fn append(&mut self, other: Self) {
                match (self, other) {
                    $((Self::$kind(cells), Self::$kind(more)) if cells.is_empty() => *cells = more,
                    (Self::$kind(cells), Self::$kind(mut more)) => cells.append(&mut more),)*
                    _ => {}
                }
            }
        }

        $(impl From<Vec<$cell>> for Values {
            fn from(cells: Vec<$cell>) -> Self {
                Self::$kind(cells)
            }
        })*
    };
}
kinds!(DateTime(Ticks), Double(f64), Int(i32), Long(i64), Bool(bool), String(String), Guid(Uuid));

impl Values {
    pub(crate) fn reserve(&mut self, more: usize) {
        _ = with_cells!(self, cells => cells.try_reserve_exact(more));
    }

    /// The number of cells.
    pub fn len(&self) -> usize {
        with_cells!(self, cells => cells.len())
    }

    /// Whether there are no cells.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

/// Named cells, some of which may be null.
#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    /// Matched case-sensitively.
    pub name: String,
    /// One cell per row.
    pub values: Values,
    /// One flag per row, true where the cell is null; or empty, when none is.
    pub nulls: Vec<bool>,
}

impl Column {
    /// A column without nulls.
    pub fn new(name: impl Into<String>, values: impl Into<Values>) -> Self {
        Self { name: name.into(), values: values.into(), nulls: Vec::new() }
    }

    /// A column in which `None` is null.
    pub fn nullable<T: Default>(name: impl Into<String>, cells: impl IntoIterator<Item = Option<T>>) -> Self
    where
        Vec<T>: Into<Values>,
    {
        let (nulls, values): (_, Vec<T>) =
            cells.into_iter().map(|cell| (cell.is_none(), cell.unwrap_or_default())).unzip();
        Self { nulls, ..Self::new(name, values) }.normalized()
    }

    /// `rows` nulls.
    pub fn all_null(field: &Field, rows: usize) -> Self {
        let mut values = Values::empty(field.kind);
        with_cells!(&mut values, cells => cells.resize_with(rows, Default::default));
        Self { name: field.name.clone(), values, nulls: vec![true; rows] }
    }

    /// The column's name and kind.
    pub fn field(&self) -> Field {
        Field::new(&self.name, self.values.kind())
    }

    /// Whether the cell in `row` is null.
    pub fn is_null(&self, row: usize) -> bool {
        self.nulls.get(row) == Some(&true)
    }

    /// The cell in `row`; null past the end.
    pub fn get(&self, row: usize) -> Value<'_> {
        let cell = match &self.values {
            _ if self.is_null(row) => None,
            Values::String(cells) => cells.get(row).map(|text| text.as_str().into()),
            values => with_cells!(values, cells => cells.get(row).cloned().map(Value::from)),
        };
        cell.unwrap_or(Value::Null)
    }

    /// The bytes of memory that the cells take.
    pub fn memory_size(&self) -> usize {
        let text = if let Values::String(cells) = &self.values { cells.iter().map(String::len).sum() } else { 0 };
        with_cells!(&self.values, cells => size_of_val(cells.as_slice())) + self.nulls.len() + text
    }

    /// Adds a cell. One of another kind counts as null, so convert it with [`Value::into_kind`] first.
    pub fn push(&mut self, cell: Value<'_>) {
        let row = self.values.len();
        match (&mut self.values, cell) {
            (Values::DateTime(cells), Value::DateTime(time)) => cells.push(time),
            (Values::Double(cells), Value::Double(number)) => cells.push(number),
            (Values::Int(cells), Value::Int(number)) => cells.extend(i32::try_from(number)),
            (Values::Long(cells), Value::Int(number)) => cells.push(number),
            (Values::Bool(cells), Value::Bool(flag)) => cells.push(flag),
            (Values::String(cells), Value::String(text)) => cells.push(text.into_owned()),
            (Values::Guid(cells), Value::String(text)) => cells.extend(text.parse::<Uuid>()),
            _ => {}
        }
        let is_null = self.values.len() == row;
        if is_null || !self.nulls.is_empty() {
            with_cells!(&mut self.values, cells => cells.resize_with(row + 1, Default::default));
            self.nulls.resize(row, false);
            self.nulls.push(is_null);
        }
    }

    /// Drops the flags if none is set, so that equal columns compare and encode alike.
    pub(crate) fn normalized(mut self) -> Self {
        if !self.nulls.contains(&true) {
            self.nulls = Vec::new();
        }
        self
    }

    pub(crate) fn append(&mut self, mut other: Self) {
        if !(self.nulls.is_empty() && other.nulls.is_empty()) {
            self.nulls.resize(self.values.len(), false);
            other.nulls.resize(other.values.len(), false);
            self.nulls.append(&mut other.nulls);
        }
        self.values.append(other.values);
    }

    pub(crate) fn take(&self, rows: &[usize]) -> Self {
        fn pick<T: Clone>(cells: &[T], rows: &[usize]) -> Vec<T> {
            rows.iter().filter_map(|&row| cells.get(row).cloned()).collect()
        }
        let values = with_cells!(&self.values, cells => pick(cells, rows).into());
        Self { name: self.name.clone(), values, nulls: pick(&self.nulls, rows) }.normalized()
    }
}

//! Rows in Arrow's streaming format.

use std::sync::Arc;

use anyhow::Context;
use arrow_array::{
    ArrayRef, BooleanArray, Float64Array, Int32Array, Int64Array, RecordBatch, StringArray, TimestampMicrosecondArray,
};
use arrow_ipc::writer::StreamWriter;
use arrow_schema::{Schema, SchemaRef};
use bulkhead_model::{Column, Field, Kind, Table, Value, Values};

/// Larger whole numbers are not all doubles.
const EXACT_INTEGERS: u64 = 1 << 53;

pub(crate) struct Writer {
    stream: StreamWriter<Vec<u8>>,
    schema: SchemaRef,
    fields: Vec<Field>,
}

impl Writer {
    pub(crate) fn start(fields: &[Field]) -> anyhow::Result<Self> {
        let field = |field: &Field| {
            arrow_schema::Field::new(&field.name, array(&Column::all_null(field, 0)).data_type().clone(), true)
        };
        let schema = Arc::new(Schema::new(Vec::from_iter(fields.iter().map(field))));
        Ok(Self { stream: StreamWriter::try_new(Vec::new(), &schema)?, schema, fields: fields.into() })
    }

    pub(crate) fn write(&mut self, table: Table) -> anyhow::Result<()> {
        let arrays =
            table.into_columns().into_iter().zip(&self.fields).map(|(column, field)| Ok(array(&widen(column, field)?)));
        Ok(self.stream.write(&RecordBatch::try_new(self.schema.clone(), arrays.collect::<anyhow::Result<_>>()?)?)?)
    }

    /// Writes a batch without rows.
    pub(crate) fn write_nothing(&mut self) -> anyhow::Result<()> {
        Ok(self.stream.write(&RecordBatch::new_empty(self.schema.clone()))?)
    }

    pub(crate) fn finish(&mut self) -> anyhow::Result<()> {
        Ok(self.stream.finish()?)
    }

    /// What has been written, and not yet taken from here.
    pub(crate) fn bytes(&mut self) -> &mut Vec<u8> {
        self.stream.get_mut()
    }
}

/// A column has one type for the whole stream, though the paths in it may differ.
fn widen(column: Column, field: &Field) -> anyhow::Result<Column> {
    if column.values.kind() == field.kind {
        return Ok(column);
    }
    let is_exact = |cell: &Value<'_>| !matches!((cell, field.kind), (Value::Int(number), Kind::Double) if number.unsigned_abs() > EXACT_INTEGERS);
    let mut wide = Column::all_null(field, 0);
    for row in 0..column.values.len() {
        let cell = Some(column.get(row)).filter(is_exact).and_then(|cell| cell.into_kind(field.kind));
        wide.push(cell.with_context(|| {
            format!("a value of {:?} is no exact {}; ask for its path alone", field.name, field.kind)
        })?);
    }
    Ok(wide)
}

/// Times are in microseconds, as nanoseconds reach only from the year 1677 to 2262.
fn array(column: &Column) -> ArrayRef {
    match &column.values {
        Values::DateTime(times) => {
            let times = cells(column, times).map(|time| Some(time?.unix_ticks().div_euclid(10)));
            Arc::new(TimestampMicrosecondArray::from_iter(times).with_timezone("UTC"))
        }
        Values::Double(numbers) => Arc::new(Float64Array::from_iter(cells(column, numbers).map(Option::<&_>::copied))),
        Values::Int(numbers) => Arc::new(Int32Array::from_iter(cells(column, numbers).map(Option::<&_>::copied))),
        Values::Long(numbers) => Arc::new(Int64Array::from_iter(cells(column, numbers).map(Option::<&_>::copied))),
        Values::Bool(flags) => Arc::new(BooleanArray::from_iter(cells(column, flags).map(Option::<&_>::copied))),
        Values::String(texts) => Arc::new(StringArray::from_iter(cells(column, texts))),
        Values::Guid(guids) => {
            Arc::new(StringArray::from_iter(cells(column, guids).map(|guid| Some(guid?.to_string()))))
        }
    }
}

fn cells<'a, T>(column: &Column, values: &'a [T]) -> impl Iterator<Item = Option<&'a T>> {
    values.iter().enumerate().map(|(row, value)| (!column.is_null(row)).then_some(value))
}

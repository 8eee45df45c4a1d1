//! `[RowCount, Columns]`, where each column is `[tag, [Name, Nulls, Cells]]`.

mod decode;
mod encode;

use bulkhead_model::Table;
pub(crate) use encode::RowEncoder;

use crate::{
    Problem, Record,
    msgpack::{Reader, Writer},
};

impl Record for Table {
    fn write(&self, writer: &mut Writer<'_>) {
        RowEncoder::new(writer.profile).write(writer, self);
    }

    fn read(reader: &mut Reader<'_>) -> Result<Self, Problem> {
        reader.record("the rows", decode::read_fields)
    }
}

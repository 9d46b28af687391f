//! A statement's parameters. Each states its type, so that no statement needs preparing.

use tokio_postgres::types::{ToSql, Type};

/// A statement's parameters. They are owned, since the statement runs on a task of its own.
pub(super) type Params = Vec<Param>;

pub(super) enum Param {
    Bytes(Option<Vec<u8>>),
    Number(Option<i64>),
    BytesArray(Vec<Option<Vec<u8>>>),
    NumberArray(Vec<Option<i64>>),
}

macro_rules! params {
    ($($value:expr),* $(,)?) => { vec![$($crate::postgres::params::Param::from($value)),*] };
}
pub(super) use params;

impl Param {
    pub(super) fn typed(&self) -> (&(dyn ToSql + Sync), Type) {
        match self {
            Self::Bytes(bytes) => (bytes, Type::BYTEA),
            Self::Number(number) => (number, Type::INT8),
            Self::BytesArray(array) => (array, Type::BYTEA_ARRAY),
            Self::NumberArray(array) => (array, Type::INT8_ARRAY),
        }
    }

    /// The size in bytes of a scalar value. Numbers are negligible, and count as 0.
    pub(super) fn size(&self) -> usize {
        if let Self::Bytes(Some(bytes)) = self { bytes.len() } else { 0 }
    }

    fn into_array(self) -> Self {
        match self {
            Self::Bytes(bytes) => Self::BytesArray(vec![bytes]),
            Self::Number(number) => Self::NumberArray(vec![number]),
            array => array,
        }
    }
}

/// Adds a row to `columns`, which are arrays. All rows must have the same types.
pub(super) fn add_row(columns: &mut Params, row: Params) {
    for (index, value) in row.into_iter().enumerate() {
        match (columns.get_mut(index), value) {
            (Some(Param::BytesArray(array)), Param::Bytes(bytes)) => array.push(bytes),
            (Some(Param::NumberArray(array)), Param::Number(number)) => array.push(number),
            (_, value) => columns.push(value.into_array()),
        }
    }
}

impl From<&[u8]> for Param {
    fn from(bytes: &[u8]) -> Self {
        Self::Bytes(Some(bytes.into()))
    }
}

impl From<Vec<u8>> for Param {
    fn from(bytes: Vec<u8>) -> Self {
        Self::Bytes(Some(bytes))
    }
}

/// Text is sent as `bytea`, since PostgreSQL's `text` type cannot hold NUL.
impl From<Option<&str>> for Param {
    fn from(text: Option<&str>) -> Self {
        Self::Bytes(text.map(Vec::from))
    }
}

impl From<i64> for Param {
    fn from(number: i64) -> Self {
        Self::Number(Some(number))
    }
}

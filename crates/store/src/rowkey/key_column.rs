//! One column of a rowkey, and the bytes of its values. The parent module has the rules.

use serde::{Deserialize, Serialize};

use crate::value::{ColumnReader, Datum, FormatError, UUID_BYTES, ValueType};

const PRESENT: u8 = 1;
const NULL: u8 = 2;
const ESCAPED_ZERO: [u8; 2] = [0, 0xff];
const TERMINATOR: [u8; 2] = [0, 1];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Direction {
    #[default]
    Ascending,
    Descending,
}

/// Which bytes of a text or binary value take part in comparisons.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Collation {
    /// All of them. The right choice for every other type, too.
    #[default]
    Exact,
    /// All but trailing spaces, as in char(n).
    PadSpace,
    /// All but the last two, which are a bare numeric's display scale.
    Numeric,
}

impl Collation {
    /// The bytes of `value` that count.
    pub fn significant(self, value: &[u8]) -> &[u8] {
        let length = match self {
            Self::Exact => value.len(),
            Self::PadSpace => value.iter().rposition(|byte| *byte != b' ').map_or(0, |last| last + 1),
            Self::Numeric => value.len().saturating_sub(2),
        };
        &value[..length]
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeyColumn {
    pub value_type: ValueType,
    pub collation: Collation,
    pub direction: Direction,
    /// This changes the encoding, so it is fixed for as long as the keys are stored.
    pub nullable: bool,
}

impl KeyColumn {
    /// An ascending column that is never NULL.
    pub fn new(value_type: ValueType) -> Self {
        Self { value_type, collation: Collation::Exact, direction: Direction::Ascending, nullable: false }
    }

    /// Appends the encoding of one value to `key`.
    pub fn append(&self, value: &Datum, key: &mut Vec<u8>) -> Result<(), FormatError> {
        match value {
            Datum::Bytes(bytes) => self.append_significant(self.collation.significant(bytes), key),
            Datum::Null if self.nullable => {
                key.push(self.directed(NULL));
                Ok(())
            }
            _ => self.framed(key, |key| self.append_fixed(value, key)),
        }
    }

    /// Appends the encoding of a text or binary value to which the collation has been applied already.
    #[inline]
    pub fn append_significant(&self, bytes: &[u8], key: &mut Vec<u8>) -> Result<(), FormatError> {
        self.framed(key, |key| {
            match (&self.value_type, self.collation) {
                (ValueType::Uuid, _) if bytes.len() == UUID_BYTES as usize => key.extend_from_slice(bytes),
                (ValueType::Text | ValueType::Binary, _) => append_escaped(bytes, key),
                _ => return Err(FormatError::Mismatch),
            }
            Ok(())
        })
    }

    /// The length of the encoded value that starts `key`.
    pub fn encoded_length(&self, key: &[u8]) -> usize {
        use ValueType as Type;
        let tag_bytes = usize::from(self.nullable);
        if self.nullable && key.first() == Some(&self.directed(NULL)) {
            return tag_bytes;
        }
        let length = match self.value_type {
            Type::Boolean => 1,
            Type::Int16 => 2,
            Type::Int32 | Type::UInt32 | Type::Date => 4,
            Type::Int64 | Type::Time | Type::Timestamp | Type::TimestampUtc | Type::Float32 | Type::Float64 => 8,
            Type::Decimal { .. } | Type::Interval | Type::Uuid => 16,
            Type::Text | Type::Binary | Type::List(_) => {
                let terminator = TERMINATOR.map(|byte| self.directed(byte));
                let mut pairs = key.get(tag_bytes..).unwrap_or_default().windows(terminator.len());
                pairs.position(|pair| pair == terminator).unwrap_or(key.len()) + terminator.len()
            }
        };
        key.len().min(tag_bytes + length)
    }

    fn directed(&self, byte: u8) -> u8 {
        if self.direction == Direction::Descending { !byte } else { byte }
    }

    #[inline]
    pub(super) fn append_row(&self, reader: &ColumnReader, row: usize, key: &mut Vec<u8>) -> Result<(), FormatError> {
        match reader.bytes(row) {
            Some(bytes) => self.append_significant(self.collation.significant(bytes), key),
            None => self.append(&reader.datum(row), key),
        }
    }

    /// Gives a value that `write` encodes in ascending order its tag and its direction.
    #[inline]
    fn framed(
        &self,
        key: &mut Vec<u8>,
        write: impl FnOnce(&mut Vec<u8>) -> Result<(), FormatError>,
    ) -> Result<(), FormatError> {
        if self.nullable {
            key.push(self.directed(PRESENT));
        }
        let start = key.len();
        write(key)?;
        if self.direction == Direction::Descending {
            key[start..].iter_mut().for_each(|byte| *byte = !*byte);
        }
        Ok(())
    }

    #[inline]
    fn append_fixed(&self, value: &Datum, key: &mut Vec<u8>) -> Result<(), FormatError> {
        fn narrow<T: TryFrom<i64>>(value: i64) -> Result<T, FormatError> {
            value.try_into().map_err(|_| FormatError::Mismatch)
        }
        use ValueType as Type;
        match (&self.value_type, value) {
            (Type::Boolean, Datum::Boolean(value)) => key.push((*value).into()),
            (Type::Int16, Datum::Int(value)) => key.extend((narrow::<i16>(*value)? ^ i16::MIN).to_be_bytes()),
            (Type::Int32 | Type::Date, Datum::Int(value)) => {
                key.extend((narrow::<i32>(*value)? ^ i32::MIN).to_be_bytes());
            }
            (Type::UInt32, Datum::Int(value)) => key.extend(narrow::<u32>(*value)?.to_be_bytes()),
            (Type::Int64 | Type::Time | Type::Timestamp | Type::TimestampUtc, Datum::Int(value)) => {
                key.extend((value ^ i64::MIN).to_be_bytes());
            }
            (Type::Float32 | Type::Float64, Datum::Float(value)) => key.extend(ordered_bits(*value).to_be_bytes()),
            (Type::Decimal { .. }, Datum::Decimal(value)) => key.extend((value ^ i128::MIN).to_be_bytes()),
            (Type::Interval, Datum::Interval(value)) => {
                key.extend((value.total_nanoseconds() ^ i128::MIN).to_be_bytes());
            }
            (Type::List(_), _) => return Err(FormatError::Unsupported(self.value_type.data_type())),
            _ => return Err(FormatError::Mismatch),
        }
        Ok(())
    }
}

/// Both widths are encoded as doubles, so that a double can bound a column of either.
fn ordered_bits(value: f64) -> u64 {
    if value.is_nan() {
        return u64::MAX;
    }
    // Adding zero turns -0 into 0.
    let bits = (value + 0.0).to_bits();
    if bits >> 63 == 1 { !bits } else { bits | 1 << 63 }
}

#[inline]
fn append_escaped(bytes: &[u8], key: &mut Vec<u8>) {
    let mut pieces = bytes.split(|byte| *byte == 0);
    key.extend_from_slice(pieces.next().unwrap_or_default());
    for piece in pieces {
        key.extend(ESCAPED_ZERO);
        key.extend_from_slice(piece);
    }
    key.extend(TERMINATOR);
}

//! PostgreSQL's types, and the Arrow form of each.
//!
//! Invariant: a [`Type`] alone decides the Arrow type of its values. That form is stored, and embedders see it.

mod catalog;
mod names;

use std::sync::Arc;

use arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType, Field, FieldRef, IntervalUnit, TimeUnit};
use datafusion::common::ScalarValue;
use serde::{Deserialize, Serialize};

pub use catalog::{Category, TypeEntry};

/// Part of the stored format, as are [`Modifier`] and [`Reg`]. The catalog stores a variant's name and a dynamic cell
/// its position, so rename none, and add new ones at the end.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Type {
    Bool,
    Int2,
    Int4,
    Int8,
    Float4,
    Float8,
    Numeric,
    Text,
    Varchar,
    /// `char(n)`: padded with spaces, which comparisons ignore.
    Bpchar,
    Name,
    /// The catalogs' one-byte `"char"`.
    Char,
    Bytea,
    Date,
    Time,
    Timestamp,
    Timestamptz,
    Interval,
    Uuid,
    Json,
    Jsonb,
    Oid,
    Xid,
    /// An OID that is read and written as its object's name.
    Reg(Reg),
    /// A `smallint[]` that is subscripted from 0 and written with spaces.
    Int2Vector,
    /// An `oid[]` that is subscripted from 0 and written with spaces.
    OidVector,
    AclItem,
    /// `pg_node_tree`: a stored expression, as SQL text.
    NodeTree,
    Void,
    /// A quoted literal, NULL or parameter whose use has yet to decide its type.
    Unknown,
    /// Arrays have one dimension and start at 1.
    Array(Arc<Type>),
    Record(Arc<[(String, Type)]>),
    /// A base type with a limit. Match on [`Type::base`] to see through it.
    Modified(Arc<Type>, Modifier),
    /// In a routine's signature: any type, left as it is.
    Any,
    /// In a signature: any type, but one throughout, and the element type of [`Type::AnyArray`].
    AnyElement,
    AnyArray,
    AnyNonArray,
    /// In a signature: arguments that are cast to their common type, the element type of [`Type::AnyCompatibleArray`].
    AnyCompatible,
    AnyCompatibleArray,
    AnyRecord,
    JsonPath,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Modifier {
    /// The most characters of a `varchar(n)`; the exact number of a `char(n)`.
    Length(u32),
    /// Digits of a second's fraction.
    Precision(u8),
    /// `numeric(precision, scale)`.
    Digits { precision: u16, scale: i16 },
    /// A computed `numeric` whose every value has this scale, so it is held as a decimal. Clients see plain `numeric`.
    KnownScale { precision: u8, scale: i8 },
    /// Phoenix's `UNSIGNED_*`: negative values are refused.
    Unsigned,
}

/// The kinds of catalog object that have an OID alias type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Reg {
    Class,
    Type,
    Proc,
    Procedure,
    Oper,
    Operator,
    Namespace,
    Role,
    Collation,
    Config,
}

/// PostgreSQL counts a length word into the typmods of strings and numerics.
const TYPMOD_HEADER: i32 = 4;
/// A numeric's typmod holds its scale in these bits, as two's complement.
const SCALE_BITS: i32 = 0x7ff;
/// An interval's typmod holds the fields it keeps above its precision. This is all of them.
const ALL_INTERVAL_FIELDS: i32 = 0x7fff << 16;

impl Type {
    /// An array of this type.
    pub fn array(self) -> Self {
        Self::Array(Arc::new(self))
    }

    pub fn record<N: Into<String>>(fields: impl IntoIterator<Item = (N, Self)>) -> Self {
        Self::Record(fields.into_iter().map(|(name, ty)| (name.into(), ty)).collect())
    }

    pub(crate) fn modified(self, modifier: Modifier) -> Self {
        Self::Modified(Arc::new(self), modifier)
    }

    pub(crate) fn known_scale(precision: u8, scale: i8) -> Self {
        Self::Numeric.modified(Modifier::KnownScale { precision, scale })
    }

    /// This type without its own modifier. An array's elements keep theirs.
    pub fn base(&self) -> &Self {
        match self {
            Self::Modified(base, _) => base,
            _ => self,
        }
    }

    pub fn modifier(&self) -> Option<Modifier> {
        match self {
            Self::Modified(_, modifier) => Some(*modifier),
            _ => None,
        }
    }

    /// This type without modifiers, an array's included. The Arrow form of a numeric may differ from this type's.
    pub fn plain(&self) -> Self {
        match self.base() {
            Self::Array(element) => element.plain().array(),
            base => base.clone(),
        }
    }

    /// This type as a function returns it: without modifiers that clients see, but in the same Arrow form.
    pub fn computed(&self) -> Self {
        match (self, self.decimal()) {
            (_, Some((precision, scale))) => Self::known_scale(precision, scale),
            (Self::Array(element), _) => element.computed().array(),
            _ => self.plain(),
        }
    }

    /// The type of a table's or view's column that is made from an expression of this type.
    pub fn for_column(&self) -> Self {
        match self {
            Self::Unknown => Self::Text,
            Self::Modified(_, Modifier::KnownScale { .. }) => Self::Numeric,
            Self::Array(element) => element.for_column().array(),
            _ => self.clone(),
        }
    }

    /// The element type of an array or vector.
    pub fn element(&self) -> Option<&Self> {
        match self {
            Self::Array(element) => Some(element),
            Self::Int2Vector => Some(&Self::Int2),
            Self::OidVector => Some(&Self::Oid),
            _ => None,
        }
    }

    /// The subscript of an array's or vector's first element.
    pub fn lower_bound(&self) -> i32 {
        i32::from(!matches!(self, Self::Int2Vector | Self::OidVector))
    }

    pub fn is_integer(&self) -> bool {
        matches!(self.base(), Self::Int2 | Self::Int4 | Self::Int8)
    }

    pub fn is_string(&self) -> bool {
        matches!(self.base(), Self::Text | Self::Varchar | Self::Bpchar | Self::Name)
    }

    /// The precision and scale of a numeric that is held as an Arrow decimal.
    pub fn decimal(&self) -> Option<(u8, i8)> {
        match self.modifier()? {
            Modifier::KnownScale { precision, scale } => Some((precision, scale)),
            Modifier::Digits { precision, scale } => {
                let fits = precision <= DECIMAL128_MAX_PRECISION.into() && (0..=precision as i16).contains(&scale);
                fits.then_some((precision as u8, scale as i8))
            }
            _ => None,
        }
    }

    /// The precision and scale of a decimal that holds every value of this type.
    pub(crate) fn digits(&self) -> Option<(u8, i8)> {
        match self.base() {
            Self::Int2 => Some((5, 0)),
            Self::Int4 => Some((10, 0)),
            Self::Int8 => Some((19, 0)),
            _ => self.decimal(),
        }
    }

    pub fn arrow_type(&self) -> DataType {
        use Type::*;
        match self {
            Bool => DataType::Boolean,
            Int2 => DataType::Int16,
            Int4 => DataType::Int32,
            Int8 => DataType::Int64,
            Float4 => DataType::Float32,
            Float8 => DataType::Float64,
            Numeric | Bytea => DataType::BinaryView,
            Text | Varchar | Bpchar | Name | Char | Json | Jsonb | JsonPath | AclItem | NodeTree | Void | Unknown => {
                DataType::Utf8View
            }
            Date => DataType::Date32,
            Time => DataType::Time64(TimeUnit::Microsecond),
            Timestamp => DataType::Timestamp(TimeUnit::Microsecond, None),
            Timestamptz => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
            Interval => DataType::Interval(IntervalUnit::MonthDayNano),
            Uuid => DataType::FixedSizeBinary(16),
            Oid | Xid | Reg(_) => DataType::UInt32,
            Int2Vector => DataType::List(Int2.field("item")),
            OidVector => DataType::List(Oid.field("item")),
            Array(element) => DataType::List(element.field("item")),
            Record(fields) => DataType::Struct(fields.iter().map(|(name, ty)| ty.field(name)).collect()),
            Modified(base, _) => match self.decimal() {
                Some((precision, scale)) => DataType::Decimal128(precision, scale),
                None => base.arrow_type(),
            },
            Any | AnyElement | AnyArray | AnyNonArray | AnyCompatible | AnyCompatibleArray | AnyRecord => {
                DataType::Null
            }
        }
    }

    /// The type that best holds values of an Arrow type from outside. Its own Arrow form may be a cast away.
    pub fn from_arrow(data_type: &DataType) -> Option<Self> {
        use DataType::*;
        Some(match data_type {
            Null => Self::Unknown,
            Boolean => Self::Bool,
            Int8 | Int16 | UInt8 => Self::Int2,
            Int32 | UInt16 => Self::Int4,
            Int64 | UInt32 => Self::Int8,
            UInt64 => Self::Numeric.modified(Modifier::Digits { precision: 20, scale: 0 }),
            Float16 | Float32 => Self::Float4,
            Float64 => Self::Float8,
            Decimal32(precision, scale) | Decimal64(precision, scale) | Decimal128(precision, scale) => {
                let ty = Self::from_name("numeric", &[(*precision).into(), (*scale).into()]).ok()?;
                ty.decimal().and(Some(ty))?
            }
            Utf8 | LargeUtf8 | Utf8View => Self::Text,
            Binary | LargeBinary | BinaryView => Self::Bytea,
            FixedSizeBinary(16) => Self::Uuid,
            Date32 | Date64 => Self::Date,
            Time32(_) | Time64(_) => Self::Time,
            Timestamp(_, None) => Self::Timestamp,
            Timestamp(_, Some(_)) => Self::Timestamptz,
            Interval(_) | Duration(_) => Self::Interval,
            List(item) | LargeList(item) if !item.data_type().is_nested() => {
                Self::from_arrow(item.data_type())?.array()
            }
            Dictionary(_, values) => Self::from_arrow(values)?,
            _ => return None,
        })
    }

    /// A nullable Arrow field of this type.
    pub fn field(&self, name: impl Into<String>) -> FieldRef {
        Arc::new(Field::new(name, self.arrow_type(), true))
    }

    pub fn null(&self) -> ScalarValue {
        ScalarValue::try_from(self.arrow_type()).unwrap_or(ScalarValue::Null)
    }

    /// The modifier as the catalogs and the wire carry it; -1 for none.
    pub fn typmod(&self) -> i32 {
        match self {
            Self::Array(element) => element.typmod(),
            Self::Modified(base, modifier) => match *modifier {
                Modifier::Length(length) => length as i32 + TYPMOD_HEADER,
                Modifier::Precision(digits) if **base == Self::Interval => ALL_INTERVAL_FIELDS | i32::from(digits),
                Modifier::Precision(digits) => digits.into(),
                Modifier::Digits { precision, scale } => {
                    (i32::from(precision) << 16 | i32::from(scale) & SCALE_BITS) + TYPMOD_HEADER
                }
                Modifier::KnownScale { .. } | Modifier::Unsigned => -1,
            },
            _ => -1,
        }
    }

    /// The inverse of [`Type::typmod`]. A typmod that means nothing for this type is left out.
    pub fn with_typmod(&self, typmod: i32) -> Self {
        let base = self.base();
        let packed = typmod.saturating_sub(TYPMOD_HEADER);
        let modifiers = match base {
            _ if typmod < 0 => return self.plain(),
            Self::Array(element) => return element.with_typmod(typmod).array(),
            Self::Numeric => vec![packed >> 16, ((packed & SCALE_BITS) ^ 1024) - 1024],
            Self::Varchar | Self::Bpchar => vec![packed],
            _ => vec![typmod & 0xffff],
        };
        base.clone().with_modifiers(&modifiers).unwrap_or_else(|_| base.clone())
    }
}

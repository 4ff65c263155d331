//! The rows of `pg_type`: the OIDs, names and categories that PostgreSQL gives the types that Bennu has.

use super::{Reg, Type};

/// PostgreSQL's `typcategory`, which steers overload resolution. The discriminant is its letter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Category {
    Array = b'A',
    Boolean = b'B',
    DateTime = b'D',
    Numeric = b'N',
    Pseudo = b'P',
    String = b'S',
    Timespan = b'T',
    User = b'U',
    Unknown = b'X',
    Internal = b'Z',
}

/// A type that is not an array of another.
#[derive(Debug)]
pub struct TypeEntry {
    pub ty: Type,
    pub oid: u32,
    /// 0 if there is no array of it.
    pub array_oid: u32,
    /// `typname`, such as `int4`.
    pub name: &'static str,
    /// As `format_type` and messages spell it, such as `integer`.
    pub sql_name: &'static str,
    /// `typlen`: bytes in PostgreSQL's own storage, or negative if they vary.
    pub length: i16,
    pub category: Category,
    /// What `in`, `out`, `recv` and `send` follow in the names of its I/O functions. Drivers choose decoders by them.
    pub io_prefix: &'static str,
}

macro_rules! entries {
    ($($ty:expr, $oid:literal $array:literal $name:literal $sql:literal $category:ident $length:literal $io:literal;)*) => {
        [$(TypeEntry {
            ty: $ty,
            oid: $oid,
            array_oid: $array,
            name: $name,
            sql_name: $sql,
            length: $length,
            category: Category::$category,
            io_prefix: $io,
        },)*]
    };
}

static ENTRIES: [TypeEntry; 47] = entries! {
    Type::Unknown, 705 0 "unknown" "unknown" Unknown -2 "unknown";
    Type::Int4, 23 1007 "int4" "integer" Numeric 4 "int4";
    Type::Text, 25 1009 "text" "text" String -1 "text";
    Type::Int8, 20 1016 "int8" "bigint" Numeric 8 "int8";
    Type::Bool, 16 1000 "bool" "boolean" Boolean 1 "bool";
    Type::Int2, 21 1005 "int2" "smallint" Numeric 2 "int2";
    Type::Float4, 700 1021 "float4" "real" Numeric 4 "float4";
    Type::Float8, 701 1022 "float8" "double precision" Numeric 8 "float8";
    Type::Numeric, 1700 1231 "numeric" "numeric" Numeric -1 "numeric_";
    Type::Varchar, 1043 1015 "varchar" "character varying" String -1 "varchar";
    Type::Bpchar, 1042 1014 "bpchar" "character" String -1 "bpchar";
    Type::Name, 19 1003 "name" "name" String 64 "name";
    Type::Char, 18 1002 "char" "\"char\"" Internal 1 "char";
    Type::Bytea, 17 1001 "bytea" "bytea" User -1 "bytea";
    Type::Date, 1082 1182 "date" "date" DateTime 4 "date_";
    Type::Time, 1083 1183 "time" "time without time zone" DateTime 8 "time_";
    Type::Timestamp, 1114 1115 "timestamp" "timestamp without time zone" DateTime 8 "timestamp_";
    Type::Timestamptz, 1184 1185 "timestamptz" "timestamp with time zone" DateTime 8 "timestamptz_";
    Type::Interval, 1186 1187 "interval" "interval" Timespan 16 "interval_";
    Type::Uuid, 2950 2951 "uuid" "uuid" User 16 "uuid_";
    Type::Json, 114 199 "json" "json" User -1 "json_";
    Type::Jsonb, 3802 3807 "jsonb" "jsonb" User -1 "jsonb_";
    Type::JsonPath, 4072 4073 "jsonpath" "jsonpath" User -1 "jsonpath_";
    Type::Oid, 26 1028 "oid" "oid" Numeric 4 "oid";
    Type::Xid, 28 1011 "xid" "xid" User 4 "xid";
    Type::Reg(Reg::Class), 2205 2210 "regclass" "regclass" Numeric 4 "regclass";
    Type::Reg(Reg::Type), 2206 2211 "regtype" "regtype" Numeric 4 "regtype";
    Type::Reg(Reg::Proc), 24 1008 "regproc" "regproc" Numeric 4 "regproc";
    Type::Reg(Reg::Procedure), 2202 2207 "regprocedure" "regprocedure" Numeric 4 "regprocedure";
    Type::Reg(Reg::Oper), 2203 2208 "regoper" "regoper" Numeric 4 "regoper";
    Type::Reg(Reg::Operator), 2204 2209 "regoperator" "regoperator" Numeric 4 "regoperator";
    Type::Reg(Reg::Namespace), 4089 4090 "regnamespace" "regnamespace" Numeric 4 "regnamespace";
    Type::Reg(Reg::Role), 4096 4097 "regrole" "regrole" Numeric 4 "regrole";
    Type::Reg(Reg::Collation), 4191 4192 "regcollation" "regcollation" Numeric 4 "regcollation";
    Type::Reg(Reg::Config), 3734 3735 "regconfig" "regconfig" Numeric 4 "regconfig";
    Type::Int2Vector, 22 1006 "int2vector" "int2vector" Array -1 "int2vector";
    Type::OidVector, 30 1013 "oidvector" "oidvector" Array -1 "oidvector";
    Type::AclItem, 1033 1034 "aclitem" "aclitem" User 12 "aclitem";
    Type::NodeTree, 194 0 "pg_node_tree" "pg_node_tree" Internal -1 "pg_node_tree_";
    Type::Void, 2278 0 "void" "void" Pseudo 4 "void_";
    Type::AnyRecord, 2249 2287 "record" "record" Pseudo -1 "record_";
    Type::Any, 2276 0 "any" "\"any\"" Pseudo 4 "any_";
    Type::AnyElement, 2283 0 "anyelement" "anyelement" Pseudo 4 "anyelement_";
    Type::AnyArray, 2277 0 "anyarray" "anyarray" Pseudo -1 "anyarray_";
    Type::AnyNonArray, 2776 0 "anynonarray" "anynonarray" Pseudo 4 "anynonarray_";
    Type::AnyCompatible, 5077 0 "anycompatible" "anycompatible" Pseudo 4 "anycompatible_";
    Type::AnyCompatibleArray, 5078 0 "anycompatiblearray" "anycompatiblearray" Pseudo -1 "anycompatiblearray_";
};

impl TypeEntry {
    pub fn all() -> &'static [Self] {
        &ENTRIES
    }
}

impl Type {
    /// This type's entry, or that of an array's elements.
    pub fn entry(&self) -> &'static TypeEntry {
        match self.base() {
            Self::Array(element) => element.entry(),
            Self::Record(_) => Self::AnyRecord.entry(),
            base => ENTRIES.iter().find(|entry| entry.ty == *base).unwrap_or(&ENTRIES[0]),
        }
    }

    pub fn oid(&self) -> u32 {
        match self {
            Self::Array(_) => self.entry().array_oid,
            _ => self.entry().oid,
        }
    }

    pub fn from_oid(oid: u32) -> Option<Self> {
        let entry = ENTRIES.iter().find(|entry| oid != 0 && (entry.oid == oid || entry.array_oid == oid))?;
        Some(if entry.oid == oid { entry.ty.clone() } else { entry.ty.clone().array() })
    }

    /// `typlen`, as a row description carries it.
    pub fn length(&self) -> i16 {
        match self {
            Self::Array(_) => -1,
            _ => self.entry().length,
        }
    }

    pub fn category(&self) -> Category {
        match self {
            Self::Array(_) => Category::Array,
            _ => self.entry().category,
        }
    }

    /// Whether overload resolution favours this type within its category.
    pub fn is_preferred(&self) -> bool {
        matches!(self.base(), Self::Bool | Self::Text | Self::Oid | Self::Float8 | Self::Timestamptz | Self::Interval)
    }
}

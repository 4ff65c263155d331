//! Named constraints. NOT NULL is a property of the column instead.

use bennu_store::ColumnId;
use serde::{Deserialize, Serialize};

use super::{Expression, Oid, Table};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Constraint {
    pub oid: Oid,
    pub name: String,
    pub rule: Rule,
    /// False after `NOT VALID`: new writes obey the rule, but older rows have not been checked.
    pub validated: bool,
    pub comment: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rule {
    /// The rowkey enforces it. Clients expect an index behind a key, so the catalogs show one under this OID.
    PrimaryKey {
        index: Oid,
    },
    /// The table's unique index with this OID, and the constraint's name, enforces it.
    Unique {
        index: Oid,
    },
    Check(Expression),
    ForeignKey(ForeignKey),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ForeignKey {
    pub columns: Vec<ColumnId>,
    pub parent: Oid,
    /// Pairs with `columns`. They are the columns of the parent's key or of `parent_index`, in any order.
    pub parent_columns: Vec<ColumnId>,
    /// The parent's unique index on those columns, or `None` if they are its primary key.
    pub parent_index: Option<Oid>,
    /// `MATCH FULL`: the columns are either all NULL or all present.
    pub match_full: bool,
    pub on_delete: ReferentialAction,
    pub on_update: ReferentialAction,
    pub timing: Timing,
}

/// When a foreign key is checked. Its actions are never put off.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Timing {
    /// At the end of each statement.
    #[default]
    NotDeferrable,
    /// The same, unless SET CONSTRAINTS defers it.
    Immediate,
    /// At commit, unless SET CONSTRAINTS makes it immediate.
    Deferred,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReferentialAction {
    #[default]
    NoAction,
    Restrict,
    Cascade,
    SetNull,
    SetDefault,
}

impl Constraint {
    pub fn new(oid: Oid, name: String, rule: Rule) -> Self {
        Self { oid, name, rule, validated: true, comment: None }
    }

    /// The index that goes with a primary key or a unique constraint.
    pub fn index(&self) -> Option<Oid> {
        match self.rule {
            Rule::PrimaryKey { index } | Rule::Unique { index } => Some(index),
            Rule::Check(_) | Rule::ForeignKey(_) => None,
        }
    }

    pub fn check(&self) -> Option<&Expression> {
        if let Rule::Check(condition) = &self.rule { Some(condition) } else { None }
    }

    pub fn foreign_key(&self) -> Option<&ForeignKey> {
        if let Rule::ForeignKey(key) = &self.rule { Some(key) } else { None }
    }

    /// Only a foreign key can be deferred.
    pub fn timing(&self) -> Timing {
        self.foreign_key().map_or(Timing::NotDeferrable, |key| key.timing)
    }

    /// The columns of `table`, which has this constraint, that it constrains.
    pub fn columns(&self, table: &Table) -> Vec<ColumnId> {
        match &self.rule {
            Rule::PrimaryKey { .. } => table.key.iter().map(|part| part.column).collect(),
            Rule::Unique { index } => table.index(*index).and_then(|index| index.plain_columns()).unwrap_or_default(),
            Rule::Check(condition) => condition.columns.clone(),
            Rule::ForeignKey(key) => key.columns.clone(),
        }
    }
}

impl ReferentialAction {
    pub const WORDS: [(&str, Self); 5] = [
        ("NO ACTION", Self::NoAction),
        ("RESTRICT", Self::Restrict),
        ("CASCADE", Self::Cascade),
        ("SET NULL", Self::SetNull),
        ("SET DEFAULT", Self::SetDefault),
    ];

    pub fn words(self) -> &'static str {
        Self::WORDS[self as usize].0
    }
}

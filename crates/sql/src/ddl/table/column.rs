//! Turning a column's definition into a column of a table.

use bennu_pg::{Error, Result, Type, bail, error};
use bennu_store::ColumnId;
use datafusion::logical_expr::Volatility;
use sqlparser::ast;

use crate::bind::{Clause, type_of};
use crate::catalog::{Column, ColumnDefault, DynamicColumn, Family, Identity, Sequence, Table};
use crate::ddl::change::CatalogChange;
use crate::ddl::expression::{relabel, volatility};
use crate::syntax::ddl::{ColumnDefinition, ColumnName, DefaultDefinition, SequenceOption};

/// PostgreSQL's limit, which clients count on when they hold a column's number in 16 bits. Dropped columns count.
const COLUMNS_MAX: u32 = 1600;

/// PostgreSQL's own hidden columns.
const SYSTEM_COLUMNS: [&str; 6] = ["ctid", "tableoid", "xmin", "xmax", "cmin", "cmax"];

/// Refuses a name that another column of the family has, or that none may have.
pub(super) fn check_name_is_free(table: &Table, family: usize, name: &str) -> Result<()> {
    DynamicColumn::check_name(name)?;
    if SYSTEM_COLUMNS.contains(&name) {
        bail!(DuplicateColumn, "column name \"{name}\" conflicts with a system column name");
    }
    if table.columns.iter().any(|column| {
        (column.family == family && column.name == name)
            || (family == 0 && column.family != 0 && column.label == name && column.name != name)
    }) {
        bail!(DuplicateColumn, "column \"{name}\" of relation \"{}\" already exists", table.name());
    }
    Ok(())
}

/// Refuses a type that only values in flight can have.
pub fn check_storable(name: &str, ty: &Type) -> Result<()> {
    match ty.element().unwrap_or(ty).base() {
        Type::Array(_) => Err(Error::unsupported("an array of more than one dimension")),
        element if element.category() == bennu_pg::Category::Pseudo || *element == Type::Unknown => {
            bail!(InvalidTableDefinition, "column \"{name}\" has pseudo-type {ty}")
        }
        _ => Ok(()),
    }
}

/// Appends a nullable column with no default, and its family if that is new.
pub fn append(table: &mut Table, name: &ColumnName, ty: Type) -> Result<ColumnId> {
    let family = match &name.family {
        None => 0,
        Some(family) => table.find_family(family).unwrap_or_else(|| {
            table.families.push(Family::new(family));
            table.families.len() - 1
        }),
    };
    check_name_is_free(table, family, &name.name)?;
    check_storable(&name.name, &ty)?;
    if table.last_column.0 >= COLUMNS_MAX {
        bail!(TooManyColumns, "tables can have at most {COLUMNS_MAX} columns");
    }
    table.last_column.0 += 1;
    let has_namesake = table.columns.iter().any(|column| column.name == name.name);
    table.columns.push(Column { family, ..Column::new(table.last_column, &name.name, ty) });
    if has_namesake {
        relabel(table)?;
    }
    Ok(table.last_column)
}

/// The integer type that `serial` or its like stands for.
fn serial_type(ty: &ast::DataType) -> Option<Type> {
    let ast::DataType::Custom(name, _) = ty else { return None };
    match name.to_string().to_lowercase().as_str() {
        "smallserial" | "serial2" => Some(Type::Int2),
        "serial" | "serial4" => Some(Type::Int4),
        "bigserial" | "serial8" => Some(Type::Int8),
        _ => None,
    }
}

/// Appends a column as defined, but for its default, which may read columns that are yet to come.
pub(super) fn declare(table: &mut Table, name: &ColumnName, definition: &ColumnDefinition) -> Result<ColumnId> {
    if let ast::DataType::Array(ast::ArrayElemTypeDef::SquareBracket(element, _)) = &definition.ty
        && serial_type(element).is_some()
    {
        return Err(Error::unsupported("an array of serial"));
    }
    let ty = serial_type(&definition.ty).map_or_else(|| type_of(&definition.ty), Ok)?;
    let id = append(table, name, ty)?;
    table.column_mut(id)?.nullable = definition.nullable.unwrap_or(true);
    Ok(id)
}

impl CatalogChange<'_> {
    /// Gives a declared column its default. Returns the sequence that it needs, to be put after the table is.
    pub fn define_default(
        &self,
        table: &mut Table,
        id: ColumnId,
        definition: &ColumnDefinition,
    ) -> Result<Option<Sequence>> {
        let column = table.column_mut(id)?.clone();
        let is_serial = serial_type(&definition.ty).is_some();
        let (identity, options) = match &definition.default {
            Some(_) if is_serial => {
                bail!(SyntaxError, "multiple default values specified for column \"{}\"", column.name)
            }
            None if is_serial => (None, &[][..]),
            None => return Ok(None),
            Some(DefaultDefinition::Identity(identity, options)) => (Some(*identity), options.as_slice()),
            Some(DefaultDefinition::Expression(written)) => {
                table.column_mut(id)?.default = self.default(table, &column, written)?;
                return Ok(None);
            }
            Some(DefaultDefinition::Generated(written)) => {
                table.column_mut(id)?.default = Some(self.generated(table, &column, written)?);
                return Ok(None);
            }
        };
        if definition.nullable == Some(true) {
            bail!(SyntaxError, "conflicting NULL/NOT NULL declarations for column \"{}\"", column.name);
        }
        self.count_by_sequence(table, id, identity, options).map(Some)
    }

    /// Makes a column serial, or an identity.
    pub fn count_by_sequence(
        &self,
        table: &mut Table,
        id: ColumnId,
        identity: Option<Identity>,
        options: &[SequenceOption],
    ) -> Result<Sequence> {
        let column = table.column_mut(id)?.clone();
        if !column.ty.is_integer() {
            bail!(InvalidParameterValue, "identity column type must be smallint, integer, or bigint");
        }
        let sequence = self.owned_sequence(table, &column, options)?;
        let default = Some(ColumnDefault::Sequence(sequence.header.oid));
        *table.column_mut(id)? = Column { default, identity, nullable: false, ..column };
        Ok(sequence)
    }

    fn generated(&self, table: &Table, column: &Column, written: &ast::Expr) -> Result<ColumnDefault> {
        let (stored, value) = self.column_value(table, column, written, Clause::Generated)?;
        if volatility(&value) != Volatility::Immutable {
            return Err(error!(InvalidObjectDefinition, "generation expression is not immutable"));
        }
        Ok(ColumnDefault::Generated(stored))
    }
}

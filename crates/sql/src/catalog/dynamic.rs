//! Dynamic columns, which have no entry in the catalog: a statement names one with its type.
//!
//! ```text
//! stored value := the type that it was written with | the value's byte form
//! ```

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BinaryViewArray, BinaryViewBuilder, StringViewArray, new_null_array};
use arrow::compute::interleave;
use bennu_pg::{CastContext, ColumnEncoder, Error, Format, Result, Session, Type, bail, cast_array, error};
use bennu_store::FamilyId;
use bennu_store::value::{ColumnBuilder, ColumnReader, ValueType};

use super::Table;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DynamicColumn {
    pub family: FamilyId,
    pub name: Arc<str>,
    pub ty: Type,
}

impl Table {
    /// The family of a dynamic column. Without a name, it is the default one.
    pub fn dynamic_family(&self, family: Option<&str>) -> Result<FamilyId> {
        match family.map_or(Some(0), |family| self.find_family(family)) {
            Some(position) => Ok(FamilyId(position as u32)),
            None => bail!(
                UndefinedColumn,
                "family \"{}\" of relation \"{}\" does not exist",
                family.unwrap_or_default(),
                self.name()
            ),
        }
    }

    pub fn family_name(&self, family: FamilyId) -> &str {
        &self.families[family.0 as usize].name
    }

    /// `family.name` if a declared column has the bare name.
    pub fn dynamic_label(&self, family: FamilyId, name: &str) -> String {
        let is_taken = self.columns.iter().any(|column| column.name == name);
        if is_taken { format!("{}.{name}", self.family_name(family)) } else { name.to_owned() }
    }
}

/// The columns that `versions()`, `cells()` and `changes()` add.
const RESERVED: [&str; 10] =
    ["_ts", "_version", "_written", "_family", "_column", "_value", "_commit_ts", "_op", "_before", "_after"];

impl DynamicColumn {
    /// Refuses the names that no cell may have, declared or not.
    pub fn check_name(name: &str) -> Result<()> {
        if RESERVED.contains(&name) {
            bail!(DuplicateColumn, "column name \"{name}\" conflicts with a system column name");
        }
        Ok(())
    }

    /// For a name that the table, or the view that it is seen through, does not show.
    pub fn new(table: &Table, family: Option<&str>, name: &str, ty: Type) -> Result<Self> {
        Self::check_name(name)?;
        if table.find_column(family, name)?.is_some() {
            bail!(UndefinedColumn, "column \"{name}\" of table \"{}\" is not in the view", table.name());
        }
        if ValueType::try_from(&ty.arrow_type()).is_err() {
            bail!(InvalidTableDefinition, "dynamic column \"{name}\" cannot have the type {ty}");
        }
        Ok(Self { family: table.dynamic_family(family)?, name: name.into(), ty })
    }

    pub fn is_same_cell(&self, other: &Self) -> bool {
        (self.family, &self.name) == (other.family, &other.name)
    }

    /// Stored values as the column's type. A cast that fails is an error.
    pub fn read(&self, stored: &BinaryViewArray, session: &Arc<dyn Session>) -> Result<ArrayRef> {
        let DynamicValues { groups, places } = DynamicValues::decode(stored)?;
        let cast = |(ty, values): &(Type, ArrayRef)| cast_array(values, ty, &self.ty, CastContext::Explicit, session);
        let arrays = groups.iter().map(cast).collect::<Result<Vec<_>>>();
        let mut arrays = arrays.map_err(|error| error.with_context(format!("dynamic column \"{}\"", self.name)))?;
        arrays.push(new_null_array(&self.ty.arrow_type(), 1));
        let places: Vec<_> = places.into_iter().map(|place| place.unwrap_or((groups.len(), 0))).collect();
        Ok(interleave(&arrays.iter().map(AsRef::as_ref).collect::<Vec<_>>(), &places)?)
    }
}

/// Stored values, sorted by their types.
pub struct DynamicValues {
    groups: Vec<(Type, ArrayRef)>,
    /// The group of each value that is not NULL, and its row there.
    places: Vec<Option<(usize, usize)>>,
}

impl DynamicValues {
    pub fn encode(ty: &Type, values: &ArrayRef) -> Result<BinaryViewArray> {
        let reader = ColumnReader::new(values).map_err(Error::internal)?;
        let mut bytes = postcard::to_stdvec(ty).map_err(Error::internal)?;
        let (type_bytes, mut stored) = (bytes.len(), BinaryViewBuilder::with_capacity(values.len()));
        for row in 0..values.len() {
            bytes.truncate(type_bytes);
            reader.write(row, &mut bytes);
            stored.append_option(values.is_valid(row).then_some(&bytes));
        }
        Ok(stored.finish())
    }

    /// Each value in the text form of its own type.
    pub fn texts(stored: &BinaryViewArray, session: &Arc<dyn Session>) -> Result<StringViewArray> {
        let Self { groups, places } = Self::decode(stored)?;
        let encoders = groups.iter().map(|(ty, values)| ColumnEncoder::new(ty, values, Format::Text, session));
        let encoders = encoders.collect::<Result<Vec<_>>>()?;
        places.into_iter().map(|place| place.map_or(Ok(None), |(group, row)| encoders[group].text(row))).collect()
    }

    fn decode(stored: &BinaryViewArray) -> Result<Self> {
        fn damaged(why: impl std::fmt::Display) -> Error {
            error!(DataCorrupted, "the value of a dynamic column is unreadable: {why}")
        }
        let (mut groups, mut places) = (Vec::<(Type, ColumnBuilder, usize)>::new(), vec![None; stored.len()]);
        for (row, bytes) in stored.iter().enumerate() {
            let Some(bytes) = bytes else { continue };
            let (ty, mut value): (Type, _) = postcard::take_from_bytes(bytes).map_err(damaged)?;
            let group = groups.iter().position(|(known, ..)| *known == ty).unwrap_or(groups.len());
            if group == groups.len() {
                groups.push((ty.clone(), ColumnBuilder::new(&ty.arrow_type(), 0).map_err(damaged)?, 0));
            }
            let (_, values, count) = &mut groups[group];
            values.append_encoded(&mut value).map_err(damaged)?;
            places[row] = Some((group, *count));
            *count += 1;
        }
        let groups = groups.into_iter().map(|(ty, values, _)| Ok((ty, values.finish().map_err(damaged)?)));
        Ok(Self { groups: groups.collect::<Result<_>>()?, places })
    }
}

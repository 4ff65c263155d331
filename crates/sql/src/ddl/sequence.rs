//! Creating and altering sequences, those of serial and identity columns included.

use bennu_pg::{Result, Type, bail};
use bennu_store::Counter;

use super::change::CatalogChange;
use crate::bind::type_of;
use crate::catalog::{Column, Header, Relation, Sequence, SequenceOptions, Table};
use crate::syntax::ddl::{CreateSequence, ObjectKind, SequenceOption};

impl CatalogChange<'_> {
    pub async fn create_sequence(&mut self, statement: &CreateSequence) -> Result<()> {
        match self
            .new_header(ObjectKind::Sequence, &statement.name, statement.temporary, statement.if_not_exists)
            .await?
        {
            Some(header) => self.editor.put(self.new_sequence(header, &Type::Int8, &statement.options)?).await,
            None => Ok(()),
        }
    }

    /// The sequence of a serial or identity column.
    pub fn owned_sequence(&self, table: &Table, column: &Column, options: &[SequenceOption]) -> Result<Sequence> {
        let given = options
            .iter()
            .find_map(|option| if let SequenceOption::Name(name) = option { Some(&name.name) } else { None });
        let name = given.cloned().unwrap_or_else(|| self.choose_name(table, &[&column.name], "seq"));
        let header = self.header(table.header.schema, name, table.header.owner, true)?;
        Ok(Sequence {
            owned_by: Some((table.oid(), column.id)),
            ..self.new_sequence(header, column.ty.base(), options)?
        })
    }

    fn new_sequence(&self, header: Header, ty: &Type, options: &[SequenceOption]) -> Result<Sequence> {
        let mut sequence =
            Sequence { counter: header.oid, header, options: resolve(None, ty, options)?, owned_by: None };
        self.set_owner_column(&mut sequence, options)?;
        if let Some(value) = restart_value(&sequence.options, options) {
            sequence
                .set(&self.execution.transaction, checked_state(&sequence.options, Counter { value, used: false })?)?;
        }
        Ok(sequence)
    }

    pub async fn alter_sequence(&mut self, old: &Sequence, options: &[SequenceOption]) -> Result<()> {
        let mut sequence = Sequence { options: resolve(Some(&old.options), &old.options.ty, options)?, ..old.clone() };
        self.set_owner_column(&mut sequence, options)?;
        let transaction = &self.execution.transaction;
        if let Some(value) = restart_value(&sequence.options, options) {
            sequence.counter = self.editor.new_oid()?;
            sequence.set(transaction, checked_state(&sequence.options, Counter { value, used: false })?)?;
            transaction.drop_counter(old.counter_id());
        } else {
            checked_state(&sequence.options, old.state(transaction))?;
            old.pin(transaction)?;
        }
        self.editor.put(sequence).await
    }

    fn set_owner_column(&self, sequence: &mut Sequence, options: &[SequenceOption]) -> Result<()> {
        for option in options {
            let SequenceOption::OwnedBy(names) = option else { continue };
            if self.catalog().identity_of(sequence).is_some() {
                bail!(FeatureNotSupported, "cannot change ownership of identity sequence");
            }
            sequence.owned_by = None;
            if !names.is_empty() {
                let (relation, column) = self.dotted_column(names)?;
                if !matches!(relation, Relation::Table(_)) || relation.schema() != sequence.header.schema {
                    bail!(ObjectNotInPrerequisiteState, "sequence must be in same schema as table it is linked to");
                }
                self.check_owns(&relation)?;
                sequence.owned_by = Some((relation.oid(), column.id));
            }
        }
        Ok(())
    }
}

fn range_of(ty: &Type) -> Result<(i64, i64)> {
    match ty {
        Type::Int2 => Ok((i16::MIN.into(), i16::MAX.into())),
        Type::Int4 => Ok((i32::MIN.into(), i32::MAX.into())),
        Type::Int8 => Ok((i64::MIN, i64::MAX)),
        _ => bail!(InvalidParameterValue, "sequence type must be smallint, integer, or bigint"),
    }
}

/// What options make of a sequence's `old` ones, or of the defaults.
fn resolve(old: Option<&SequenceOptions>, ty: &Type, options: &[SequenceOption]) -> Result<SequenceOptions> {
    let mut ty = ty.clone();
    let (mut increment, mut cache, mut cycle) = old.map_or((1, 1, false), |old| (old.increment, old.cache, old.cycle));
    let (mut min, mut max, mut start) = (old.map(|old| old.min), old.map(|old| old.max), old.map(|old| old.start));
    if let Some(SequenceOption::As(written)) = options.iter().find(|option| matches!(option, SequenceOption::As(_))) {
        // A limit that was the old type's becomes the new type's.
        let (before, after) = (range_of(&ty)?, range_of(&type_of(written)?)?);
        min = min.map(|min| if min == before.0 { after.0 } else { min });
        max = max.map(|max| if max == before.1 { after.1 } else { max });
        ty = type_of(written)?;
    }
    for option in options {
        match *option {
            SequenceOption::Increment(given) => increment = given,
            SequenceOption::Min(given) => min = given,
            SequenceOption::Max(given) => max = given,
            SequenceOption::Start(given) => start = Some(given),
            SequenceOption::Cache(given) => cache = given,
            SequenceOption::Cycle(given) => cycle = given,
            SequenceOption::As(_)
            | SequenceOption::Restart(_)
            | SequenceOption::OwnedBy(_)
            | SequenceOption::Name(_) => {}
        }
    }
    let (least, greatest) = range_of(&ty)?;
    let min = min.unwrap_or(if increment > 0 { 1 } else { least });
    let max = max.unwrap_or(if increment > 0 { greatest } else { -1 });
    let start = start.unwrap_or(if increment > 0 { min } else { max });
    if increment == 0 {
        bail!(InvalidParameterValue, "INCREMENT must not be zero");
    }
    if let Some((name, limit)) =
        [("MAXVALUE", max), ("MINVALUE", min)].into_iter().find(|limit| !(least..=greatest).contains(&limit.1))
    {
        bail!(InvalidParameterValue, "{name} ({limit}) is out of range for sequence data type {ty}");
    }
    if min >= max {
        bail!(InvalidParameterValue, "MINVALUE ({min}) must be less than MAXVALUE ({max})");
    }
    if cache < 1 {
        bail!(InvalidParameterValue, "CACHE ({cache}) must be greater than zero");
    }
    let options = SequenceOptions { ty, start, increment, min, max, cache, cycle };
    check_within(&options, "START", start).map(|()| options)
}

fn restart_value(resolved: &SequenceOptions, options: &[SequenceOption]) -> Option<i64> {
    options
        .iter()
        .find_map(|option| if let SequenceOption::Restart(at) = option { at.or(Some(resolved.start)) } else { None })
}

fn checked_state(options: &SequenceOptions, state: Counter) -> Result<Counter> {
    check_within(options, "RESTART", state.value).map(|()| state)
}

fn check_within(&SequenceOptions { min, max, .. }: &SequenceOptions, name: &str, value: i64) -> Result<()> {
    if value < min {
        bail!(InvalidParameterValue, "{name} value ({value}) cannot be less than MINVALUE ({min})");
    }
    if value > max {
        bail!(InvalidParameterValue, "{name} value ({value}) cannot be greater than MAXVALUE ({max})");
    }
    Ok(())
}

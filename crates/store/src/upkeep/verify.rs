//! Verification: everything stored is read again from the disk, past the cache, and checked.

use arrow::array::Array;

use super::checkpoint::Manifest;
use super::recovery::{lost_record, read_record};
use crate::column::KeyHash;
use crate::layer::{Reach, Reader, Run, Section};
use crate::store::Shared;
use crate::{Error, Result, TableSpec};

/// What [`Store::verify`](crate::Store::verify) read, and what it found damaged.
#[derive(Debug, Default)]
pub struct Verification {
    pub tables: u64,
    pub runs: u64,
    pub blocks: u64,
    pub rows: u64,
    /// At most one for each run.
    pub damage: Vec<Error>,
}

impl Shared {
    pub fn verify(&self) -> Result<Verification> {
        let mut found = Verification::default();
        found.note(self.verify_manifest_and_log())?;
        for (id, table) in self.log.snapshot().tables.iter() {
            found.tables += u64::from(id.owner().is_none());
            for run in table.runs() {
                found.runs += 1;
                found.blocks += Section::ALL.map(|section| run.blocks(section).len() as u64).iter().sum::<u64>();
                found.rows += run.rows(Section::Current) as u64;
                found.note(verify_run(run, &table.definition.spec, &self.reader(Reach::DiskOnly)))?;
            }
        }
        Ok(found)
    }

    fn verify_manifest_and_log(&self) -> Result<()> {
        let checkpoint = self.upkeep.checkpoint.lock();
        checkpoint.manifest.iter().try_for_each(|object| Manifest::read(object.id, &self.objects).map(drop))?;
        let last_record = self.log.written().last_record;
        (checkpoint.last_record + 1..=last_record)
            .try_for_each(|number| read_record(number, &self.objects)?.map(drop).ok_or_else(|| lost_record(number)))
    }
}

impl Verification {
    fn note(&mut self, outcome: Result<()>) -> Result<()> {
        match outcome {
            Err(damage @ Error::Corrupt { .. }) => self.damage.push(damage),
            other => other?,
        }
        Ok(())
    }
}

pub(super) fn verify_run(run: &Run, spec: &TableSpec, reader: &Reader) -> Result<()> {
    let require = |holds: bool, why: &str| if holds { Ok(()) } else { Err(run.blame(spec)(Error::corrupt("", why))) };
    run.check_index(spec, reader.objects)?;
    for section in Section::ALL {
        let in_order = |earlier: &[u8], later: &[u8]| earlier < later || section == Section::Past && earlier == later;
        let blocks = run.blocks(section);
        require(blocks.is_sorted_by(|left, right| in_order(&left.last_key, &right.first_key)), "its blocks overlap")?;
        for (place, block) in blocks.iter().enumerate() {
            section
                .parts(spec)
                .into_iter()
                .try_for_each(|part| run.part(section, place, part, spec, reader).map(drop))?;
            let keys = run.keys(section, place, spec, reader)?;
            let bounds = (keys.value(0), keys.value(keys.len() - 1));
            require(bounds == (&*block.first_key, &*block.last_key), "a block's keys differ from its index")?;
            require(
                keys.iter().flatten().is_sorted_by(|left, right| in_order(left, right)),
                "its keys are out of order",
            )?;
            require(
                keys.iter().flatten().all(|key| run.may_contain(KeyHash::of(key))),
                "its Bloom filter lacks a key",
            )?;
        }
    }
    Ok(())
}

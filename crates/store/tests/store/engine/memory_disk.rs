//! A disk in memory that can fail a call, lose what was not synced, and have its bytes damaged.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Mutex, MutexGuard};

use bennu_store::disk::{Disk, Note, PIECE_BYTES, PieceKey, Space};
use bennu_store::{Error, Result};
use rand::prelude::*;

type Pieces = BTreeMap<PieceKey, Vec<u8>>;

#[derive(Default)]
pub struct MemoryDisk(Mutex<State>);

#[derive(Default)]
pub struct State {
    spaces: [Contents; 2],
    notes: BTreeMap<Note, Vec<u8>>,
    /// How many calls succeed before one fails. Those after it succeed again.
    calls_left: Option<usize>,
    has_failed: bool,
    pub log_syncs: usize,
}

#[derive(Default)]
struct Contents {
    pieces: Pieces,
    /// Each change since the last sync, as the piece that it replaced.
    unsynced: Vec<(PieceKey, Option<Vec<u8>>)>,
}

impl MemoryDisk {
    pub fn fail_after(&self, calls: usize) {
        self.0.lock().unwrap().calls_left = Some(calls);
    }

    pub fn has_failed(&self) -> bool {
        self.0.lock().unwrap().has_failed
    }

    /// Holds up all calls.
    pub fn pause(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    pub fn keys(&self, space: Space) -> Vec<PieceKey> {
        self.0.lock().unwrap().spaces[space as usize].pieces.keys().copied().collect()
    }

    pub fn bytes(&self) -> usize {
        self.0.lock().unwrap().spaces.iter().flat_map(|contents| contents.pieces.values()).map(Vec::len).sum()
    }

    /// The disk as killing the process now would leave it.
    pub fn after_kill(&self) -> Self {
        self.image(|_| 0)
    }

    /// The disk as a power cut might leave it: without some or all that was not synced, notes included.
    pub fn after_power_cut(&self, random: &mut StdRng) -> Self {
        let image = self.image(|unsynced| if random.random() { unsynced } else { random.random_range(0..=unsynced) });
        let keeps_synced = random.random();
        image.0.lock().unwrap().notes.retain(|note, _| *note == Note::Control || *note == Note::Synced && keeps_synced);
        image
    }

    pub fn flip_bit(&self, space: Space, key: PieceKey, random: &mut StdRng) {
        let mut state = self.0.lock().unwrap();
        let piece = state.spaces[space as usize].pieces.get_mut(&key).unwrap();
        *piece.choose_mut(random).unwrap() ^= 1 << random.random_range(0..8);
    }

    fn image(&self, mut lost: impl FnMut(usize) -> usize) -> Self {
        let state = self.0.lock().unwrap();
        let spaces = state.spaces.each_ref().map(|Contents { pieces, unsynced }| {
            let mut pieces = pieces.clone();
            for (key, before) in unsynced.iter().rev().take(lost(unsynced.len())) {
                set(&mut pieces, *key, before.clone());
            }
            Contents { pieces, unsynced: Vec::new() }
        });
        Self(Mutex::new(State { spaces, notes: state.notes.clone(), ..State::default() }))
    }

    fn call<T>(&self, call: impl FnOnce(&mut State) -> T) -> Result<T> {
        let mut state = self.0.lock().unwrap();
        if state.calls_left.take_if(|left| *left == 0).is_some() {
            state.has_failed = true;
            return Err(Error::io("use the disk", io::ErrorKind::StorageFull.into()));
        }
        state.calls_left = state.calls_left.map(|left| left - 1);
        Ok(call(&mut state))
    }

    fn change(&self, space: Space, key: PieceKey, piece: Option<Vec<u8>>) -> Result<()> {
        self.call(|state| {
            let contents = &mut state.spaces[space as usize];
            contents.unsynced.push((key, set(&mut contents.pieces, key, piece)));
        })
    }
}

fn set(pieces: &mut Pieces, key: PieceKey, piece: Option<Vec<u8>>) -> Option<Vec<u8>> {
    match piece {
        Some(piece) => pieces.insert(key, piece),
        None => pieces.remove(&key),
    }
}

impl Disk for MemoryDisk {
    fn read(&self, space: Space, key: PieceKey, into: &mut Vec<u8>) -> Result<bool> {
        self.call(|state| state.spaces[space as usize].pieces.get(&key).map(|piece| into.extend(piece)).is_some())
    }

    fn write(&self, space: Space, key: PieceKey, piece: &[u8]) -> Result<()> {
        assert!(piece.len() <= PIECE_BYTES);
        self.change(space, key, Some(piece.to_vec()))
    }

    fn remove(&self, space: Space, key: PieceKey) -> Result<()> {
        self.change(space, key, None)
    }

    fn seek(&self, space: Space, from: PieceKey) -> Result<Option<PieceKey>> {
        self.call(|state| state.spaces[space as usize].pieces.range(from..).next().map(|(key, _)| *key))
    }

    fn sync(&self, space: Space) -> Result<()> {
        self.call(|state| {
            state.log_syncs += usize::from(space == Space::Log);
            state.spaces[space as usize].unsynced.clear();
        })
    }

    fn read_note(&self, note: Note) -> Result<Option<Vec<u8>>> {
        self.call(|state| state.notes.get(&note).cloned())
    }

    fn write_note(&self, note: Note, bytes: &[u8]) -> Result<()> {
        self.call(|state| drop(state.notes.insert(note, bytes.to_vec())))
    }
}

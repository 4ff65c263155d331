//! Backups that have been tampered with.

use bennu_store::Error;
use rand::prelude::*;

use super::*;
use crate::fuzz;

const MAGIC: &[u8] = b"BENNU BACKUP 1\n";

fn frames_of(backup: &[u8]) -> Vec<Vec<u8>> {
    let (mut rest, mut frames) = (&backup[MAGIC.len()..], Vec::new());
    while let Some((length, tail)) = rest.split_first_chunk() {
        let (payload, tail) = tail.split_at(u32::from_le_bytes(*length) as usize);
        frames.push(payload.to_vec());
        rest = &tail[size_of::<u32>()..];
    }
    frames
}

fn backup_of(frames: &[Vec<u8>]) -> Vec<u8> {
    let (mut backup, mut checksum) = (MAGIC.to_vec(), crc32fast::Hasher::new());
    for payload in frames {
        checksum.update(payload);
        backup.extend((payload.len() as u32).to_le_bytes());
        backup.extend(payload);
        backup.extend(checksum.clone().finalize().to_le_bytes());
    }
    backup
}

async fn restored_pairs(backup: &[u8]) -> Result<Vec<(i64, i64)>> {
    let folder = tempfile::tempdir().unwrap();
    Store::restore(folder.path(), backup)?;
    let store = Store::open(folder.path(), Options::default())?;
    store.verify().await?.damage.pop().map_or(Ok(()), Err)?;
    pairs(&present(&store)).await
}

async fn backup(store: &Store) -> Vec<u8> {
    let (mut stream, mut whole) = (store.backup().await.unwrap(), Vec::new());
    while let Some(bytes) = stream.next().await.unwrap() {
        whole.extend(bytes);
    }
    whole
}

#[tokio::test]
async fn a_backup_of_a_later_format_is_not_called_damaged() {
    let mut frames = frames_of(&backup(&Fixture::new(&[(1, 1)]).await.store).await);
    let mut control = b"BENNU\0\x02\0\0\0 and whatever it may hold".to_vec();
    control.extend(crc32fast::hash(&control).to_le_bytes());
    frames[0] = control;
    let refusal = restored_pairs(&backup_of(&frames)).await;
    assert!(matches!(refusal, Err(Error::UnknownFormat { found: 2, supported: 1 })));
}

#[tokio::test]
async fn a_fuzzed_backup_is_refused_or_gives_the_same_rows() {
    let fixture = Fixture::new(&filled(0..40, 0)).await;
    fixture.store.checkpoint().await.unwrap();
    write(&fixture.store, &filled(30..50, 1)).await.unwrap();
    let sound = backup(&fixture.store).await;
    let (expected, spares) = (fixture.pairs().await, fuzz::spare_bytes());
    assert_eq!(restored_pairs(&backup_of(&frames_of(&sound))).await.unwrap(), expected);

    for (round, mut random) in fuzz::rounds(30) {
        // The frames' checksums stop nearly all damage, so most rounds mend them, to reach the decoders behind.
        let mut frames = frames_of(&sound);
        let backup = match round % 4 {
            0 => fuzz::mutate(&sound, &spares, &mut random),
            1 => backup_of(&fuzz::mutate(&frames, &frames, &mut random)),
            _ => {
                let frame = frames.choose_mut(&mut random).unwrap();
                *frame = fuzz::mutate(frame, &spares, &mut random);
                backup_of(&frames)
            }
        };
        match restored_pairs(&backup).await {
            Ok(found) => assert_eq!(found, expected, "round {round}"),
            Err(error) => assert!(matches!(error, Error::Corrupt { .. }), "round {round}: {error}"),
        }
    }
}

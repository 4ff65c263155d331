//! The bytes of format 1, whole: log records, runs with all three sections, and a manifest.

use bennu_store::disk::{Disk, Note, Space};

use super::*;
use crate::formats::hex;

/// Each piece under a heading, in lines of 32 bytes.
fn dump(disk: &MemoryDisk) -> String {
    let mut pieces = vec![("Control".to_owned(), disk.read_note(Note::Control).unwrap().unwrap())];
    for space in [Space::Blocks, Space::Log] {
        for key in disk.keys(space) {
            let mut piece = Vec::new();
            disk.read(space, key, &mut piece).unwrap();
            pieces.push((format!("{space:?} {}.{}", key.object, key.piece), piece));
        }
    }
    let lines = |piece: &[u8]| piece.chunks(32).map(|line| hex(line) + "\n").collect::<String>();
    pieces.iter().map(|(heading, piece)| format!("# {heading}\n{}", lines(piece))).collect()
}

#[tokio::test]
async fn runs_records_and_the_manifest_are_pinned() {
    let spec = TableSpec { lookback: None, ..pairs_spec() };
    let Fixture { store, disk, clock } = Fixture::with_spec(spec, &filled(1..=6, 10)).await;
    store.checkpoint().await.unwrap();
    // The second run has a shadow of 2 and of 3, and a past row of 2.
    for value in [20, 30] {
        clock.advance(Duration::from_secs(1));
        write(&store, &[(2, value)]).await.unwrap();
    }
    let deletion = store.begin(Isolation::ReadCommitted);
    delete(&deletion, &[3]).await.unwrap();
    commit(&deletion).await.unwrap();
    store.checkpoint().await.unwrap();
    write(&store, &[(4, 40), (7, 70)]).await.unwrap();

    let found = dump(&disk);
    assert!(found == include_str!("../formats/layout.hex"), "the stored bytes are now:\n{found}");
}

//! A real data folder, on sled.

use std::fs;
use std::path::Path;

use bennu_store::Error;
use rand::prelude::*;

use super::*;

fn open(folder: &Path) -> Result<Store> {
    Store::open(folder, Options::default())
}

#[tokio::test]
async fn rows_survive_a_restart_and_sled_makes_no_blobs() {
    let (folder, mut random) = (tempfile::tempdir().unwrap(), StdRng::seed_from_u64(0));
    let rows: Vec<_> = (0..20_000).map(|key| (key, random.random())).collect();
    let store = open(folder.path()).unwrap();
    create(&store, pairs_spec(), &rows[..15_000]).await.unwrap();
    store.checkpoint().await.unwrap();
    write(&store, &rows[15_000..]).await.unwrap();
    drop(store);
    for database in ["log", "blocks"] {
        assert_eq!(fs::read_dir(folder.path().join(database).join("blobs")).unwrap().count(), 0);
    }
    assert_eq!(pairs(&present(&open(folder.path()).unwrap())).await.unwrap(), rows);
}

#[tokio::test]
async fn an_idle_store_writes_nothing_after_most_of_it_was_freed() {
    let (folder, mut random) = (tempfile::tempdir().unwrap(), StdRng::seed_from_u64(0));
    let store = Store::open(folder.path(), Options { background_work: false, ..Options::default() }).unwrap();
    let rows: Vec<_> = (0..1_500_000).map(|key| (key, random.random())).collect();
    create(&store, pairs_spec(), &rows).await.unwrap();
    let transaction = store.begin(Isolation::ReadCommitted);
    transaction.reset_table(TABLE, pairs_spec()).await.unwrap();
    put(&transaction, &rows[..400_000]).await.unwrap();
    commit(&transaction).await.unwrap();
    drop(transaction);
    store.checkpoint().await.unwrap();
    store.compact_due().await.unwrap();

    let written_at = || fs::metadata(folder.path().join("blocks/db")).unwrap().modified().unwrap();
    let before = written_at();
    // sled's own flusher would run twice a second.
    std::thread::sleep(Duration::from_millis(1200));
    assert_eq!(written_at(), before);
}

#[tokio::test]
async fn a_folder_is_open_only_once() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path()).unwrap();
    create(&store, pairs_spec(), &[]).await.unwrap();
    assert!(matches!(open(folder.path()), Err(Error::FolderInUse { .. })));
    let unfinished = store.begin(Isolation::ReadCommitted);
    put(&unfinished, &[(1, 1)]).await.unwrap();
    store.close().unwrap();
    assert!(matches!(commit(&unfinished).await, Err(Error::Closed)));
    assert_eq!(pairs(&present(&open(folder.path()).unwrap())).await.unwrap(), []);
}

#[test]
fn a_newer_format_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let mut control = b"BENNU\0\x02\0\0\0".to_vec();
    control.extend(crc32fast::hash(&control).to_le_bytes());
    fs::write(folder.path().join("control"), control).unwrap();
    assert!(matches!(open(folder.path()), Err(Error::UnknownFormat { found: 2, supported: 1 })));
}

#[tokio::test]
async fn a_lost_file_is_damage_and_not_an_empty_store() {
    for lost in ["control", "log/db", "blocks/db"] {
        let folder = tempfile::tempdir().unwrap();
        let store = open(folder.path()).unwrap();
        create(&store, pairs_spec(), &[(1, 1)]).await.unwrap();
        store.checkpoint().await.unwrap();
        write(&store, &[(2, 2)]).await.unwrap();
        drop(store);
        fs::remove_file(folder.path().join(lost)).unwrap();
        assert!(matches!(open(folder.path()), Err(Error::Corrupt { .. })), "{lost}");
    }
}

#[tokio::test]
async fn a_control_file_under_the_name_of_its_draft_erases_nothing() {
    let folder = tempfile::tempdir().unwrap();
    create(&open(folder.path()).unwrap(), pairs_spec(), &[(1, 1)]).await.unwrap();
    let [control, draft] = ["control", "control.new"].map(|name| folder.path().join(name));
    fs::rename(&control, &draft).unwrap();
    assert!(matches!(open(folder.path()), Err(Error::Corrupt { .. })));
    fs::rename(&draft, &control).unwrap();
    assert_eq!(pairs(&present(&open(folder.path()).unwrap())).await.unwrap(), [(1, 1)]);
}

#[test]
fn a_lost_database_is_damage_even_if_no_note_speaks_of_its_contents() {
    for lost in ["log", "blocks"] {
        let folder = tempfile::tempdir().unwrap();
        drop(open(folder.path()).unwrap());
        fs::remove_dir_all(folder.path().join(lost)).unwrap();
        assert!(matches!(open(folder.path()), Err(Error::Corrupt { .. })), "{lost}");
    }
}

#[test]
fn a_first_start_that_was_cut_short_starts_again() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("first-start"), "").unwrap();
    fs::create_dir(folder.path().join("log")).unwrap();
    fs::write(folder.path().join("log/conf"), "half").unwrap();
    assert!(present(&open(folder.path()).unwrap()).table_version(TABLE).is_none());
}

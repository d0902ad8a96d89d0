//! Tests that an export from another tracker is either refused or imported as a sound store.

use std::sync::Arc;

use proptest::prelude::*;

use super::*;
use crate::task::file::Store;
use crate::task::{Actor, Board, graph};
use crate::testing::{damaged_json, seeded};

const BEADS: &str = r#"
    { "id": "bd-1" , "title": "A" , "status": "blocked" , "priority": 1 , "created_at": "2027-01-02" , "labels": ["a"] ,
      "dependencies": [{ "depends_on_id": "bd-2" , "type": "parent-child" }] }
    { "id": "bd-2" , "title": "B" , "defer_until": null , "comments": [] , "notes": "n" , "closed_at": null ,
      "dependencies": [{ "depends_on_id": "bd-3" , "type": "blocks" }, { "depends_on_id": "bd-3" , "type": "parent-child" }] }
    { "id": "bd-3" , "title": "C" , "dependencies": [{ "depends_on_id": "bd-1" }] }"#;
const TASK_MASTER: &str = r#"{"v2": {"tasks": [
    { "id": 1 , "title": "A" , "status": "cancelled" , "dependencies": [2] , "updatedAt": null , "details": "d" },
    { "id": 2 , "title": "B" , "priority": "high" , "dependencies": [] , "subtasks": [
        { "id": 1 , "title": "C" , "dependencies": [2] }, { "id": 2 , "title": "D" , "dependencies": ["1"] } ] } ] }}"#;
const TASKWARRIOR: &str = r#"[
    { "uuid": "1" , "description": "A" , "status": "pending" , "start": "20270102T030405Z" , "depends": "2" },
    { "uuid": "2" , "description": "B" , "status": "completed" , "end": null , "wait": null , "depends": [] ,
      "annotations": [{ "description": "n" }] } ]"#;

fn any_export() -> impl Strategy<Value = String> {
    prop_oneof![
        damaged_json(BEADS),
        damaged_json(TASK_MASTER),
        damaged_json(TASKWARRIOR)
    ]
}

#[test]
fn the_undamaged_exports_are_read() {
    assert_eq!(
        [BEADS, TASK_MASTER, TASKWARRIOR].map(|text| parse(text).unwrap().unwrap().link().0.len()),
        [3, 4, 2]
    );
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, ..seeded() })]

    #[test]
    fn any_export_is_refused_or_makes_a_sound_store(text in any_export()) {
        let Ok(Some(batch)) = parse(&text) else { return Ok(()) };
        let (user, host) = Default::default();
        let actor = Actor { user, host, session: None, run: None, is_running: Arc::new(|_| true) };
        let mut board = Board::new(Store::default(), Id(0), actor);
        let (tasks, _) = batch.link();
        prop_assert_eq!(board.absorb(tasks.clone()).0.len(), tasks.len());
        prop_assert_eq!(board.absorb(tasks).0, []);
        prop_assert_eq!(graph::break_cycles(&mut board.store), [""; 0]);
        let json = board.store.pin_and_serialize().unwrap();
        prop_assert_eq!(Store::parse(str::from_utf8(&json).unwrap(), "".as_ref()).unwrap().tasks, board.store.tasks);
    }
}

//! Tests the three-way merge on generated histories and on hand-edited stores.

use std::collections::BTreeSet;
use std::sync::Arc;

use proptest::prelude::*;

use super::*;
use crate::task::scalars::Time;
use crate::task::{Actor, Board, Draft, Edit, Link, Revival, Status};

#[derive(Clone, Debug)]
enum Step {
    /// Adds a task. The first value is its creation time, so that either side's task may be the
    /// later.
    Add(u8, Option<usize>),
    Block(usize, usize),
    Describe(usize),
    Claim(usize),
    Complete(usize),
    Delete(usize),
}

fn adds() -> impl Strategy<Value = Step> {
    (any::<u8>(), any::<Option<usize>>()).prop_map(|(time, blocker)| Step::Add(time, blocker))
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let step = prop_oneof![
        3 => adds(),
        2 => any::<(usize, usize)>().prop_map(|(task, blocker)| Step::Block(task, blocker)),
        1 => any::<usize>().prop_map(Step::Describe),
        1 => any::<usize>().prop_map(Step::Claim),
        1 => any::<usize>().prop_map(Step::Complete),
        1 => any::<usize>().prop_map(Step::Delete),
    ];
    prop::collection::vec(step, 0..8)
}

/// Returns the store at the start and after each step, as it would be read back from its file.
fn commits(start: &Store, side: &str, steps: &[Step]) -> Vec<Store> {
    let actor = Actor {
        user: side.into(),
        host: side.into(),
        session: None,
        run: None,
        is_running: Arc::new(|_| true),
    };
    let mut board = Board::new(start.clone(), Id(0), actor);
    let mut history = vec![start.clone()];
    for (number, step) in steps.iter().enumerate() {
        let ids: Vec<_> = board.tasks().iter().map(|task| task.id).collect();
        let pick = |index: usize| {
            ids.get(index % ids.len().max(1))
                .copied()
                .unwrap_or_default()
        };
        // A step that is refused, such as a cycle, changes nothing.
        let _ = match *step {
            Step::Add(time, blocker) => {
                let text = format!("{side}{number}");
                board
                    .add(Draft {
                        text: text.clone(),
                        blocked_by: Vec::from_iter(blocker.map(pick)),
                        ..Draft::default()
                    })
                    .map(|_| {
                        let added = board.store.tasks.last_mut().unwrap();
                        added.uid = Uid::derived_from(&text);
                        added.created_at =
                            chrono::DateTime::from_timestamp(time.into(), 0).map(Time);
                    })
            }
            Step::Block(task, blocker) => board.link(pick(task), Link::BlockedBy, &[pick(blocker)]),
            Step::Describe(task) => board.edit(
                pick(task),
                Edit {
                    description: Some(format!("by {side}")),
                    ..Edit::default()
                },
            ),
            Step::Claim(task) => {
                board.set_status(pick(task), Status::Progress, Revival::default(), true)
            }
            Step::Complete(task) => board.complete(pick(task), None, true),
            Step::Delete(task) => board.delete(pick(task), true).map(drop),
        };
        let json = String::from_utf8(board.store.pin_and_serialize().unwrap()).unwrap();
        history.push(Store::parse(&json, "".as_ref()).unwrap());
    }
    history
}

fn tip(start: &Store, side: &str, steps: &[Step]) -> Store {
    commits(start, side, steps).pop().unwrap()
}

fn named<'a>(store: &'a Store, title: &str) -> Option<&'a Task> {
    store.tasks.iter().find(|task| task.title == title)
}

/// Returns every edge as the titles of the tasks at its ends.
fn edges(store: &Store) -> BTreeSet<(&str, &str)> {
    let title = |id| store.tasks[store.position(id).unwrap()].title.as_str();
    store
        .tasks
        .iter()
        .flat_map(|task| task.links().map(|id| (task.title.as_str(), title(id))))
        .collect()
}

const FILE: &str = r#"{ "lastId": "t3" , "tasks": [
    { "id": "t1" , "uid": "1" , "title": "A" , "status": "progress" , "updatedAt": "2027-01-02" , "mine": 1 ,
      "claim": {"user":"a","host":"b","session":null,"at":"2027-01-02"} },
    { "id": "t2" , "uid": "2" , "title": "B" , "blockedBy": ["t1"] , "linkUids": {"t1":"1"} , "overview": "C" },
    { "id": "t3" , "uid": "3" , "title": "C" , "formerId": "t1" , "blockedBy": ["t2"] , "references": ["t1"] } ] }"#;

/// Generates a store as someone may have edited it. One that cannot be read becomes an empty store.
fn edited() -> impl Strategy<Value = Store> {
    crate::testing::damaged_json(FILE)
        .prop_map(|json| Store::parse(&json, "".as_ref()).unwrap_or_default())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, ..crate::testing::seeded() })]

    #[test]
    fn nothing_new_is_lost_and_the_sides_are_equal(start in steps(), one in steps(), other in steps()) {
        let base = tip(&Store::default(), "base", &start);
        let sides = [tip(&base, "one", &one), tip(&base, "other", &other)];
        let mut merged = merge(base.clone(), sides[0].clone(), sides[1].clone()).0;
        prop_assert_eq!(&merged, &merge(base.clone(), sides[1].clone(), sides[0].clone()).0);
        prop_assert_eq!(merged.repeated_id(), None);
        prop_assert_eq!(graph::break_cycles(&mut merged), [""; 0]);

        for side in &sides {
            prop_assert!(edges(side).difference(&edges(&base)).all(|edge| edges(&merged).contains(edge)));
            for task in side.tasks.iter().filter(|task| named(&base, &task.title).is_none_or(|old| old.updated_at != task.updated_at)) {
                let kept = named(&merged, &task.title).unwrap();
                let old = named(&base, &task.title).cloned().unwrap_or_default();
                prop_assert_eq!(kept.former_id.unwrap_or(kept.id), task.id);
                prop_assert!(kept.is_done() || !task.is_done() || old.is_done());
                prop_assert!(task.claim == old.claim || task.claim.is_none() || kept.claim.is_some() || kept.is_done());
                if task.description != old.description {
                    prop_assert!(kept.description.as_ref().unwrap().contains(task.description.as_ref().unwrap()));
                }
            }
        }
        prop_assert!(edges(&merged).iter().all(|edge| sides.iter().any(|side| edges(side).contains(edge))));
    }

    #[test]
    fn edited_stores_merge_into_a_sound_one(base in edited(), one in edited(), other in edited()) {
        let mut merged = merge(base, one, other).0;
        prop_assert_eq!(merged.repeated_id(), None);
        prop_assert!(merged.tasks.iter().flat_map(Task::links).all(|id| merged.position(id).is_some()));
        // Serializing fails if the ids have run out.
        if let Ok(json) = merged.pin_and_serialize() {
            prop_assert_eq!(Store::parse(str::from_utf8(&json).unwrap(), "".as_ref()).unwrap().tasks, merged.tasks);
        }
    }

    #[test]
    fn a_rebase_numbers_tasks_as_a_merge_does(
        start in steps(),
        one in prop::collection::vec(adds(), 0..6),
        other in prop::collection::vec(adds(), 1..6),
    ) {
        let base = tip(&Store::default(), "base", &start);
        let upstream = tip(&base, "one", &one);
        let branch = commits(&base, "other", &other);
        let merged = merge(base, upstream.clone(), branch.last().unwrap().clone()).0;
        let rebased = branch.windows(2).fold(upstream, |onto, commit| merge(commit[0].clone(), onto, commit[1].clone()).0);
        prop_assert_eq!(rebased, merged);
    }
}

//! Tasks on a real cluster. It takes the whole machine, so `tests/cluster` runs this alone.

use serde_json::Value;

use crate::runner::{add_task, commits, with_shell_agent};
use crate::support::cluster::{Cluster, IMAGE};
use crate::support::{Background, Sandbox, assert_has, assert_lacks, project_file, wait_until};

const RUN: [&str; 8] = [
    "run",
    "--tasks",
    "--on",
    "k8s:agents",
    "--image",
    IMAGE,
    "--env-file",
    "../keys",
];
const WAIT: &str = "echo x >>/tmp/starts; touch early; until [ -e /tmp/go ]; do sleep 0.1; done; cp /tmp/starts late; cp /tmp/go who";

#[test]
#[ignore = "tests/cluster runs it"]
fn tasks_run_in_pods_through_every_fault() {
    let sandbox = &with_shell_agent();
    let _cluster = Cluster::start(sandbox);
    let role = project_file("contrib/kubernetes/role.yaml");
    sandbox.out(&format!(
        "admin apply -f {}; admin create rolebinding runner --role ctask --user runner",
        role.display()
    ));
    sandbox.write("keys", "SOME_API_KEY=very-private-value\n");
    sandbox.configure("pod_template = '~/pod.yaml'\nhost_timeout = '15s'");
    let steps = [
        a_graph_lands,
        a_killed_run_is_collected,
        a_stopped_run_leaves_nothing,
        pods_that_cannot_start_give_the_clusters_reason,
        running_out_of_memory_is_named,
        a_lost_nodes_task_starts_elsewhere,
    ];
    for step in steps {
        sandbox.write("pod.yaml", Cluster::template(sandbox, "", ""));
        sandbox
            .out("git rm -qf --ignore-unmatch early late who; git commit -qm Next --allow-empty");
        step(sandbox);
        wait_until("nothing is left", || {
            sandbox
                .out("admin get jobs,pods,secrets -o name")
                .is_empty()
        });
    }
}

/// Starts a task that waits, and returns the run and the task's pod.
fn start_waiting(sandbox: &Sandbox, title: &str) -> (Background, String) {
    add_task(sandbox, title, WAIT, &[]);
    let run = sandbox.start(&RUN);
    (run, await_agent(sandbox, ""))
}

fn await_agent(sandbox: &Sandbox, other_than: &str) -> String {
    let mut found = None;
    wait_until("an agent is at work", || {
        let pods = sandbox.out("admin get pods -o name");
        let has_agent = |pod: &&str| {
            sandbox
                .sh(&format!("admin exec {pod} -- test -e /tmp/starts"))
                .code
                == Some(0)
        };
        found = pods
            .lines()
            .filter(|pod| *pod != other_than)
            .find(has_agent)
            .map(String::from);
        found.is_some()
    });
    found.unwrap()
}

fn let_go(sandbox: &Sandbox, pod: &str, word: &str) {
    sandbox.out(&format!(
        "admin exec {pod} -- sh -c 'echo {word} >/tmp/word; mv /tmp/word /tmp/go'"
    ));
}

fn last_commit(sandbox: &Sandbox) -> String {
    commits(sandbox).pop().unwrap()
}

fn a_graph_lands(sandbox: &Sandbox) {
    add_task(
        sandbox,
        "A",
        "id -u >a; ls /var/run/secrets >>a; echo ${#SOME_API_KEY} >>a",
        &[],
    );
    add_task(sandbox, "B", "ctask task list >b", &[]);
    sandbox.ok(&[&RUN[..], &["--jobs", "2", "--verify", "test -d /ctask"]].concat());
    assert_eq!(sandbox.read("repo/a"), "1000\n18\n");
    assert_has(&sandbox.read("repo/b"), "t2");
    assert_lacks(&sandbox.read("kubectl.log"), "very-private");
    sandbox.ok(&["report"]).prints("ran on k8s:agents");
}

fn a_killed_run_is_collected(sandbox: &Sandbox) {
    let (run, pod) = start_waiting(sandbox, "Killed");
    assert_lacks(&sandbox.out("admin get jobs,pods -o json"), "very-private");
    let secrets: Value = sandbox
        .sh("admin get secrets -l app.kubernetes.io/managed-by=ctask -o json")
        .json();
    assert_eq!(
        secrets["items"][0]["metadata"]["ownerReferences"][0]["kind"],
        "Job"
    );
    drop(run);
    let_go(sandbox, &pod, "first");
    sandbox.ok(&["run", "--tasks"]);
    assert_eq!(last_commit(sandbox), "Killed early late who");
    assert_eq!(sandbox.read("repo/late"), "x\n");
}

fn a_stopped_run_leaves_nothing(sandbox: &Sandbox) {
    let (run, pod) = start_waiting(sandbox, "Stopped");
    sandbox.ok(&["run", "--stop"]);
    run.finish();
    wait_until("its pod is gone", || {
        sandbox
            .out("admin get jobs,pods,secrets -o name")
            .is_empty()
    });
    let run = sandbox.start(&RUN);
    let_go(sandbox, &await_agent(sandbox, &pod), "second");
    run.finish().exits(0);
    assert_eq!(last_commit(sandbox), "Stopped early late who");
}

fn pods_that_cannot_start_give_the_clusters_reason(sandbox: &Sandbox) {
    add_task(sandbox, "Patient", "touch patient", &[]);
    let other_image = RUN.map(|word| {
        if word == IMAGE {
            "localhost/none:1"
        } else {
            word
        }
    });
    sandbox.fails(&other_image, "ErrImageNeverPull");
    sandbox.write(
        "pod.yaml",
        Cluster::template(sandbox, "", "nodeSelector: {gpu: 'yes'}"),
    );
    sandbox.fails(&RUN, "didn't match Pod's node affinity/selector");
    sandbox.write("pod.yaml", Cluster::template(sandbox, "", ""));
    sandbox.out("admin create quota none --hard pods=0; admin wait --for=jsonpath={.status.hard.pods}=0 quota/none");
    sandbox.fails(&RUN, "exceeded quota");
    sandbox.out("admin delete quota none");
    sandbox.ok(&RUN);
    assert_eq!(last_commit(sandbox), "Patient patient");
}

fn running_out_of_memory_is_named(sandbox: &Sandbox) {
    sandbox.write(
        "pod.yaml",
        Cluster::template(sandbox, "resources: {limits: {memory: 500Mi}}", ""),
    );
    add_task(sandbox, "Greedy", "head -c 2G /dev/zero | tail", &[]);
    sandbox.fails(&RUN, "out of memory");
    sandbox.ok(&["task", "status", "t6", "archived"]);
}

fn a_lost_nodes_task_starts_elsewhere(sandbox: &Sandbox) {
    let (run, first) = start_waiting(sandbox, "Moved");
    let node = sandbox.out(&format!("admin get {first} -o jsonpath={{.spec.nodeName}}"));
    sandbox.out(&format!(
        "admin cordon {node}; on-lan /usr/bin/ip link set {node} down"
    ));
    let_go(sandbox, &await_agent(sandbox, &first), "second");
    run.finish().exits(0).says("was lost on k8s:agents");
    assert_eq!(sandbox.read("repo/who"), "second\n");

    sandbox.out(&format!("on-lan /usr/bin/ip link set {node} up"));
    wait_until("the first try is kept", || {
        sandbox.sh(super::CLEAN);
        sandbox.out("git branch").contains("first-try")
    });
    assert_eq!(last_commit(sandbox), "Moved early late who");
}

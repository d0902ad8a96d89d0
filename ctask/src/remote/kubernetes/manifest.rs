//! Describes a job's Job and Secret to the cluster.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value, json};

use crate::secrets::NAMES_VARIABLE;
use crate::storage;

/// The directory in a pod that any user can write to.
pub const POD_DIR: &str = "/ctask";
pub(super) const CONTAINER: &str = "ctask";
const TEMPLATE_LIMIT: u64 = 1 << 20;
/// A Job that nobody has deleted goes this long after its pod has ended.
const SECONDS_AFTER_END: u64 = 24 * 60 * 60;
/// The first ordinary user of most images.
const USER: u32 = 1000;

pub struct Workload {
    image: String,
    template: Value,
    /// The task's id, or a name like it.
    task: String,
    pub(super) variables: Vec<(String, String)>,
}

impl Workload {
    pub fn new(
        image: &str,
        template: Option<&Path>,
        task: &str,
        variables: Vec<(String, String)>,
    ) -> Result<Self> {
        let template = template
            .map(read_template)
            .transpose()?
            .unwrap_or(json!({}));
        Ok(Self {
            image: image.into(),
            template,
            task: task.into(),
            variables,
        })
    }

    pub(super) fn job(&self, name: &str) -> Value {
        let mut pod = json!({"spec": {
            "automountServiceAccountToken": false,
            "enableServiceLinks": false,
            "terminationGracePeriodSeconds": 5,
            "securityContext": {"runAsUser": USER, "runAsGroup": USER, "seccompProfile": {"type": "RuntimeDefault"}},
        }});
        let mut container = json!({"securityContext": {"allowPrivilegeEscalation": false}});
        let mut template = self.template.clone();
        let mut others = template["spec"]["containers"]
            .take()
            .as_array()
            .cloned()
            .unwrap_or_default();
        if !others.is_empty() {
            merge(&mut container, others.remove(0));
        }
        merge(&mut pod, template);
        if pod["spec"]["securityContext"]["runAsUser"] != 0 {
            pod["spec"]["securityContext"]["runAsNonRoot"] = true.into();
            merge(
                &mut container,
                json!({"securityContext": {"capabilities": {"drop": ["ALL"]}}}),
            );
        }

        // The template cannot change what follows.
        container["command"] = json!(["ctask", "__pod", POD_DIR]);
        container["args"] = json!([]);
        let mount = json!({"name": "ctask", "mountPath": POD_DIR});
        merge(
            &mut container,
            json!({"name": CONTAINER, "image": self.image, "volumeMounts": [mount]}),
        );
        if !self.variables.is_empty() {
            let names =
                Vec::from_iter(self.variables.iter().map(|(name, _)| name.as_str())).join(" ");
            let names = json!({"name": NAMES_VARIABLE, "value": names});
            merge(
                &mut container,
                json!({"envFrom": [{"secretRef": {"name": name}}], "env": [names]}),
            );
        }
        others.insert(0, container);
        let spec = json!({"restartPolicy": "Never", "containers": others, "volumes": [{"name": "ctask", "emptyDir": {}}]});
        merge(
            &mut pod,
            json!({"metadata": {"labels": self.labels()}, "spec": spec}),
        );
        json!({
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": {"name": name, "labels": self.labels()},
            "spec": {"backoffLimit": 0, "ttlSecondsAfterFinished": SECONDS_AFTER_END, "template": pod},
        })
    }

    pub(super) fn secret(&self, name: &str, job: &Value) -> Value {
        let owner = json!({"apiVersion": "batch/v1", "kind": "Job", "name": name, "uid": job["metadata"]["uid"]});
        let values = self
            .variables
            .iter()
            .map(|(name, value)| (name.clone(), value.as_str().into()));
        json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": name, "labels": self.labels(), "ownerReferences": [owner]},
            "stringData": Map::from_iter(values),
        })
    }

    fn labels(&self) -> Value {
        json!({"app.kubernetes.io/managed-by": "ctask", "ctask/task": self.task})
    }
}

/// Reads a pod, or a pod's template, in YAML or JSON.
fn read_template(path: &Path) -> Result<Value> {
    let text = storage::read_text(path, TEMPLATE_LIMIT)?;
    let text =
        text.with_context(|| format!("the pod template {} does not exist", path.display()))?;
    let whole: Value =
        serde_yaml::from_str(&text).with_context(|| format!("cannot parse {}", path.display()))?;
    let pod = whole.get("template").unwrap_or(&whole);
    let is_pod = pod["spec"].is_object() && pod["spec"].get("template").is_none();
    let is_table_if_given = |value: &Value| value.is_null() || value.is_object();
    let parts = [
        &pod["spec"]["securityContext"],
        &pod["spec"]["containers"][0],
    ];
    ensure!(
        is_pod && parts.into_iter().all(is_table_if_given),
        "{} must have a pod's `spec` at its top",
        path.display()
    );
    let metadata =
        json!({"labels": pod["metadata"]["labels"], "annotations": pod["metadata"]["annotations"]});
    Ok(json!({"metadata": metadata, "spec": pod["spec"]}))
}

/// Tables are merged and lists are joined. For any other value, the later one wins.
fn merge(earlier: &mut Value, later: Value) {
    match (earlier, later) {
        (Value::Object(earlier), Value::Object(later)) => {
            for (key, value) in later {
                merge(earlier.entry(key).or_insert(Value::Null), value);
            }
        }
        (Value::Array(earlier), Value::Array(later)) => earlier.extend(later),
        (_, Value::Null) => {}
        (earlier, later) => *earlier = later,
    }
}

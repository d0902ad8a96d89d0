//! Reads what the cluster says of a pod.

use serde_json::Value;

use crate::remote::Trouble;

/// A container that waits for one of these reasons will not start.
const DEAD_ENDS: [&str; 5] = [
    "ImagePullBackOff",
    "ErrImageNeverPull",
    "InvalidImageName",
    "CreateContainerError",
    "RunContainerError",
];
const ON_ITS_WAY: [&str; 2] = ["ContainerCreating", "PodInitializing"];

pub enum PodState {
    /// It has not been made yet, or its Job is gone.
    Absent,
    /// It is on a node that is getting it ready.
    Starting,
    /// Something holds it back, which may pass.
    Waiting(String),
    /// It has this name.
    Running(String),
    Over(Trouble),
}

impl PodState {
    pub(super) fn of(pod: &Value) -> Self {
        let status = &pod["status"];
        let each = |list: &str| status[list].as_array().into_iter().flatten();
        let container =
            each("containerStatuses").find(|it| it["name"] == super::manifest::CONTAINER);
        let state = container.map_or(&Value::Null, |container| &container["state"]);
        let condition = |kind: &str, value: &str| {
            each("conditions").find(|it| it["type"] == kind && it["status"] == value)
        };
        let has_reason = |reasons: &[&str]| {
            reasons
                .iter()
                .any(|reason| state["waiting"]["reason"] == *reason)
        };
        let ended = &state["terminated"];

        if ended["reason"] == "OOMKilled" {
            Self::Over(Trouble::Fatal(
                "its pod ran out of memory (OOMKilled)".into(),
            ))
        } else if status["reason"] == "DeadlineExceeded" {
            Self::Over(Trouble::Fatal(reason_of(status)))
        } else if let Some(disruption) = condition("DisruptionTarget", "True") {
            Self::Over(Trouble::Lost(reason_of(disruption)))
        } else if pod["metadata"]["deletionTimestamp"].is_string() {
            Self::Over(Trouble::Lost("its pod was deleted".into()))
        } else if ended["reason"] == "StartError" || ended["exitCode"] == 1 {
            let reason = reason_of(ended);
            Self::Over(Trouble::Unfit(format!(
                "the image needs ctask {} ({reason})",
                crate::remote::own_version()
            )))
        } else if has_reason(&DEAD_ENDS) {
            Self::Over(Trouble::Unfit(reason_of(&state["waiting"])))
        } else if ended.is_object() || status["phase"] == "Failed" {
            Self::Over(Trouble::Lost(format!(
                "its pod has ended ({})",
                reason_of(if ended.is_object() { ended } else { status })
            )))
        } else if state["running"].is_object() {
            Self::Running(pod["metadata"]["name"].as_str().unwrap_or_default().into())
        } else if let Some(unscheduled) = condition("PodScheduled", "False") {
            Self::Waiting(reason_of(unscheduled))
        } else if state["waiting"].is_object() && !has_reason(&ON_ITS_WAY) {
            Self::Waiting(reason_of(&state["waiting"]))
        } else {
            Self::Starting
        }
    }
}

fn reason_of(part: &Value) -> String {
    let words = ["reason", "message"]
        .into_iter()
        .filter_map(|key| part[key].as_str());
    Vec::from_iter(words).join(": ")
}

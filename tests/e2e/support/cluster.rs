//! A real Kubernetes cluster of two nodes, in namespaces of its own.

use std::process::{Child, Command, Stdio};

use super::programs::target_dir;
use super::sources::project_file;
use super::{Sandbox, wait_until};

pub const IMAGE: &str = "localhost/host:1";

pub struct Cluster {
    holder: Child,
    _scratch: tempfile::TempDir,
}

impl Cluster {
    /// Gives the sandbox three programs: `admin` is kubectl with all rights, `kubectl` has those of the
    /// user `runner`, and `on-lan` runs a command in the cluster's network.
    pub fn start(sandbox: &Sandbox) -> Self {
        let scratch = tempfile::tempdir_in("/tmp").unwrap();
        let programs = target_dir().join("tools/kubernetes/bin");
        let mut command = Command::new(project_file("tests/e2e/support/cluster/isolate.sh"));
        command
            .arg(scratch.path())
            .arg(project_file("tests/e2e/support/cluster/control.sh"));
        command
            .env_clear()
            .env("PATH", format!("{}:/usr/sbin:/usr/bin", programs.display()));
        let mut holder = command.stdin(Stdio::piped()).spawn().unwrap();
        wait_until("the cluster is up", || {
            assert!(
                holder.try_wait().unwrap().is_none(),
                "the cluster did not start"
            );
            scratch.path().join("ready").exists()
        });
        let (dir, programs) = (scratch.path().display(), programs.display());
        sandbox.program(
            "on-lan",
            &format!(r#"exec /usr/bin/nsenter --net=/proc/$(cat {dir}/pid)/ns/net "$@""#),
        );
        let kubectl = format!("on-lan {programs}/kubectl --kubeconfig {dir}/kubeconfig");
        sandbox.program(
            "admin",
            &format!(r#"exec {kubectl} --namespace agents "$@""#),
        );
        sandbox.program(
            "kubectl",
            &format!(r#"echo "$$ $*" >>~/kubectl.log; exec {kubectl} --token runner-token "$@""#),
        );
        Self {
            holder,
            _scratch: scratch,
        }
    }

    /// Returns a pod template that shows the host's programs to the image, which has none. `container`
    /// and `pod` are further fields.
    pub fn template(sandbox: &Sandbox, container: &str, pod: &str) -> String {
        let ctask = sandbox.out("readlink -f $(which ctask)");
        let (ctask, home) = (ctask.trim(), sandbox.home.display());
        format!(
            "spec:
  {pod}
  volumes:
  - {{name: usr, hostPath: {{path: /usr}}}}
  - {{name: program, hostPath: {{path: {ctask}}}}}
  - {{name: agent, hostPath: {{path: {home}/bin/agent}}}}
  containers:
  - imagePullPolicy: Never
    {container}
    volumeMounts:
    - {{name: usr, mountPath: /usr, readOnly: true}}
    - {{name: program, mountPath: /opt/ctask, readOnly: true}}
    - {{name: agent, mountPath: /opt/agent, readOnly: true}}
"
        )
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        drop(self.holder.stdin.take());
        self.holder.wait().unwrap();
    }
}

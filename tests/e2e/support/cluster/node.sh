#!/usr/bin/env bash
# Runs one node's containerd and kubelet. The kubelet trusts anyone who can reach it.
#
#   node.sh NUMBER
set -euo pipefail

n=$1 dir=$SCRATCH/node$1
hostname "node$n"
mkdir -p "$dir"/{lib,log,cni}
mount --bind "$dir/lib" /var/lib
mount --bind "$dir/log" /var/log
mount -t tmpfs tmpfs /run
mount --make-rshared /
# The kubelet would set these for the whole machine. Show it private copies that already hold what it wants.
for pair in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    copy=$(mktemp)
    echo "${pair#*=}" >"$copy"
    mount --bind "$copy" "/proc/sys/${pair%=*}"
done
cat >"$dir/cni/pods.conflist" <<JSON
{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "bridge", "bridge": "cni0", "isDefaultGateway": true,
 "ipam": {"type": "host-local", "subnet": "10.78.$n.0/24"}}]}
JSON
cat >"$dir/containerd.toml" <<TOML
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/host:1"
restrict_oom_score_adj = true # Root may lack CAP_SYS_RESOURCE.
disable_apparmor = true
cni = { bin_dir = "/usr/lib/cni", conf_dir = "$dir/cni" }
TOML
cat >"$dir/kubelet.yaml" <<YAML
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
cgroupRoot: /node$n
protectKernelDefaults: true
oomScoreAdj: 0
maxOpenFiles: $(ulimit -Hn)
failSwapOn: false
makeIPTablesUtilChains: false
resolvConf: ""
volumePluginDir: $dir/volume-plugins
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 100Mi}
YAML
containerd --config "$dir/containerd.toml" &
until ctr version; do sleep 0.3; done
ctr -n k8s.io images import "$SCRATCH/image.tar"
exec kubelet --config "$dir/kubelet.yaml" --kubeconfig "$KUBECONFIG" --node-ip "10.77.0.1$n"

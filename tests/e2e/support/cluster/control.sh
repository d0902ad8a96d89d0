#!/usr/bin/env bash
# Runs a control plane and two nodes, under isolate.sh, until its input ends. There is no registry and no DNS.
set -euo pipefail

wait_for() {
    local end=$((SECONDS + 180))
    until "$@" >/dev/null 2>&1; do
        ((SECONDS < end))
        sleep 0.3
    done
}

ip link add lan type bridge
ip addr add 10.77.0.1/24 dev lan
ip link set lan up
openssl genrsa -out accounts.key 2048 2>/dev/null
printf '%s\n' test-token,admin,admin,system:masters runner-token,runner,runner >tokens.csv
etcd --data-dir etcd --unsafe-no-fsync >etcd.log 2>&1 &
kube-apiserver --etcd-servers http://127.0.0.1:2379 --cert-dir certs --advertise-address 10.77.0.1 \
    --service-cluster-ip-range 10.79.0.0/24 --token-auth-file tokens.csv --authorization-mode RBAC \
    --service-account-issuer lab --service-account-key-file accounts.key --service-account-signing-key-file accounts.key \
    --kubelet-preferred-address-types InternalIP >apiserver.log 2>&1 &

# The image has only busybox, so that it can serve as the pause image too. Pods mount the rest.
mkdir -p image rootfs/{usr,etc,opt,tmp}
chmod 1777 rootfs/tmp
cp "$(command -v busybox)" rootfs/
for dir in bin lib lib64; do ln -s "usr/$dir" "rootfs/$dir"; done
tar -C rootfs -cf image/layer.tar .
cat >image/config.json <<JSON
{"architecture": "amd64", "os": "linux", "config": {"Env": ["PATH=/opt:/usr/bin"], "Cmd": ["/busybox", "sleep", "2147483647"]},
 "rootfs": {"type": "layers", "diff_ids": ["sha256:$(sha256sum image/layer.tar | cut -d' ' -f1)"]}}
JSON
echo '[{"Config": "config.json", "RepoTags": ["localhost/host:1"], "Layers": ["layer.tar"]}]' >image/manifest.json
tar -C image -cf image.tar manifest.json config.json layer.tar

export KUBECONFIG=$SCRATCH/kubeconfig
cat >"$KUBECONFIG" <<YAML
apiVersion: v1
kind: Config
clusters: [{name: lab, cluster: {server: "https://10.77.0.1:6443", certificate-authority: $SCRATCH/certs/apiserver.crt}}]
users: [{name: admin, user: {token: test-token}}]
contexts: [{name: lab, context: {cluster: lab, user: admin}}]
current-context: lab
YAML
wait_for curl -fs --cacert certs/apiserver.crt -H 'Authorization: Bearer test-token' https://10.77.0.1:6443/readyz
kube-controller-manager --kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0 --root-ca-file certs/apiserver.crt \
    --service-account-private-key-file accounts.key --flex-volume-plugin-dir volume-plugins >controller.log 2>&1 &
kube-scheduler --kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0 >scheduler.log 2>&1 &

for n in 1 2; do
    ip netns add "node$n"
    ip link add "node$n" master lan up type veth peer eth0 netns "node$n"
    ip -n "node$n" addr add "10.77.0.1$n/24" dev eth0
    ip -n "node$n" link set lo up
    ip -n "node$n" link set eth0 up
    ip route add "10.78.$n.0/24" via "10.77.0.1$n"
    for hierarchy in /sys/fs/cgroup/*; do mkdir "$hierarchy/node$n"; done
    for file in cpus mems; do cat "/sys/fs/cgroup/cpuset/cpuset.$file" >"/sys/fs/cgroup/cpuset/node$n/cpuset.$file"; done
    nsenter --net="/run/netns/node$n" unshare --mount --uts "$(dirname "$0")/node.sh" "$n" >"node$n.log" 2>&1 &
done
for n in 1 2; do wait_for kubectl wait --for=create --for=condition=Ready "node/node$n"; done
wait_for kubectl get serviceaccount/default configmap/kube-root-ca.crt
kubectl create namespace agents >/dev/null
wait_for kubectl get --namespace agents serviceaccount/default
touch ready
read -r || true

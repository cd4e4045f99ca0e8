#!/usr/bin/env bash
# Run the workflow on a real one-node Slurm, and compare its tables with a local run's.
# As root on Debian, with slurmctld, slurmd, slurm-client, munge and iproute2, and with
# eventrate[slurm] on the PATH. The daemons get private network, process and mount namespaces.
set -euo pipefail
if [ "${1:-}" != inside ]; then
    exec unshare --net --mount --pid --fork --kill-child --mount-proc bash "$0" inside
fi
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

ip link set lo up
ip addr add 127.0.0.2/8 dev lo
for directory in /etc/slurm /etc/munge /run /var/log/munge /var/lib/munge; do
    mount -t tmpfs -o mode=755 tmpfs "$directory"
done
mkdir /run/munge /run/state /run/spool
cat > /etc/slurm/slurm.conf <<CONF
ClusterName=trial
SlurmctldHost=$(hostname -s)(127.0.0.1)
SlurmUser=root
StateSaveLocation=/run/state
SlurmdSpoolDir=/run/spool
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SlurmdParameters=config_overrides
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
NodeName=$(hostname -s) NodeAddr=127.0.0.1 CPUs=8 RealMemory=8000
PartitionName=main Nodes=ALL Default=YES State=UP
CONF
mungekey --create
munged --force
slurmctld
slurmd

cd "$work"
python3 - <<'PYTHON'
import datetime, random
random.seed(1)
for year in range(2018, 2022):
    days = (datetime.date(year, 1, 1) + datetime.timedelta(random.randrange(365)) for _ in range(5000))
    with open(f"{year}.csv", "w") as file:
        file.write("date,area\n" + "".join(f"{day},{random.choice('abcde')}\n" for day in days))
PYTHON
echo '{name: trial, source: "20*.csv", period: month, columns: {group: area}}' > config.yaml
eventrate run --configfile config.yaml --directory local
eventrate run --configfile config.yaml --directory cluster --profile "$root/profiles/slurm" \
    --slurm-no-account --slurm-status-command squeue --slurm-init-seconds-before-status-checks 5

completed=$(squeue --noheader --states=COMPLETED | wc -l)
[ "$completed" = 4 ] || { echo "Slurm ran $completed jobs, not one for each of 4 files"; exit 1; }
diff -r local/results/trial/latest/tables cluster/results/trial/latest/tables
echo "Slurm counted 4 files, and every table equals the local run's byte for byte."

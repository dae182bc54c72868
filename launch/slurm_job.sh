#!/usr/bin/env bash
# The batch script that slurm.py submits: slurm_job.sh RESTARTS COMMAND...
# It requeues a job that has stopped because it is near its time limit, or is being preempted.
set -uo pipefail

restarts=$1
shift
out_of_time=false
trap 'out_of_time=true; scancel --signal=TERM "$SLURM_JOB_ID"' USR1
# If this shell ended on SIGTERM, Slurm would kill the chief while it saves.
trap : TERM

# Some versions of srun do not inherit --cpus-per-task.
[[ -n ${SLURM_CPUS_PER_TASK:-} ]] && export SRUN_CPUS_PER_TASK=$SLURM_CPUS_PER_TASK
srun --kill-on-bad-exit=1 --open-mode=append --output='slurm-%j-%t.log' "$@" &
step=$!
# A trapped signal ends `wait` early.
while kill -0 "$step" 2>/dev/null; do wait "$step"; done
wait "$step"
status=$?

# Before 24.05, Slurm takes a job that exits during its GraceTime to have failed.
is_preempted() { [[ $(scontrol show job "$SLURM_JOB_ID") =~ [[:space:]]PreemptTime=[0-9] ]]; }
if ((status != 0 && ${SLURM_RESTART_COUNT:-0} < restarts)) && { $out_of_time || is_preempted; }; then
  scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"

# Use with --profile, beside the default profile. Parsing jobs go to Slurm; the rest are local rules.
executor: slurm
jobs: 50
latency-wait: 60
set-threads:
  parse: 4
set-resources:
  parse:
    mem_mb: 2000
    runtime: 60 # minutes: enough for a file at the size limit

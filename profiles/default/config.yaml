cores: all
# Jobs are short, so they share one process and its imports.
force-use-threads: true
scheduler: greedy
max-jobs-per-timespan: 100/0s
# The workflow takes a lock that the system releases, so a killed run needs no --unlock.
nolock: true
rerun-incomplete: true
# An analysis that fails does not stop the others.
keep-going: true
# Leaves out the traceback of a failure that the last line explains.
logger: eventrate

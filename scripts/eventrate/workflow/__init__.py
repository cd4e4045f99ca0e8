"""What the Snakefile calls: paths, jobs, and the start and end of an invocation."""

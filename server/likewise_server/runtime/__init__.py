"""What every layer needs while it runs: deadlines, limits, logs, threads and processes."""

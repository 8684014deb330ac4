"""The server process: its ports, workers, logs and metrics."""

# Google's load balancers keep an idle connection for 600 s, and most others for 60 s.
KEEP_ALIVE_SECONDS = 620

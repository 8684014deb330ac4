"""`python -m likewise_server` is the `likewise` command."""

from likewise_server.cli import main

if __name__ == "__main__":  # A spawned training process imports this module too.
    main()

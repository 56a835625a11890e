"""The `eigentraffic` command, run from a clone."""

from realtime.cli.main import main

if __name__ == "__main__":
    main()

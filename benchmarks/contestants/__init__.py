"""What is timed. A task takes a `Job` and yields (metric, value) pairs; its module's imports are off the clock."""

"""What every entry point shares: its options, files, workers, signals and report."""

"""Running a network: its device and precision, the processes of a run, and batch inference."""

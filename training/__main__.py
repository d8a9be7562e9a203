from reid_sdk.cli.run import run_command
from training.cli import train

run_command(train)

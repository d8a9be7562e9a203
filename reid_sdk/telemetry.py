"""Switches off the reporting that our dependencies do by default. They read these when imported."""

import os

OPT_OUTS = ("OPENVINO_TELEMETRY_OPTOUT", "ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY")

os.environ.update(dict.fromkeys(OPT_OUTS, "1"))

"""QAConv's correlation maxima, in plain torch and as a fused Triton kernel."""

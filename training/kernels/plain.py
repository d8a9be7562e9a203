"""QAConv's correlation maxima in plain torch, which holds every pair's correlation at once."""

from __future__ import annotations

import torch
from torch import Tensor


def correlation_maxima(queries: Tensor, gallery: Tensor) -> tuple[Tensor, Tensor]:
    """From (Q, C, L) and (G, C, L) maps: u_i = max_j C_ij and v_j = max_i C_ij, each (Q, G, L)."""
    correlation = torch.einsum("qci,gcj->qgij", queries, gallery)
    if not correlation.requires_grad:
        return correlation.amax(3), correlation.amax(2)
    # `max` is slower, but keeps only its indices for the backward pass, and not the correlation.
    return correlation.max(3).values, correlation.max(2).values

"""OSNet written again as plain functions, which make up weights under torchreid's names."""

import numpy as np
import torch
from torch.nn import functional as f


class Reference:
    def __init__(self, variant="plain", channels=(8, 64, 72, 80), dimension=24):
        self.variant, self.channels, self.dimension = variant, channels, dimension
        self.weights, self._draws = {}, torch.Generator().manual_seed(0)
        self(torch.zeros(1, 3, 32, 16))
        self.weight("classifier.weight", 5, dimension)

    def save(self, path, **options):
        """As torchreid's engine does, from DataParallel."""
        weights = {f"module.{name}": value for name, value in self.weights.items()}
        torch.save({"state_dict": weights, "epoch": 60, "rank1": np.float32(0.9)}, path, **options)
        return path

    def weight(self, name, *shape, mean=0.0):
        if name not in self.weights:
            scale = np.prod(shape[1:]) ** -0.5 if shape[1:] else 0.1
            self.weights[name] = mean + scale * torch.randn(shape, generator=self._draws)
        return self.weights[name]

    def conv(self, name, x, outputs, side=1, stride=1, groups=1, bias=False):
        kernel = self.weight(f"{name}.weight", outputs, x.shape[1] // groups, side, side)
        shift = self.weight(f"{name}.bias", outputs) if bias else None
        return f.conv2d(x, kernel, shift, stride, side // 2, groups=groups)

    def norm(self, name, x, instance=False):
        def own(part, mean):
            return self.weight(f"{name}.{part}", x.shape[1], mean=mean)

        affine = {"weight": own("weight", 1), "bias": own("bias", 0)}
        if instance:
            return f.instance_norm(x, **affine)
        return f.batch_norm(x, own("running_mean", 0), own("running_var", 1), **affine)

    def pointwise(self, name, x, outputs):
        return self.norm(f"{name}.bn", self.conv(f"{name}.conv", x, outputs))

    def block(self, name, x, outputs):
        width, total, ain = outputs // 4, 0, self.variant == "ain"
        narrow = self.pointwise(f"{name}.conv1", x, width).relu()
        for stream, letter in enumerate("abcd"):
            y = narrow
            for depth in range(stream + 1):
                layer = f"conv2{letter}.{depth}" if stream else "conv2a"
                layer = f"{name}.conv2.{stream}.layers.{depth}" if ain else f"{name}.{layer}"
                y = self.conv(f"{layer}.conv1", y, width)
                y = self.norm(f"{layer}.bn", self.conv(f"{layer}.conv2", y, width, 3, 1, width))
                y = y.relu()
            gate = self.conv(f"{name}.gate.fc1", y.mean((2, 3), True), width // 16, bias=True)
            total += y * self.conv(f"{name}.gate.fc2", gate.relu(), width, bias=True).sigmoid()
        x = x if x.shape[1] == outputs else self.pointwise(f"{name}.downsample", x, outputs)
        if ain and name not in ("conv3.0", "conv4.1"):
            total = self.conv(f"{name}.conv3.conv", total, outputs)
            return (x + self.norm(f"{name}.IN", total, instance=True)).relu()
        x = x + self.pointwise(f"{name}.conv3", total, outputs)
        normalised = self.variant == "ibn" and name.startswith("conv2")
        return (self.norm(f"{name}.IN", x, instance=True) if normalised else x).relu()

    def __call__(self, images):
        mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
        x = self.conv("conv1.conv", (images - mean) / std, self.channels[0], 7, 2)
        x = f.max_pool2d(self.norm("conv1.bn", x, self.variant != "plain").relu(), 3, 2, 1)
        for stage, width in enumerate(self.channels[1:], 2):
            x = self.block(f"conv{stage}.1", self.block(f"conv{stage}.0", x, width), width)
            if stage < 4:
                name = f"pool{stage}.0" if self.variant == "ain" else f"conv{stage}.2.0"
                x = f.avg_pool2d(self.pointwise(name, x, width).relu(), 2)
        x = self.pointwise("conv5", x, width).relu().mean((2, 3))
        x = x @ self.weight("fc.0.weight", self.dimension, width).T
        return f.normalize(self.norm("fc.1", x + self.weight("fc.0.bias", self.dimension)).relu())

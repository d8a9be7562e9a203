"""The model file, its manifest, and the models that have names."""

from reid_sdk.model.file import LARGEST, NAMED, ModelFile, check_destination, dimensions

__all__ = ["LARGEST", "NAMED", "ModelFile", "check_destination", "dimensions"]

"""Pictures in, upright uint8 BGR arrays out. Training, export and the SDK all read through here."""

from reid_sdk.images.boxes import as_frame, clip_boxes, cut_boxes
from reid_sdk.images.decode import MAX_PIXELS, Color, Image, Images, decode, each_image
from reid_sdk.images.encode import encode_bmp, encode_jpeg, encode_png
from reid_sdk.images.folders import find_images
from reid_sdk.images.resize import Size, load_crops, resize, to_model_input

__all__ = [
    "MAX_PIXELS",
    "Color",
    "Image",
    "Images",
    "Size",
    "as_frame",
    "clip_boxes",
    "cut_boxes",
    "decode",
    "each_image",
    "encode_bmp",
    "encode_jpeg",
    "encode_png",
    "find_images",
    "load_crops",
    "resize",
    "to_model_input",
]

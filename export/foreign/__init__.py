"""`reid import`: another toolkit's model as a model file of ours."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from export.options import CalibrateOption, PrecisionOption
from reid_sdk.cli.run import printable
from reid_sdk.errors import ModelError
from reid_sdk.images import Size
from reid_sdk.model import check_destination
from reid_sdk.model.presets import PRESETS, Channels, PresetName

LONGEST_SIDE = 2048


def command(
    file: Annotated[Path, typer.Argument(help="An ONNX file, or an Open Model Zoo .xml file.")],
    preset: Annotated[PresetName, typer.Option(help="Whose preprocessing it expects.")],
    out: Annotated[Path, typer.Option(help="The model file to write.")],
    precision: PrecisionOption = None,
    calibrate: CalibrateOption = None,
    size: Annotated[
        tuple[int, int] | None, typer.Option(metavar="H W", help="If the file leaves it open.")
    ] = None,
    mean: Annotated[
        Channels | None, typer.Option(help="Of pixels in 0-1, if not the preset's.")
    ] = None,
    std: Annotated[
        Channels | None, typer.Option(help="Of pixels in 0-1, if not the preset's.")
    ] = None,
    output: Annotated[str | None, typer.Option(help="Which output, if it has several.")] = None,
    terms: Annotated[str, typer.Option(help="Its licence, for reid doctor to show.")] = "",
) -> None:
    """Wrap a torchreid, FastReID, NVIDIA TAO or Intel model, and check it against the original."""
    from export.source import convert
    from reid_sdk.model.wrap import wrap

    if out.resolve() in (file.resolve(), file.with_suffix(".bin").resolve()) or out.is_dir():
        raise ModelError(f"{out}: --out must name a file other than the original")
    check_destination(out)
    if size and not 0 < min(size) <= max(size) <= LONGEST_SIDE:
        raise ModelError(f"--size: a side must be from 1 to {LONGEST_SIDE}")
    if std and not min(std) > 0:
        raise ModelError("--std must be above zero")
    usual = PRESETS[preset]
    pixels = usual._replace(mean=mean or usual.mean, std=std or usual.std)
    model, original = wrap(file, preset, pixels, size and Size(*size), output)
    model = model.with_manifest(
        name=out.stem, provenance=model.manifest.provenance.model_copy(update={"terms": terms})
    )
    model, cosine = convert(model, original, precision or model.manifest.precision, calibrate)
    model.save(out)
    manifest = model.manifest
    print(
        f"Wrote {printable(str(out))}: {manifest.precision}, {manifest.height}x{manifest.width} "
        f"in, {manifest.dimension} values out, lowest cosine {cosine:.5f} to the original.\n"
        "It can search now. Before identify, run reid calibrate."
    )

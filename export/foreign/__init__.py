"""`reid import`: another toolkit's model as a model file of ours."""

from __future__ import annotations

import re
import shlex
from pathlib import Path
from typing import Annotated

import typer

from export.options import CalibrateOption, PrecisionOption
from reid_sdk.cli.run import printable
from reid_sdk.errors import ModelError
from reid_sdk.extras import needs_extra
from reid_sdk.images import Size
from reid_sdk.model import ModelFile, check_destination
from reid_sdk.model.manifest import UNCALIBRATED
from reid_sdk.model.presets import PRESETS, TAO_SWIN, Channels, Preprocessing, PresetName

LONGEST_SIDE = 2048
ATTENTION = ("Softmax", "Attention")  # which TAO's other network, a ResNet, has neither of
CHECKPOINT = re.compile(r"\.(pt|pth|ckpt|tar(-\d+)?)", re.IGNORECASE)  # as a suffix
EXPORTERS = {
    "torchreid": "boxmot export --weights {} --include onnx --dynamic",
    "fastreid": "python tools/deploy/onnx_export.py --config-file CONFIG.yml --name model "
    "--output . --opts MODEL.WEIGHTS {}",
    "tao": "tao model re_identification export -e SPEC.yaml export.checkpoint={} "
    "export.onnx_file=model.onnx",
}


def command(
    file: Annotated[
        Path, typer.Argument(help="An ONNX file, an Open Model Zoo .xml, or an OSNet checkpoint.")
    ],
    out: Annotated[Path, typer.Option(help="The model file to write.")],
    preset: Annotated[
        PresetName | None,
        typer.Option(help="Whose preprocessing it expects. Not for OSNet's .pth."),
    ] = None,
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
    from export.parity import Reference
    from export.source import convert
    from reid_sdk.model.wrap import wrap

    if out.resolve() in (file.resolve(), file.with_suffix(".bin").resolve()) or out.is_dir():
        raise ModelError(f"{out}: --out must name a file other than the original")
    check_destination(out)
    if size and not 0 < min(size) <= max(size) <= LONGEST_SIDE:
        raise ModelError(f"--size: a side must be from 1 to {LONGEST_SIDE}")
    if std and not min(std) > 0:
        raise ModelError("--std must be above zero")
    if file.suffix.lower() in (".tlt", ".etlt"):
        raise ModelError(f"{file} is a TAO checkpoint. {export_advice(file, 'tao')}")
    if CHECKPOINT.fullmatch(file.suffix):
        if mean or std or output:
            raise ModelError("--mean, --std and --output are for ONNX files, and not checkpoints")
        with needs_extra("export"):
            from export.checkpoint import import_osnet

            model, original = import_osnet(file, size and Size(*size), export_advice(file, preset))
        model = model.with_manifest(method="torchreid")
    elif not preset:
        raise ModelError(f"give --preset, as one of {', '.join(PRESETS)}")
    else:

        def wrapped(usual: Preprocessing) -> tuple[ModelFile, Reference]:
            pixels = usual._replace(mean=mean or usual.mean, std=std or usual.std)
            return wrap(file, preset, pixels, size and Size(*size), output)

        model, original = wrapped(PRESETS[preset])
        attends = any(node.op_type in ATTENTION for node in model.graph().graph.node)
        if preset == "tao" and attends and not (mean and std):
            print("This is TAO's Swin model, whose mean and std are 0.5 unless you give others.")
            model, original = wrapped(TAO_SWIN)
    model = model.with_manifest(
        name=out.stem, provenance=model.manifest.provenance.model_copy(update={"terms": terms})
    )
    model, cosine = convert(model, original, precision or model.manifest.precision, calibrate)
    model.save(out)
    manifest = model.manifest
    print(
        f"Wrote {printable(str(out))}: {manifest.precision}, {manifest.height}x{manifest.width} "
        f"in, {manifest.dimension} values out, lowest cosine {cosine:.5f} to the original."
    )
    print(UNCALIBRATED.format(model=printable(str(out))))


def export_advice(file: Path, preset: str | None) -> str:
    presets = [preset] if preset in EXPORTERS else ["torchreid", "fastreid"]
    ways = (f"`{EXPORTERS[p].format(shlex.quote(str(file)))}` (--preset {p})" for p in presets)
    return f"Export it to ONNX with its own toolkit, and import that: {', or '.join(ways)}"

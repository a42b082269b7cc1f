"""What a result says of its lens, so that each fault is corrected once and only once."""

from dataclasses import replace

from ultraled_cli.files.lens_opcodes import vignette_opcode, warp_opcode
from ultraled_cli.files.opcodes import SHADINGS, WARPS, Opcode, parse
from ultraled_cli.frames import RawFrame
from ultraled_cli.lenses import FAULTS, Lens
from ultraled_cli.options import Options
from ultraled_cli.pictures import Picture


def opcodes_to_carry(frame: RawFrame, lens: Lens, applied: Lens, options: Options) -> list[Opcode]:
    """For the DNG from `denoise`: the file's own, and what else is known and not yet corrected."""
    opcodes, corner = parse(frame.original.opcodes), lens.corner(frame.size)
    # Sony's tables go with a whole frame as they are, and a file's opcodes aren't mixed with lensfun's.
    left_out = ([] if options.crop else ["sony"]) + (["lensfun"] if opcodes else [])
    rest = lens.only(
        frozenset(
            fault
            for fault, source in lens.sources.items()
            if fault not in applied.sources and source not in left_out
        )
    )
    codes = {opcode.code for opcode in opcodes}
    if rest.vignetting and codes.isdisjoint(SHADINGS):
        opcodes.insert(0, vignette_opcode(rest.vignetting, corner))
    if (rest.distortion or rest.ca) and codes.isdisjoint(WARPS):
        opcodes.append(warp_opcode(rest, corner))
    return opcodes


def marked(picture: Picture, frame: RawFrame, applied: Lens, options: Options) -> Picture:
    """With the faults that no lens profile may correct in it. None fits a part of the frame."""
    faults = set(applied.sources) | ({"vignetting"} if frame.gain_map else set())
    faults |= set(FAULTS) if options.crop and options.format == "dng" else set()
    metadata = picture.metadata
    return replace(
        picture, metadata=replace(metadata, lens_corrected=metadata.lens_corrected | faults)
    )

"""A model: the networks of one method, in one safetensors file."""

import zlib
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor, nn

from ultraled_cli.errors import UsageError
from ultraled_cli.files.atomic import atomic_write
from ultraled_cli.nets.black import BlackMeter
from ultraled_cli.nets.coarse import CoarseDenoiser
from ultraled_cli.nets.denoiser import BayerDenoiser, GeneralDenoiser
from ultraled_cli.nets.finisher import PhotoDenoiser
from ultraled_cli.nets.light import LightNet
from ultraled_cli.nets.paper import PaperDenoiser, PaperRatioNet
from ultraled_cli.nets.ratio import RatioNet
from ultraled_cli.nets.rise import Rise
from ultraled_cli.nets.tone import ToneMeter
from ultraled_cli.nets.unet import UNet
from ultraled_cli.runtime.device import fast_dtype
from ultraled_cli.store.models import Header, find_model, header_text, read_header

PARTS: dict[str, type[nn.Module]] = {
    "black": BlackMeter,
    "coarse": CoarseDenoiser,
    "bayer": BayerDenoiser,
    "general": GeneralDenoiser,
    "light": LightNet,
    "ratio": RatioNet,
    "paper_ratio": PaperRatioNet,
    "paper_denoiser": PaperDenoiser,
    "rise": Rise,
    "photo": PhotoDenoiser,
    "tone": ToneMeter,
}
PART_NAMES = {kind: name for name, kind in PARTS.items()}
BORROWED = {"engine": ("fast", ("light",)), "rise": ("rise", ("light", "tone"))}
"""By method: the shipped model that lends, and the networks that an older model may lack."""


def _checksum(weights: dict[str, Tensor]) -> int:
    return zlib.crc32(b"".join(weights[name].numpy().tobytes() for name in sorted(weights)))


def _is_whole(path: Path, header: Header, weights: dict[str, Tensor]) -> bool:
    """A version 1 file has no checksum, but no trained one ends in zeros."""
    if header.checksum is None:
        return any(path.read_bytes()[-64:])
    return header.checksum == _checksum(weights)


@dataclass
class Model:
    header: Header
    nets: nn.ModuleDict = field(default_factory=nn.ModuleDict)

    @classmethod
    def load(cls, path: Path) -> Model:
        model = cls(read_header(path))
        try:
            weights = safetensors.torch.load_file(path)
            for name, arguments in model.header.parts.items():
                model.nets[name] = PARTS[name](**arguments)
            model.nets.load_state_dict(weights)
        except SafetensorError, KeyError, TypeError, RuntimeError:
            raise UsageError(
                f"{path}: its weights don't match its header; get the model again"
            ) from None
        if not _is_whole(path, model.header, weights):
            raise UsageError(f"{path}: damaged, perhaps half-copied; get the model again")
        if not all(weight.isfinite().all() for weight in weights.values()):
            raise UsageError(f"{path}: its weights are not finite; train or import it again")
        model.nets.eval()
        return model

    def completed(self) -> Model:
        """A model from before a network existed borrows the shipped one, which suits any denoiser."""
        lender, parts = BORROWED.get(self.header.method, ("", ()))
        if missing := [name for name in parts if name not in self.nets]:
            shipped = Model.load(find_model(lender))
            for name in missing:
                self.put(shipped.nets[name], shipped.header.parts[name])
        return self

    def save(self, path: Path, dtype: torch.dtype = torch.float32) -> None:
        weights = {
            key: value.to("cpu", dtype).contiguous()
            for key, value in self.nets.state_dict().items()
        }
        header = replace(self.header, checksum=_checksum(weights))
        with atomic_write(path) as file:
            file.write(safetensors.torch.save(weights, header_text(header)))

    def get[Net: nn.Module](self, kind: type[Net]) -> Net:
        name = PART_NAMES[kind]
        net = getattr(self.nets, name, None)
        if not isinstance(net, kind):
            raise UsageError(
                f"this model has no {name} network; train one, or choose another model"
            )
        return net

    def start[Net: nn.Module](self, kind: type[Net], **arguments: Any) -> Net:
        """Replace one network by an untrained one."""
        self.put(kind(**arguments), arguments)
        return self.get(kind)

    def put(self, net: nn.Module, arguments: dict[str, Any]) -> None:
        name = PART_NAMES[type(net)]
        self.nets[name] = net
        self.header = replace(self.header, parts=self.header.parts | {name: arguments})

    def ready_on(self, device: torch.device) -> Model:
        """Prepare for inference: on the device, with the UNets in its fastest precision."""
        self.completed().nets.requires_grad_(False).eval().to(
            device, memory_format=torch.channels_last
        )  # type: ignore[call-overload]
        for module in list(self.nets.modules()):
            if isinstance(module, UNet):
                module.to(fast_dtype(device))
                if device.type == "cpu":
                    module.quicken()
        return self

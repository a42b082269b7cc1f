"""A device that computes on the CPU, but refuses what a GPU would: CPU tensors, numpy and float64.

Installing it changes the whole process, so it runs in one of its own:

    python pretend_device.py 'enhance a.dng' 'rise b.jpg'
"""

import shlex
import sys

import torch
from torch.utils._pytree import tree_leaves, tree_map
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

_setup_privateuseone_for_python_backend("pretend")
DEVICE = torch.device("pretend", 0)
aten = torch.ops.aten
TRANSFERS = {aten._to_copy, aten.copy_, aten.to}
INDEXING = {aten.index, aten.index_put_}


class Pretend(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, held):
        if held.dtype == torch.float64:
            raise TypeError("float64 on the device")
        tensor = torch.Tensor._make_wrapper_subclass(
            cls, held.shape, held.stride(), held.storage_offset(), dtype=held.dtype, device=DEVICE
        )
        tensor.held = held
        return tensor

    def tolist(self):
        return self.held.tolist()

    @classmethod
    def __torch_dispatch__(cls, operator, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        # In inference mode, operators arrive before they are broken into simpler ones.
        parts = (
            operator.decompose(*args, **kwargs)
            if operator.overloadpacket is aten.to
            else NotImplemented
        )
        if parts is not NotImplemented:
            return parts
        checked = (args[0], args[2:]) if operator.overloadpacket in INDEXING else (args, kwargs)
        tensors = [leaf for leaf in tree_leaves(checked) if isinstance(leaf, torch.Tensor)]
        if operator.overloadpacket not in TRANSFERS and any(t.is_cpu and t.ndim for t in tensors):
            raise RuntimeError(f"{operator} mixes the CPU and the device")
        stays = kwargs.get("device") is None or kwargs["device"].type != "cpu"
        if "device" in kwargs:
            kwargs["device"] = torch.device("cpu")
        given = {id(getattr(t, "held", t)): t for t in tensors}
        args, kwargs = tree_map(lambda leaf: getattr(leaf, "held", leaf), (args, kwargs))

        def wrapped(leaf):
            if not isinstance(leaf, torch.Tensor) or not stays:
                return leaf
            return given[id(leaf)] if id(leaf) in given else cls(leaf)

        return tree_map(wrapped, operator(*args, **kwargs))


def _factory(operator):
    return lambda *args, **kwargs: Pretend(
        operator(*args, **kwargs | {"device": "cpu", "pin_memory": None})
    )


LIBRARY = torch.library.Library("aten", "IMPL")
for _operator in (
    aten.empty.memory_format,
    aten.empty_strided.default,
    aten.arange.default,
    aten.arange.start,
    aten.arange.start_step,
    aten.linspace.default,
    aten.eye.default,
):
    LIBRARY.impl(_operator, _factory(_operator), "PrivateUse1")
# Tensors made from lists are filled with subclasses switched off.
LIBRARY.impl("_copy_from", lambda source, to, *_: to.held.copy_(source), "PrivateUse1")
torch.__future__.set_overwrite_module_params_on_conversion(True)

if __name__ == "__main__":
    from ultraled_cli import api
    from ultraled_cli.cli.main import run

    api.choose_device = lambda _: DEVICE
    sys.exit(max(run(shlex.split(command)) for command in sys.argv[1:]))

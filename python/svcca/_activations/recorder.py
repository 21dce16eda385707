"""`record`: pooled outputs of named modules of any PyTorch model."""

from __future__ import annotations

import contextlib
import difflib
import functools
import inspect
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from svcca._activations.pooling import pool
from svcca._base.extras import require

if TYPE_CHECKING:
    import torch


class Recording(Mapping[str, NDArray[np.floating]]):
    """A mapping from layer name to (samples, channels), filled as the model runs.

    Attributes
    ----------
    mask : array-like, mapping or None
        Set it to the (batch, time) mask of the next forward pass, nonzero at the positions to
        pool, or to a mapping from layer name to such a mask. It lasts for one call of the model.
    """

    def __init__(self, layers: list[str], channel_axis: int | None, batch_first: bool) -> None:
        self.mask: Any = None
        self._batches: dict[str, list[NDArray[np.floating]]] = {name: [] for name in layers}
        self._channel_axis = channel_axis
        self._batch_first = batch_first
        self._arguments: dict[str, Any] = {}
        self._pending: dict[str, NDArray[np.floating]] | None = None

    def __getitem__(self, layer: str) -> NDArray[np.floating]:
        if layer not in self._batches:
            raise KeyError(f"{layer!r} is not among the recorded layers {list(self)}")
        batches = self._batches[layer]
        if not batches:
            raise ValueError(
                f"{layer!r} has given no output: call the model inside the `with` block, and "
                "name a module that it calls (a ModuleList is never called; its items are)"
            )
        if len(batches) > 1:
            batches[:] = [np.concatenate(batches)]
        return batches[0]

    def __contains__(self, layer: object) -> bool:
        return layer in self._batches

    def __iter__(self) -> Iterator[str]:
        return iter(self._batches)

    def __len__(self) -> int:
        return len(self._batches)

    def __repr__(self) -> str:
        shapes = {
            name: (sum(map(len, batches)), batches[0].shape[1] if batches else 0)
            for name, batches in self._batches.items()
        }
        return f"Recording({shapes})"

    def _begin(self, model: torch.nn.Module, args: Any, kwargs: dict[str, Any]) -> None:
        self._pending = {}
        self._arguments = dict(kwargs)
        with contextlib.suppress(TypeError, ValueError):
            self._arguments |= inspect.signature(model.forward).bind_partial(*args).arguments

    def _commit(self, *_: object) -> None:
        # Only a pass that ends adds rows, so a failed batch leaves the layers aligned.
        for name, rows in (self._pending or {}).items():
            self._batches[name].append(rows)

    def _end(self, *_: object) -> None:
        self._pending, self._arguments, self.mask = None, {}, None

    def _receive(self, name: str, module: torch.nn.Module, args: Any, output: Any) -> None:
        rows = self._pooled(name, module, _first_tensor(name, output))
        batches = self._batches[name]
        if batches and batches[0].shape[1] != rows.shape[1]:
            raise ValueError(
                f"{name!r} gave {batches[0].shape[1]} channels and then {rows.shape[1]}; "
                "set channel_axis to the axis that holds them"
            )
        if self._pending is None:  # a part of the model was called directly
            batches.append(rows)
        elif name in self._pending:
            raise ValueError(
                f"{name!r} runs more than once in a forward pass, so its rows would not be one a "
                "sample; record the block that holds it"
            )
        else:
            self._pending[name] = rows

    def _pooled(self, name: str, module: torch.nn.Module, x: Any) -> NDArray[np.floating]:
        import torch

        if isinstance(x, torch.nn.utils.rnn.PackedSequence):
            x, lengths = torch.nn.utils.rnn.pad_packed_sequence(x, batch_first=True)
            return pool(x, torch.arange(x.shape[1]) < lengths[:, None])
        if x.is_nested:  # nn.TransformerEncoder strips the padding between its layers
            return np.concatenate([pool(row[None]) for row in x.unbind()])
        if x.ndim < 3:
            return pool(x.reshape(len(x) if x.ndim else 1, 1, -1))

        axis = self._channel_axis
        if axis is None:
            nn = torch.nn
            channels_first = (nn.Conv1d, nn.ConvTranspose1d, nn.BatchNorm1d, nn.GroupNorm)
            axis = 1 if x.ndim > 3 or isinstance(module, channels_first) else -1
        batch = 1 if x.ndim == 3 and not self._batch_first and axis % 3 != 1 else 0
        if not -x.ndim <= axis < x.ndim or axis % x.ndim == batch:
            raise ValueError(f"channel_axis={axis} does not fit {name!r}, of shape {(*x.shape,)}")
        x = x.movedim((batch, axis), (0, -1))
        mask = self._mask(name, sequence=x.ndim == 3)
        if mask is not None:
            mask = torch.as_tensor(mask.copy() if isinstance(mask, np.ndarray) else mask)
            _check_mask(name, mask, x.shape[:-1])
            mask = mask.flatten(1) != 0
        return pool(x.flatten(1, -2), mask)

    def _mask(self, name: str, *, sequence: bool) -> Any:
        if isinstance(self.mask, Mapping):
            if name in self.mask:
                return self.mask[name]
        elif self.mask is not None:
            return self.mask if sequence or np.ndim(self.mask) > 2 else None
        if not sequence:
            return None
        given = {key: value for key, value in self._arguments.items() if value is not None}
        two_sided = any(key.startswith(("decoder_", "tgt")) or key == "labels" for key in given)
        decoding = two_sided and "decoder" in name.split(".")
        mask = given.get("decoder_attention_mask" if decoding else "attention_mask")
        if mask is not None:
            return mask
        padding = given.get("tgt_key_padding_mask" if decoding else "src_key_padding_mask")
        return None if padding is None else padding == 0


@contextlib.contextmanager
def record(
    model: torch.nn.Module,
    layers: str | Iterable[str],
    *,
    channel_axis: int | None = None,
    batch_first: bool = True,
) -> Iterator[Recording]:
    """Record the outputs of a PyTorch model's modules, pooled as they arrive.

    A (batch, channels) output is kept as it is. A (batch, time, channels) sequence is averaged
    over its unpadded positions, and a (batch, channels, height, width) feature map over space.
    Of a tuple or a mapping, the first tensor counts.

    Padding is read from the model's ``attention_mask`` or ``src_key_padding_mask`` argument
    (``decoder_attention_mask`` or ``tgt_key_padding_mask`` for layers under ``decoder``). For any
    other model, set `Recording.mask` before each call. The model's mode is left alone: call
    ``model.eval()`` to turn dropout off.

    Parameters
    ----------
    model : torch.nn.Module
    layers : str or iterable of str
        Names from ``model.named_modules()``.
    channel_axis : int, optional
        The axis of channels in outputs of three or more axes. By default it is the last of a
        sequence, and 1 of a feature map or of a 1-D convolution or batch norm.
    batch_first : bool
        False if sequences are (time, batch, channels).

    Yields
    ------
    Recording
        A mapping from each name to a (samples, channels) array, float32 unless the model is
        float64. It stays valid after the block, and `similarity_matrix` accepts it.
    """
    nn = require("torch.nn", extra="hf", purpose="Recording a model")
    if not isinstance(model, nn.Module):
        raise TypeError(f"the model must be a torch.nn.Module, not {type(model).__name__}")
    names = [layers] if isinstance(layers, str) else list(dict.fromkeys(layers))
    if not names:
        raise ValueError("no layers were asked for")
    modules = dict(model.named_modules(remove_duplicate=False))
    for name in names:
        if name not in modules:
            raise ValueError(_unknown(str(name), [known for known in modules if known]))
    recording = Recording(names, channel_axis, batch_first)
    with contextlib.ExitStack() as hooks:
        hooks.enter_context(model.register_forward_pre_hook(recording._begin, with_kwargs=True))
        for name in names:
            receive = functools.partial(recording._receive, name)
            hooks.enter_context(modules[name].register_forward_hook(receive))
        hooks.enter_context(model.register_forward_hook(recording._commit))
        hooks.enter_context(model.register_forward_hook(recording._end, always_call=True))
        yield recording


def _unknown(name: str, known: list[str]) -> str:
    nested = [other for other in known if other.endswith(f".{name}")]
    near = list(dict.fromkeys(nested + difflib.get_close_matches(name, known, n=5)))
    hint = "near matches:" if near else "its names begin"
    return f"the model has no layer {name!r}; {hint} {', '.join(map(repr, (near or known)[:5]))}"


def _first_tensor(name: str, output: Any) -> Any:
    import torch

    queue = [output]
    while queue:
        item = queue.pop(0)
        if isinstance(item, torch.Tensor | torch.nn.utils.rnn.PackedSequence):
            return item
        if isinstance(item, Mapping | tuple | list):
            queue[:0] = item.values() if isinstance(item, Mapping) else item
    raise ValueError(f"{name!r} returned {type(output).__name__}, which holds no tensor")


def _check_mask(name: str, mask: torch.Tensor, shape: torch.Size) -> None:
    if mask.shape != shape:
        raise ValueError(
            f"the mask has shape {(*mask.shape,)}, but {name!r} has {(*shape,)} positions; "
            "check batch_first and channel_axis, or set the recording's mask for this layer"
        )
    if (mask < 0).any():
        raise ValueError("the mask has negative values; it must be 1 at tokens and 0 at padding")
    empty = (mask.flatten(1) == 0).all(1).nonzero()
    if len(empty):
        raise ValueError(f"row {int(empty[0])} of the batch has no unmasked position in {name!r}")

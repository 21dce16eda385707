"""A Hugging Face model, loaded and run batch by batch. This module imports torch."""

import contextlib
import hashlib
import json
import math
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

from svcca._activations.pooling import pool
from svcca._activations.tokens import Tokens, batches

_hf: Any = transformers  # its annotations differ from release to release

# These start the decoder with the last label, where others have a fixed start token.
_WRAP_AROUND = ("mbart", "plbart")

# Roughly what one more forward pass costs on a CPU, in tokens. On a GPU padding is the cheaper.
_CPU_BATCH_OVERHEAD = 128


class Model:
    """A model without its head, with its tokenizer."""

    def __init__(self, name: str, *, device: str | None, dtype: str, trust_remote_code: bool):
        self.name = name
        self.device = _device(device)
        trust = {"trust_remote_code": trust_remote_code}
        with _loading(name), ThreadPoolExecutor(1) as background:
            self.config = _hf.AutoConfig.from_pretrained(name, **trust)
            self._network, report = _hf.AutoModel.from_pretrained(
                name, dtype=getattr(torch, dtype), output_loading_info=True, **trust
            )
            self._missing = sorted(report["missing_keys"])
            weights = background.submit(self._hash_weights)
            self.tokenizer = _hf.AutoTokenizer.from_pretrained(name, **trust)
            # Without its files, a tokenizer loads all the same and makes every word unknown.
            if len(self.tokenizer) <= len(self.tokenizer.all_special_tokens) + 1:
                raise OSError("it has no tokenizer files")
            self.tokenizer.truncation_side = "right"
            self.sha256 = self._fingerprint(weights.result())
        self._network.eval().to(self.device)
        self.has_both_stacks = bool(self.config.is_encoder_decoder)

    def max_length(self, wanted: int) -> int:
        """Return `wanted`, or the number of positions that the model has if that is fewer."""
        positions = getattr(self.config, "max_position_embeddings", None)
        if not isinstance(positions, int) or positions < 1:
            return wanted
        table = getattr(getattr(self._network, "embeddings", None), "position_embeddings", None)
        reserved = getattr(table, "padding_idx", None)  # RoBERTa counts from after its padding id
        return min(wanted, positions if reserved is None else positions - reserved - 1)

    def layers(self, *, decode: bool) -> dict[str, int]:
        """Return the number of hidden states of each stack that will run, found by running it."""
        unused: tuple[str, ...] = ("pooler.",)
        if self.has_both_stacks and not decode:
            unused += ("decoder.",)
        unused += tuple(
            f"{name}."
            for name, module in self._network.named_modules()
            if "Sinusoidal" in type(module).__name__  # computed, so never saved
        )
        if random := [key for key in self._missing if not key.startswith(unused)]:
            warnings.warn(
                f"{self.name} has no values for {len(random)} of its weights, such as "
                f"{random[0]}; they are random",
                stacklevel=2,
            )
        size = len(self.tokenizer)
        a, b = size // 2, size // 2 + 1
        try:
            first, second = (
                self._forward([[a, a, last]], [[a, a]] if decode else None) for last in (a, b)
            )
        except (TypeError, ValueError, AttributeError) as error:
            raise ValueError(
                f"{self.name} cannot be run on text alone ({error}); "
                "use svcca.record for other kinds of model"
            ) from error
        if self.has_both_stacks:
            return dict(zip(("encoder", "decoder"), map(len, first), strict=False))
        # No setting tells for every architecture, but a decoder cannot see ahead.
        x, y = first[0][-1][0, 0].float(), second[0][-1][0, 0].float()
        causal = (x - y).norm() <= 1e-6 * x.norm()
        return {"decoder" if causal else "encoder": len(first[0])}

    def teacher_forced(self, labels: Tokens) -> Tokens:
        """Return the decoder's input when it is to predict `labels`."""
        start: Any = getattr(self.config, "decoder_start_token_id", None)
        wrap = self.config.model_type in _WRAP_AROUND
        if start is None and not wrap:
            start = getattr(self.config, "bos_token_id", None)
            if start is None:
                raise ValueError(f"the configuration of {self.name} has no decoder_start_token_id")
        return Tokens(
            [[row[-1] if wrap else start, *row[:-1]] for row in labels.ids],
            [[False, *row[:-1]] for row in labels.is_text],
            labels.cut,
        )

    def pooled(
        self,
        stacks: Sequence[Tokens],
        layers: Mapping[str, tuple[int, int]],
        *,
        special_tokens: bool,
        batch_size: int,
        advance: Callable[[int], None],
    ) -> dict[str, NDArray[np.float32]]:
        """Return (sentences, channels) for each of `layers`, a name -> (stack, index) mapping."""
        count = len(stacks[0].ids)
        lengths = [sum(len(stack.ids[row]) for stack in stacks) for row in range(count)]
        result: dict[str, NDArray[np.float32]] = {}
        overhead = _CPU_BATCH_OVERHEAD if self.device.type == "cpu" else math.inf
        for rows in batches(lengths, batch_size, overhead):
            ids = [[stack.ids[row] for row in rows] for stack in stacks]
            states = self._forward(*ids)
            masks = [
                self._mask(batch)
                if special_tokens
                else self._pad([stack.is_text[row] for row in rows], False)
                for stack, batch in zip(stacks, ids, strict=True)
            ]
            for name, (stack, index) in layers.items():
                # Some models pad further, to a multiple of their attention window.
                hidden = states[stack][index][:, : masks[stack].shape[1]]
                if hidden.shape[:2] != masks[stack].shape:
                    raise ValueError(f"{name} of {self.name} does not have one state a token")
                if name not in result:
                    result[name] = np.empty((count, hidden.shape[2]), np.float32)
                result[name][rows] = pool(hidden, masks[stack], "mean")
            del states, hidden
            advance(len(rows))
        return result

    def _forward(
        self, ids: list[list[int]], decoder_ids: list[list[int]] | None = None
    ) -> list[Sequence[torch.Tensor]]:
        network, padding = self._network, self.tokenizer.pad_token_id
        if padding is None or padding >= network.get_input_embeddings().weight.shape[0]:
            padding = 0
        inputs: dict[str, Any] = {
            "input_ids": self._pad(ids, padding),
            "attention_mask": self._mask(ids).long(),
            "output_hidden_states": True,
            "return_dict": True,
        }
        try:
            with torch.inference_mode():
                if decoder_ids is not None:
                    output = network(
                        **inputs,
                        decoder_input_ids=self._pad(decoder_ids, padding),
                        decoder_attention_mask=self._mask(decoder_ids).long(),
                        use_cache=False,
                    )
                    return [output.encoder_hidden_states, output.decoder_hidden_states]
                if self.has_both_stacks:
                    network = network.get_encoder()
                elif getattr(self.config, "use_cache", False):
                    inputs["use_cache"] = False
                return [network(**inputs).hidden_states]
        except RuntimeError as error:
            if "out of memory" in str(error) or "allocate memory" in str(error):
                raise MemoryError(
                    f"a batch of {len(ids)} sentences does not fit on {self.device}; "
                    "lower the batch size"
                ) from error
            raise

    def _pad(self, rows: Sequence[Sequence[int]], value: int) -> torch.Tensor:
        # Always on the right: on the left, it would move the tokens' absolute positions.
        width = max(map(len, rows))
        padded = np.array([[*row, *[value] * (width - len(row))] for row in rows], type(value))
        tensor = torch.from_numpy(padded).to(self.device)
        return tensor if isinstance(value, bool) else tensor.long()

    def _mask(self, rows: Sequence[Sequence[int]]) -> torch.Tensor:
        lengths = torch.tensor([len(row) for row in rows], device=self.device)
        return torch.arange(max(map(len, rows)), device=self.device) < lengths[:, None]

    def _hash_weights(self) -> str:
        sha = hashlib.sha256()
        for name, weight in sorted(self._network.named_parameters()):
            if name not in self._missing:
                sha.update(weight.detach().cpu().reshape(-1).view(torch.uint8).numpy().data)
        return sha.hexdigest()

    def _fingerprint(self, weights: str) -> str:
        """Hash the weights, settings and tokenizer: a name can come to mean another model."""
        settings = {
            key: value
            for key, value in _hf.PretrainedConfig.get_config_dict(self.name)[0].items()
            if not key.startswith("_") and key != "transformers_version"
        }
        size = self.tokenizer.vocab_size
        tokens = self.tokenizer.convert_ids_to_tokens(list(range(0, size, size // 4096 + 1)))
        ids = self.tokenizer("The  Café, №1.", add_special_tokens=False)["input_ids"]
        described = json.dumps([weights, settings, size, tokens, ids], sort_keys=True, default=str)
        return hashlib.sha256(described.encode()).hexdigest()


def _device(name: str | None) -> torch.device:
    if name is None:
        if torch.cuda.is_available():
            return torch.device("cuda")
        return torch.device("mps" if torch.backends.mps.is_available() else "cpu")
    try:
        torch.zeros(1, device=name).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ValueError(f"cannot use the device {name!r}: {_first_line(error)}") from error
    return torch.device(name)


@contextlib.contextmanager
def _loading(name: str) -> Iterator[None]:
    """Keep transformers quiet about the head we leave out, and make its failures one line."""
    logging = _hf.utils.logging
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    hide_bars = logging.is_progress_bar_enabled() and not (sys.stderr and sys.stderr.isatty())
    if hide_bars:
        logging.disable_progress_bar()
    try:
        yield
    except (ImportError, MemoryError):
        raise
    except Exception as error:  # each file format's reader raises its own kind
        if "trust_remote_code" in str(error):
            raise ValueError(
                f"{name} comes with its own Python code; if you trust it, "
                "pass --trust-remote-code (in Python, trust_remote_code=True)"
            ) from error
        where = "from that folder" if Path(name).is_dir() else "as a folder or a hub name"
        raise OSError(f"cannot load the model {name!r} {where}: {_first_line(error)}") from error
    finally:
        logging.set_verbosity(verbosity)
        if hide_bars:
            logging.enable_progress_bar()


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__

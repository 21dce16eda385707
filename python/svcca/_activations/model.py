"""A Hugging Face model, loaded and run batch by batch. This module imports torch."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from svcca._activations import pooling
from svcca._activations.direction import Task
from svcca._activations.first_position import FirstPosition
from svcca._activations.languages import embedded_languages
from svcca._activations.loading import Pretrained
from svcca._activations.tokens import Rows, Tokens, batches
from svcca._base.warning import warn

# These start the decoder with the last label, where others have a fixed start token.
_WRAP_AROUND = ("mbart", "plbart")

# Roughly what one more forward pass costs on a CPU, in tokens. On a GPU padding is the cheaper.
_CPU_BATCH_OVERHEAD = 128


class Model:
    """A model without its head, with its tokenizer."""

    def __init__(self, files: Pretrained, *, dtype: str, device: str | None, device_map: Any):
        self.name, self.config, self.tokenizer = files.name, files.config, files.tokenizer
        self.has_both_stacks = files.has_both_stacks
        self._network, self._missing, self.sha256 = files.network(dtype, device, device_map)
        places = (weight.device for weight in self._network.parameters() if not weight.is_meta)
        self.device = next(places, torch.device("cpu"))
        self._language: int | None = None

    def speak(self, task: Task) -> None:
        """Set the languages of what follows, in whichever way this model takes them."""
        if task.source_code is None:
            return
        if self.config.model_type == "xmod":
            self._network.set_default_language(task.source_code)
        elif rows := embedded_languages(self.config, self.tokenizer):
            self._language = rows[task.source_code]
        else:
            self.tokenizer.src_lang = task.source_code
            self.tokenizer.tgt_lang = task.target_code or task.source_code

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
        unused: tuple[str, ...] = ("pooler.", "lm_head.")
        if self.has_both_stacks and not decode:
            unused += ("decoder.", "text_decoder.")
        unused += tuple(
            f"{name}."
            for name, module in self._network.named_modules()
            if "Sinusoidal" in type(module).__name__  # computed, so never saved
        )
        if random := [key for key in self._missing if not key.startswith(unused)]:
            warn(
                f"{self.name} has no values for {len(random)} of its weights, such as "
                f"{random[0]}; they are random"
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
            [[-1, *row[:-1]] for row in labels.words],
        )

    def pooled(
        self,
        stacks: Sequence[Tokens],
        rows: Sequence[Rows],
        layers: Mapping[str, tuple[int, int]],
        *,
        batch_size: int,
        first: FirstPosition,
        advance: Callable[[int], None],
    ) -> dict[str, NDArray[np.float32]]:
        """Return (rows, channels) for each of `layers`, a name -> (stack, index) mapping."""
        lengths = [sum(map(len, row)) for row in zip(*(s.ids for s in stacks), strict=True)]
        result: dict[str, NDArray[np.float32]] = {}
        overhead = _CPU_BATCH_OVERHEAD if self.device.type == "cpu" else math.inf
        for batch in batches(lengths, batch_size, overhead):
            states = self._forward(*([stack.ids[i] for i in batch] for stack in stacks))
            targets = [self._pad([each.of_token[i] for i in batch], -1) for each in rows]
            for name, (stack, index) in layers.items():
                # Some models pad further, to a multiple of their attention window.
                hidden = states[stack][index][:, : targets[stack].shape[1]]
                target = targets[stack].to(hidden.device)
                if hidden.shape[:2] != target.shape:
                    raise ValueError(f"{name} of {self.name} does not have one state a token")
                if first.wants(name):
                    first.add(name, hidden, target >= 0)
                if name not in result:
                    shape = len(rows[stack].sentences), hidden.shape[2]
                    result[name] = np.empty(shape, np.float32)
                places, means = pooling.means_by_row(hidden, target)
                result[name][places] = means
            first.judge()
            del states, hidden
            advance(len(batch))
        first.judge(at_end=True)
        return result

    def _forward(
        self, ids: list[list[int]], decoder_ids: list[list[int]] | None = None
    ) -> list[Sequence[torch.Tensor]]:
        network, padding = self._network, self.tokenizer.pad_token_id
        if padding is None or padding >= network.get_input_embeddings().weight.shape[0]:
            padding = 0
        inputs: dict[str, Any] = {
            "input_ids": self._pad(ids, padding),
            "attention_mask": self._mask(ids),
            "output_hidden_states": True,
            "return_dict": True,
        }
        if self._language is not None:
            inputs["langs"] = torch.full_like(inputs["input_ids"], self._language)
        try:
            with torch.inference_mode():
                if decoder_ids is not None:
                    output = network(
                        **inputs,
                        decoder_input_ids=self._pad(decoder_ids, padding),
                        decoder_attention_mask=self._mask(decoder_ids),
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
        padded = np.array([[*row, *[value] * (width - len(row))] for row in rows], np.int64)
        return torch.from_numpy(padded).to(self.device)

    def _mask(self, rows: Sequence[Sequence[int]]) -> torch.Tensor:
        return self._pad([[1] * len(row) for row in rows], 0)

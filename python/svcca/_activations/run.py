"""`extract`: check everything that is quick to check, then make the missing sets one by one."""

from __future__ import annotations

import operator
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from svcca._activations.corpus import Corpus, PathLike, Texts
from svcca._activations.corpus_check import faults
from svcca._activations.direction import Direction, Task
from svcca._activations.languages import Languages
from svcca._activations.pooling import check_pool, check_skip
from svcca._activations.store import SEVERAL_ROWS, Store, digest
from svcca._activations.tokens import Rows, Tokens, tokenize, word_ends
from svcca._base.extras import require
from svcca._base.options import check_count
from svcca._base.progress import Progress, reporter
from svcca._base.warning import warn
from svcca._base.words import listing
from svcca._version import __version__

if TYPE_CHECKING:
    from svcca._activations.loading import Pretrained
    from svcca._activations.model import Model

DTYPES = ("float32", "bfloat16", "float16")
POOLS = ("mean", "first", "last", *SEVERAL_ROWS)

_DROP = "make it an empty line to drop it from every language"


@dataclass(frozen=True, repr=False)
class Extraction:
    """What `extract` wrote.

    Attributes
    ----------
    path : Path
        The output folder. Each set is ``path / layer / f"{label}.npy"``.
    layers, labels : tuple of str
        The layer folders, such as ``"encoder.08"``, and the sets that were asked for.
    reused : tuple of str
        The labels that an earlier run had finished.
    n_sentences : int
        Sentences in every set; each is a row, unless positions or words were pooled.
    dropped_lines : tuple of int
        Lines, counted from 1, left out of every set because some text had them empty.
    max_length : int
        The most tokens that a sentence kept.
    truncated : dict of str to int
        For each label, the number of sentences cut to that length, on either side.
    """

    path: Path
    layers: tuple[str, ...]
    labels: tuple[str, ...]
    reused: tuple[str, ...]
    n_sentences: int
    dropped_lines: tuple[int, ...]
    max_length: int
    truncated: dict[str, int]

    def __repr__(self) -> str:
        return (
            f"Extraction({str(self.path)!r}, layers={len(self.layers)}, sets={len(self.labels)}, "
            f"sentences={self.n_sentences}, dropped_lines={len(self.dropped_lines)}, "
            f"truncated={sum(self.truncated.values())})"
        )


def extract(
    model: PathLike,
    texts: Texts,
    output: PathLike,
    *,
    layers: Iterable[int] | None = None,
    pool: str = "mean",
    skip: int = 0,
    limit: int | None = None,
    max_length: int = 128,
    special_tokens: bool = True,
    source: str | None = None,
    target: str | None = None,
    prefix: str = "",
    languages: Mapping[str, str] | None = None,
    batch_size: int = 32,
    device: str | None = None,
    device_map: str | Mapping[str, int | str] | None = None,
    dtype: str = "float32",
    trust_remote_code: bool = False,
    progress: Progress = None,
) -> Extraction:
    """Write the pooled hidden states of a Hugging Face model on line-aligned texts.

    Each layer of each text becomes a float32 (rows, channels) array in
    ``output/encoder.NN/LABEL.npy`` or ``output/decoder.NN/LABEL.npy``. Sets that an earlier call
    finished are kept. Needs the ``hf`` extra.

    Parameters
    ----------
    model : str or path
        A name on the Hugging Face hub, or a folder made by ``save_pretrained``.
    texts : path, list of paths, or mapping
        Files with one sentence a line, or folders of them, labelled by their names; or a mapping
        from label to a file or to a list of sentences.
    output : path
        The folder to fill.
    layers : iterable of int, optional
        Indices into ``hidden_states``: 0 is the embedding and -1 the top. All by default.
    pool : {"mean", "first", "last", "positions", "words"}
        What a row is: the mean of a sentence's tokens, its first or its last, each token, or each
        word between spaces, averaged over its tokens so that any two models give the same rows.
        For the last two, ``output/groups/STACK/LABEL.npy`` holds each row's sentence.
    skip : int
        Leave out this many tokens (or words, if those are pooled) at the start of each sentence.
        Causal language models need 1.
    limit : int, optional
        Use only this many sentences, from the start.
    max_length : int
        Cut sentences to this many tokens, or to the model's own limit if that is lower.
    special_tokens : bool
        Whether special tokens, language tokens and the prefix are pooled. The model sees
        them either way.
    source, target : str, optional
        For an encoder-decoder model, the label of the text to translate into every other text, or
        from every other text. It gets no set of its own. With neither, only the encoder runs.
    prefix : str
        Text put before each input. ``{source}`` and ``{target}`` stand for the labels, and
        ``{source_name}`` and ``{target_name}`` for the languages' English names.
    languages : mapping of str to str, optional
        What the model calls a label's language, in its language tokens or in the prefix, where
        that does not follow from the label.
    batch_size : int
        The most sentences in a batch. It changes the result only by rounding.
    device : str, optional
        A PyTorch device. By default a GPU if there is one.
    device_map : str or mapping, optional
        In place of `device`, for a model too large for one: ``"auto"``, or any other
        ``device_map`` of transformers.
    dtype : {"float32", "bfloat16", "float16"}
        The precision that the model runs in. Sets that are read by their paths remember it.
    trust_remote_code : bool
        Allow Python code that comes with the model to run.
    progress : bool or callable, optional
        Whether to show a bar (by default, on a terminal or in a notebook), or a function
        ``(done, total)`` of sentences.

    Returns
    -------
    Extraction

    Raises
    ------
    ValueError
        If the texts are not aligned, or `output` holds results of another model, text or option.
    """
    max_length = check_count(max_length, "the maximum length")
    batch_size = check_count(batch_size, "the batch size")
    if dtype not in DTYPES:
        raise ValueError(f"dtype must be one of {', '.join(DTYPES)}, not {dtype!r}")
    if device is not None and device_map is not None:
        raise ValueError("give a device or a device map, not both")
    check_pool(pool, POOLS)
    skip = check_skip(skip)
    indices = None if layers is None else [operator.index(layer) for layer in layers]
    name = os.fspath(model)
    corpus = Corpus(texts, None if limit is None else check_count(limit, "the limit"))
    direction = Direction(source, target, prefix, dict(languages or {}))
    labels = direction.sets(corpus.labels)

    pivot = source or target
    options = {
        "max_length": max_length,
        "special_tokens": bool(special_tokens),
        "source": source,
        "target": target,
        "prefix": prefix,
        "dtype": dtype,
        "pool": pool,
        "skip": skip,
    }
    rows = {
        "sentences": len(corpus.lines),
        "dropped_lines": list(corpus.dropped),
        "shared_text_sha256": pivot and digest(corpus.sentences(pivot)),
    }
    store = Store(Path(output))
    store.check("options", options)
    store.check("rows", rows)
    for label in labels:
        store.check_set(label, {"text_sha256": digest(corpus.sentences(label))})

    versions = {
        package: str(require(package, extra="hf", purpose="Extracting hidden states").__version__)
        for package in ("torch", "transformers")
    }
    from svcca._activations.first_position import FirstPosition
    from svcca._activations.loading import Pretrained
    from svcca._activations.model import Model

    files = Pretrained(name, trust_remote_code=trust_remote_code)
    if pivot is not None and not files.has_both_stacks:
        raise ValueError(f"a source or target needs an encoder-decoder model, and {name} is not")
    tasks = direction.tasks(labels, Languages.of(files.config, files.tokenizer))
    for label, task in tasks.items():
        store.check_set(label, _naming(task))
        # A prefix that the last language cannot use should fail now.
        tokenize(files.tokenizer, ["."], max_length, prefix=task.prefix)
    for message in (*faults(corpus), *_caveats(files, direction, tasks)):
        warn(message)

    network = Model(files, dtype=dtype, device=device, device_map=device_map)
    network.speak(tasks[labels[0]])
    max_length = network.max_length(max_length)
    chosen = _choose(network.layers(decode=pivot is not None), indices)
    store.begin(
        {
            "model": {"name": name, "sha256": network.sha256},
            "options": {**options, "layers": list(chosen)},
            "rows": rows,
            "versions": {"svcca": __version__, **versions},
        }
    )

    entries = {label: entry for label in labels if (entry := store.finished(label))}
    reused = tuple(entries)
    count = len(corpus.lines)
    done = len(reused) * count
    first = FirstPosition(f"--skip {skip + 1} (in Python, skip={skip + 1})")
    with reporter(progress, len(labels) * count, "pool", unit="sentences", initial=done) as report:

        def advance(sentences: int) -> None:
            nonlocal done
            done += sentences
            report(done)

        for label in (label for label in labels if label not in reused):
            stacks, layouts = _inputs(
                network, corpus, tasks[label], max_length, pool, skip, special_tokens
            )
            entries[label] = {
                "text_sha256": digest(corpus.sentences(label)),
                **_naming(tasks[label]),
                "truncated": len(set().union(*(stack.cut for stack in stacks))),
            }
            states = network.pooled(
                stacks, layouts, chosen, batch_size=batch_size, first=first, advance=advance
            )
            groups = {layer: layouts[stack].sentences for layer, (stack, _) in chosen.items()}
            store.save(label, states, groups, entries[label])
            del states  # or two languages would be in memory at once
    truncated = {label: entries[label]["truncated"] for label in labels}
    return Extraction(
        store.folder, tuple(chosen), labels, reused, count, corpus.dropped, max_length, truncated
    )


def _naming(task: Task) -> dict[str, Any]:
    return {"source_code": task.source_code, "target_code": task.target_code, "prefix": task.prefix}


def _choose(depths: dict[str, int], indices: list[int] | None) -> dict[str, tuple[int, int]]:
    """Map each folder's name to its (stack, index). A stack too shallow for an index skips it."""
    deepest = max(depths.values())
    if indices == []:
        raise ValueError("no layers were asked for")
    for index in indices or ():
        if not -deepest <= index < deepest:
            raise ValueError(f"there is no layer {index}: this model has 0 to {deepest - 1}")
    return {
        f"{name}.{index:02d}": (stack, index)
        for stack, (name, depth) in enumerate(depths.items())
        for index in range(depth)
        if indices is None or index in indices or index - depth in indices
    }


def _inputs(
    model: Model, corpus: Corpus, task: Task, max_length: int, pool: str, skip: int, special: bool
) -> tuple[list[Tokens], list[Rows]]:
    """Return what each stack reads, and the rows that it gives."""
    model.speak(task)
    stacks, layouts, words = [], [], pool == "words"
    for label, target in ((task.source, False), (task.target, True)):
        if label is None:
            break
        sentences, prefix = corpus.sentences(label), "" if target else task.prefix
        tokens = tokenize(
            model.tokenizer, sentences, max_length, prefix=prefix, target=target, words=words
        )
        tokens = model.teacher_forced(tokens) if target else tokens
        for row, numbers in enumerate(tokens.words):
            if row in tokens.cut or len(set(numbers) - {-1}) < len(word_ends(sentences[row])):
                cause = "raise the maximum length" if row in tokens.cut else _DROP
                raise ValueError(
                    f"line {corpus.lines[row]} of {corpus.name(label)} has a word that gets no "
                    f"token of its own, so its rows would not match another model's; {cause}"
                )
        rows = Rows.of(tokens, pool, skip, special)
        empty = set(range(len(sentences))).difference(rows.sentences.tolist())
        if empty and (pool not in SEVERAL_ROWS or len(empty) == len(sentences)):
            raise ValueError(
                f"line {corpus.lines[min(empty)]} of {corpus.name(label)} gives no token to pool"
                f"{f' after skipping {skip}' * bool(skip)}; {_DROP}"
            )
        stacks.append(tokens)
        layouts.append(rows)
    return stacks, layouts


def _caveats(files: Pretrained, direction: Direction, tasks: dict[str, Task]) -> Iterator[str]:
    named = {(task.prefix, task.target_code) for task in tasks.values()}
    if direction.source and len(tasks) > 1 and len(named) == 1:
        yield (
            "nothing tells the model which language to produce; "
            "give a prefix that holds {target} or {target_name}"
        )
    if not direction.prefix and (prompts := files.prompts()):
        shown = listing(
            [f"{prompt!r} for {use}" for use, prompt in prompts.items()], 4, quoted=False
        )
        yield (
            f"{files.name} has prompts to put before its texts, and none is used: {shown}. "
            "Give one with --prefix (in Python, prefix=)"
        )

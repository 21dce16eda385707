"""Check `svcca.record` on published models, and time what it adds to a forward pass.

    python bench/recording.py speed
    python bench/recording.py rows

`speed` records every block of ResNet-18. `rows` records every block of seven models with no
option, and compares each with a plain hook's output pooled by hand.
"""

import argparse
import contextlib
import time
import warnings

import numpy as np
import torch
import transformers

import svcca

RESNET = "microsoft/resnet-18"
SENTENCES = ["The committee met again on Friday, and settled nothing.", "It rained.", "Who knows?"]


def speed(rounds: int) -> None:
    model = transformers.AutoModel.from_pretrained(RESNET).eval()
    for batch, side in ((32, 224), (8, 224), (1, 224), (128, 32)):
        images, best = torch.randn(batch, 3, side, side), {False: np.inf, True: np.inf}
        for turn in range(rounds):
            for recorded in (turn % 2 == 0, turn % 2 == 1):
                with svcca.record(model) if recorded else contextlib.nullcontext():
                    for _ in range(max(1, 8 // batch)):
                        start = time.perf_counter()
                        model(images)
                        best[recorded] = min(best[recorded], time.perf_counter() - start)
        print(
            f"{batch:3d} images of {side:3d} pixels: {best[False] * 1e3:6.1f} ms, "
            f"recorded {best[True] * 1e3:6.1f} ms ({best[True] / best[False] - 1:+.1%})"
        )


def text(name: str) -> dict[str, torch.Tensor]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return dict(tokenizer(SENTENCES, padding=True, return_tensors="pt"))


def rows() -> None:
    images = {"pixel_values": torch.randn(2, 3, 224, 224)}
    speech = {
        "input_features": torch.randn(2, 80, 3000),
        "decoder_input_ids": torch.randint(50000, (2, 6)),
    }
    for name, inputs in {
        RESNET: images,
        "google/vit-base-patch16-224": images,
        "facebook/dinov2-small": images,
        "openai/whisper-tiny": speech,
        "facebook/wav2vec2-base-960h": {"input_values": torch.randn(2, 16000)},
        "google-bert/bert-base-uncased": None,
        "distilbert/distilgpt2": None,
    }.items():
        compare(name, inputs or text(name))


def compare(name: str, inputs: dict[str, torch.Tensor]) -> None:
    model, outputs = transformers.AutoModel.from_pretrained(name).eval(), {}

    def keep(module, _, output):
        outputs[module] = (output[0] if isinstance(output, tuple) else output).clone()

    with warnings.catch_warnings(record=True) as told, svcca.record(model) as states:
        for block in states:
            model.get_submodule(block).register_forward_hook(keep)
        model(**inputs)
    worst = exact = 0.0
    for block, found in states.items():
        x = outputs[model.get_submodule(block)]
        x = x.flatten(2).mT if x.ndim == 4 or "conv_layers" in block else x
        mask = inputs.get("attention_mask", torch.ones(x.shape[:2]))[:, :, None]
        single, double = (((y * mask).sum(1) / mask.sum(1)).numpy() for y in (x, x.double()))
        worst = max(worst, np.abs(found - single).max())
        exact = max(exact, np.abs(found - double).max() / np.abs(double).max())
    print(
        f"{name}: {len(states)} blocks, off by at most {worst:.1e}, "
        f"and from float64 by {exact:.1e} of the largest value; {len(told)} warnings"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Benchmark svcca.record.")
    parser.add_argument("what", choices=["speed", "rows"])
    parser.add_argument("--rounds", type=int, default=10)
    args = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    torch.manual_seed(0)
    print(f"torch {torch.__version__}; {torch.get_num_threads()} threads")
    with torch.inference_mode():
        speed(args.rounds) if args.what == "speed" else rows()


if __name__ == "__main__":
    main()

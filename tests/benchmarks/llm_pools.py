"""Generates the responses that `tests.benchmarks.llm` draws its windows from.

It needs torch and transformers, which the project does not, so run it in an environment of its own:
`python tests/benchmarks/llm_pools.py CLINC150_FOLDER POOL_FOLDER`. A pool that exists is kept.
"""

import gzip
import json
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer
from transformers.pytorch_utils import Conv1D

TOKENS, TOP_K, BATCH = 16, 5, 128
BANK = ("banking", "credit_cards")


def load(name="distilbert/distilgpt2"):
    return AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).eval()


def int8_dynamic():
    """Weights and activations of the blocks, by PyTorch's dynamic quantisation."""
    model = load()
    for parent in list(model.transformer.modules()):
        for name, layer in parent.named_children():
            if isinstance(layer, Conv1D):  # a transposed Linear, which the quantiser does not know
                linear = torch.nn.Linear(*layer.weight.shape)
                linear.weight.data, linear.bias = layer.weight.data.T.contiguous(), layer.bias
                setattr(parent, name, linear)
    model.transformer = torch.ao.quantization.quantize_dynamic(model.transformer, {torch.nn.Linear})
    return model


def int8_weights():
    """Only the blocks' weights, with a scale for each output channel: the gentlest usual scheme."""
    model = load()
    for layer in model.transformer.modules():
        if isinstance(layer, Conv1D):
            scale = layer.weight.data.abs().amax(0) / 127
            layer.weight.data = (layer.weight.data / scale).round() * scale
    return model


POOLS = {  # model, temperature, prompt domains, responses
    "unchanged": (load, 1.0, BANK, 4_500),
    "swapped_model": (lambda: load("openai-community/gpt2"), 1.0, BANK, 1_000),
    "temperature": (load, 0.8, BANK, 1_000),
    "int8_dynamic": (int8_dynamic, 1.0, BANK, 1_000),
    "prompt_domain": (load, 1.0, ("travel",), 1_000),
    "other_family": (lambda: load("HuggingFaceTB/SmolLM2-135M-Instruct"), 1.0, BANK, 500),
    "int8_weights": (int8_weights, 1.0, BANK, 500),
}


def prompts(clinc, domains):
    intents = json.loads((clinc / "domains.json").read_text())
    wanted = {intent for domain in domains for intent in intents[domain]}
    splits = json.loads(gzip.decompress((clinc / "data_full.json.gz").read_bytes()))
    return [text for split in splits.values() for text, intent in split if intent in wanted]


@torch.inference_mode()
def sample(model, tokens, temperature):
    """For prompts of one length: each position's top log probabilities, after temperature."""
    cache, tops = None, []
    for _ in range(TOKENS):
        step = model(tokens, past_key_values=cache, use_cache=True, logits_to_keep=1)
        logprobs = (step.logits[:, -1] / temperature).log_softmax(-1)
        tops.append(logprobs.topk(TOP_K).values)
        cumulative = logprobs.exp_().cumsum_(-1)
        tokens = torch.searchsorted(cumulative, torch.rand(len(tokens), 1) * cumulative[:, -1:])
        cache = step.past_key_values
    return torch.stack(tops, 1).numpy()


def generate(model, texts, temperature):
    encoded = AutoTokenizer.from_pretrained(model.name_or_path)(texts).input_ids
    by_length = defaultdict(list)
    for at, tokens in enumerate(encoded):
        by_length[len(tokens)].append(at)
    pool = np.empty((len(texts), TOKENS, TOP_K), np.float32)
    for members in by_length.values():
        for batch in np.array_split(members, -(-len(members) // BATCH)):
            pool[batch] = sample(model, torch.tensor([encoded[at] for at in batch]), temperature)
    return pool


def main(clinc, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for seed, (name, (model, temperature, domains, count)) in enumerate(POOLS.items()):
        if not (path := folder / f"{name}.npy").exists():
            torch.manual_seed(seed)
            texts = (
                np.random.default_rng(seed)
                .choice(prompts(clinc, domains), count, replace=False)
                .tolist()
            )
            np.save(path, generate(model(), texts, temperature))
            print(path, flush=True)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))

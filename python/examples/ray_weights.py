"""Spreads a model's weights from one Ray actor to several, with Ray's NIXL tensor transport on ferry.

It needs ferry, its shim, ray, torch and transformers. With RAY_ADDRESS it uses that cluster, and otherwise a local one.
"""

import argparse
import hashlib
import os
import sys
import time

import ray
import torch
import transformers

Weights = dict[str, torch.Tensor]


def digest(weights: Weights) -> str:
    summed = hashlib.sha256()
    for name, tensor in sorted(weights.items()):
        summed.update(name.encode())
        summed.update(tensor.reshape(-1).view(torch.uint8).numpy())
    return summed.hexdigest()


def transport_in_use() -> str:
    return str(sys.modules["nixl._api"].__name__)


class Trainer:
    def __init__(self, model: str) -> None:
        loaded = transformers.AutoModel.from_pretrained(model).state_dict()
        self.held: Weights = {name: tensor.contiguous() for name, tensor in loaded.items()}

    @ray.method(tensor_transport="nixl")  # type: ignore[untyped-decorator]
    def weights(self) -> Weights:
        return self.held

    def describe(self) -> tuple[str, int]:
        return digest(self.held), sum(tensor.nbytes for tensor in self.held.values())


class Worker:
    def load(self, weights: Weights) -> None:
        self.held = weights

    def describe(self) -> tuple[str, str]:
        return digest(self.held), transport_in_use()


def main(model: str, count: int) -> None:
    actor = ray.remote(num_cpus=0, enable_tensor_transport=True)
    trainer, workers = actor(Trainer).remote(model), [actor(Worker).remote() for _ in range(count)]
    wanted, size = ray.get(trainer.describe.remote())
    for turn in ("first", "again"):
        began = time.perf_counter()
        weights = trainer.weights.remote()
        ray.get([worker.load.remote(weights) for worker in workers])
        print(f"{turn}: {size / 1e6:.0f} MB to each of {count} workers in {time.perf_counter() - began:.2f} s")
        if set(found := ray.get([worker.describe.remote() for worker in workers])) != {(wanted, "ferry.nixl._api")}:
            raise SystemExit(f"FAILED: want {wanted} through ferry, and the workers have {found}")
    print("passed")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="openai-community/gpt2", help="a name on Hugging Face, or a folder")
    parser.add_argument("--workers", type=int, default=3)
    args = parser.parse_args()
    if "RAY_ADDRESS" in os.environ:
        ray.init()
    else:
        os.environ.update(FERRY_LISTEN="127.0.0.1:0", RAY_USAGE_STATS_ENABLED="0")
        ray.init("local", include_dashboard=False, object_store_memory=100 << 20, _node_ip_address="127.0.0.1")
    main(args.model, args.workers)

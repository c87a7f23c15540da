"""One training loop for every network: seeded, resumable, on a CPU or a GPU."""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from fisherd.vision.network import WEIGHTS

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
# Where the processor has no bfloat16 of its own, emulating it is many times slower than floats.
HALF_PRECISION = DEVICE.type == "cuda" or torch.cpu._is_avx512_bf16_supported()
CHECKPOINT_STEPS = 100

Draw = Callable[[Generator], tuple[np.ndarray, np.ndarray]]
Loss = Callable[[Tensor, Tensor], dict[str, Tensor]]


def command_line(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--pictures", type=Path, required=True, help="one folder for each set")
    parser.add_argument("--teachers", type=Path, required=True, help="the teachers' ONNX files")
    parser.add_argument("--work", type=Path, required=True, help="labels and checkpoints")
    parser.add_argument("--output", type=Path, default=WEIGHTS)
    parser.add_argument("--seed", type=int, default=0)
    return parser


class Muon(torch.optim.Optimizer):
    """Momentum with orthogonalised steps. PyTorch's own takes no convolution kernels."""

    def __init__(self, weights: list[nn.Parameter]) -> None:
        super().__init__(weights, {"lr": 0.0})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        rate = self.param_groups[0]["lr"]
        for weight in self.param_groups[0]["params"]:
            momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
            momentum.mul_(0.9).add_(weight.grad)
            x = (weight.grad + 0.9 * momentum).reshape(len(weight), -1)
            x = x / (x.norm() + 1e-12)
            # Every singular value goes to about 1, but for those that are next to nothing.
            squares, axes = torch.linalg.eigh(x @ x.T)
            x = (axes * (squares + 4e-6).rsqrt()) @ axes.T @ x
            weight.mul_(1 - 0.03 * rate).sub_(x.view(weight.shape), alpha=rate)


def fit(
    network: nn.Module,
    draw: Draw,
    loss: Loss,
    steps: int,
    seed: int,
    checkpoint: Path,
    speed: float = 1.0,
) -> None:
    """`draw` gives pictures (n, height, width) and their targets. `speed` scales the step size."""
    network.to(DEVICE, memory_format=torch.channels_last).train()
    matrices = [p for p in network.parameters() if p.ndim > 1 and 32 <= len(p) <= p[0].numel()]
    others = [p for p in network.parameters() if all(p is not m for m in matrices)]
    muon, adam = Muon(matrices), torch.optim.AdamW(others, weight_decay=0.0, betas=(0.9, 0.99))
    parts = {"network": network, "muon": muon, "adam": adam}
    first = 0
    if checkpoint.exists():
        saved = torch.load(checkpoint, map_location=DEVICE)
        first = saved["step"]
        for name, part in parts.items():
            part.load_state_dict(saved[name])
    compiled = torch.compile(network, disable=not HALF_PRECISION)  # in floats it gains nothing
    recent: list[dict[str, float]] = []
    began = time.monotonic()
    for step in range(first + 1, steps + 1):
        pace = speed * min(step / min(100, steps / 8), 1, (1 - step / steps) / 0.7 + 0.005)
        muon.param_groups[0]["lr"], adam.param_groups[0]["lr"] = 0.02 * pace, 0.003 * pace
        batch = draw(np.random.default_rng([seed, step]))
        pictures, targets = (torch.from_numpy(array).to(DEVICE).float() for array in batch)
        with torch.autocast(DEVICE.type, torch.bfloat16, enabled=HALF_PRECISION):
            output = compiled(pictures[..., None].permute(0, 3, 1, 2))
        terms = loss(output.float(), targets)
        network.zero_grad()
        sum(terms.values()).backward()
        muon.step()
        adam.step()
        recent.append({name: term.item() for name, term in terms.items()})
        if step % CHECKPOINT_STEPS == 0 or step == steps:
            state = {name: part.state_dict() for name, part in parts.items()}
            torch.save({"step": step, **state}, checkpoint.with_suffix(".part"))
            checkpoint.with_suffix(".part").replace(checkpoint)
            means = " ".join(f"{k} {np.mean([r[k] for r in recent]):.4f}" for k in terms)
            print(f"{step}/{steps} {time.monotonic() - began:.0f} s: {means}", flush=True)
            recent.clear()

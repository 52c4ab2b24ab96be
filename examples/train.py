"""Trains a small network whose activation is a Wick template, with a slope that it learns.

python examples/train.py
"""

from pathlib import Path

import torch

import wick

ops = wick.compile(Path(__file__).parent / "ops" / "trainable.lua")
snake = wick.differentiable(ops.snake, ops.snake_backward)


class Snake(torch.nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.alpha = torch.nn.Parameter(torch.ones(width))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        result: torch.Tensor = snake(x, self.alpha)
        return result


def train(steps: int = 600) -> list[float]:
    """Fits a wave on a slope, and returns the loss at each step."""
    torch.manual_seed(0)
    x = torch.linspace(-3, 3, 256).unsqueeze(1)
    wanted = torch.sin(3 * x) + x / 2
    network = torch.nn.Sequential(torch.nn.Linear(1, 32), Snake(32), torch.nn.Linear(32, 1))
    optimizer = torch.optim.Adam(network.parameters(), lr=0.02)
    losses = []
    for _ in range(steps):
        optimizer.zero_grad()
        loss = torch.nn.functional.mse_loss(network(x), wanted)
        torch.autograd.backward(loss)
        optimizer.step()
        losses.append(loss.item())
    return losses


if __name__ == "__main__":
    for step, loss in list(enumerate(train()))[::100]:
        print(f"step {step:3}: loss {loss:.5f}")

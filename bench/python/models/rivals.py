"""Running a PyTorch model in ONNX Runtime, and checking that every engine gives the same."""

from __future__ import annotations

import io
import warnings
from functools import partial
from typing import Any

from peers.binding import Setting
from peers.case import Offer

TOLERANCE = 1e-3  # of the largest output


def ort_offer(model: Any, inputs: tuple[Any, ...], setting: Setting) -> Offer:
    """The shapes are fixed in the graph, and every optimization is on."""
    import onnxruntime
    import torch

    graph: Any = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(model, inputs, graph, dynamo=False, opset_version=20)
    peer: Any = setting.peers["ort"]
    session = onnxruntime.InferenceSession(graph.getvalue(), peer.options, ["CPUExecutionProvider"])
    feeds = {each.name: x.numpy() for each, x in zip(session.get_inputs(), inputs, strict=True)}
    return Offer("ort", setting.threads, partial(session.run, None, feeds))


def check_outputs(offers: list[Offer]) -> list[Offer]:
    import numpy as np

    outputs = [np.asarray(offer.work()).ravel() for offer in offers if callable(offer.work)]
    for offer, output in zip(offers, outputs, strict=True):
        if not np.abs(output - outputs[0]).max() < TOLERANCE * np.abs(outputs[0]).max():
            raise ValueError(f"the outputs of {offer.name} are not Wick's")
    return offers

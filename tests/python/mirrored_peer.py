"""`python -m peers` on the emulator, which cannot host PyTorch. Its ways for a GPU run on copies of
the device's memory, which are sent back after each call."""

import runpy
from ctypes import c_size_t, c_void_p
from typing import Any

import torch

from peers import host, torch_peer
from peers.case import View
from stand_in import cuda

mirrors: dict[tuple[int, int], torch.Tensor] = {}
write_offers, guest_call = host.write_offers, host.guest_call


def copy(function: str, to: int, source: int, size: int) -> None:
    cuda(function, c_void_p(to), c_void_p(source), c_size_t(size), None)
    cuda("cuStreamSynchronize", None)


def mirror_of(view: View) -> torch.Tensor:
    assert view.on_gpu
    address, size = view.extent
    if view.extent not in mirrors:
        mirrors[view.extent] = made = torch.empty(size, dtype=torch.uint8)
        copy("cuMemcpyDtoHAsync_v2", made.data_ptr(), address, size)
    return mirrors[view.extent]


def write_afresh(*arguments: Any) -> int:
    mirrors.clear()
    return write_offers(*arguments)


def sending_back(run: Any, kept: list[object]) -> Any:
    def both() -> None:
        run()
        for (address, size), mirror in mirrors.items():
            copy("cuMemcpyHtoDAsync_v2", address, mirror.data_ptr(), size)

    return guest_call(run and both, kept)


torch.cuda.is_available = lambda: True
torch_peer.bytes_of, host.write_offers, host.guest_call = mirror_of, write_afresh, sending_back
runpy.run_module("peers", run_name="__main__")

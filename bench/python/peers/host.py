"""The C benchmark through ctypes. The structs are those of peers/guest.h and python/host.c."""

import ctypes
import traceback
from collections.abc import Callable, Sequence
from ctypes import CFUNCTYPE, POINTER, c_bool, c_char_p, c_double, c_float, c_int, c_int64, c_void_p
from functools import partial
from pathlib import Path
from typing import Any

from peers.binding import BindingCase
from peers.case import Case, Native, Offer, Peer, Run, View

MAX_RANK = 8
PARAM_COUNT = 2
BYTES_MOVED_BY_ADD = 12


def struct(**fields: Any) -> Any:
    return type("Struct", (ctypes.Structure,), {"_fields_": list(fields.items())})


Tensor = struct(
    data=c_void_p,
    dtype=c_int,
    rank=c_int,
    device=c_int * 2,
    format=c_void_p,
    shape=c_int64 * MAX_RANK,
    strides=c_int64 * MAX_RANK,
)
GuestCall = struct(function=c_void_p, first=c_void_p, second=c_void_p)
GuestOffer = struct(name=c_char_p, threads=c_int, work=GuestCall, overhead=GuestCall)
GuestMap = struct(
    op=c_char_p,
    then=c_char_p,
    inputs=POINTER(Tensor),
    input_count=c_int,
    output=POINTER(Tensor),
    temporary=POINTER(Tensor),
    params=POINTER(c_float),
    times_the_call=c_bool,
)
RunFunction = CFUNCTYPE(c_int, c_void_p, c_void_p)
MapFunction = CFUNCTYPE(c_int, POINTER(GuestMap), POINTER(GuestOffer))
CaseFunction = CFUNCTYPE(c_int, POINTER(GuestOffer))
StartFunction = CFUNCTYPE(None, c_int)
Guest = struct(name=c_char_p, version=c_char_p, absence=c_char_p, offer=MapFunction)
PythonCase = struct(
    name=c_char_p, elements=c_double, bytes=c_double, goal=c_double, offer=CaseFunction
)
PythonHost = struct(
    plug_in_folder=c_char_p,
    guests=POINTER(Guest),
    guest_count=c_int,
    cases=POINTER(PythonCase),
    case_count=c_int,
    start=StartFunction,
)


def array_of(element: Any, items: Sequence[Any]) -> Any:
    return (element * len(items))(*items)


def guest_call(run: Run | Native | None, kept: list[object]) -> Any:
    if run is None:
        return GuestCall()
    if isinstance(run, Native):
        return GuestCall(run.function, run.first, run.second)

    def guarded(_first: object, _second: object) -> int:
        try:
            run()
        except Exception:
            traceback.print_exc()
            return 1
        return 0

    function = RunFunction(guarded)
    kept.append(function)
    return GuestCall(ctypes.cast(function, c_void_p))


def write_offers(make: Callable[[], list[Offer]], slots: Any, kept: list[object]) -> int:
    """Hands offers to C. `kept` holds what they point to, until the next time."""
    kept.clear()
    try:
        offers = make()
    except Exception:
        traceback.print_exc()
        return -1
    for index, offer in enumerate(offers):
        calls = guest_call(offer.work, kept), guest_call(offer.overhead, kept)
        slots[index] = slot = GuestOffer(offer.name.encode(), offer.threads, *calls)
        kept += offer, slot
    return len(offers)


class Host:
    def __init__(self, folder: Path, loaders: dict[str, Callable[[int], Peer]]) -> None:
        self.folder, self.loaders = folder, loaders
        self.library = ctypes.CDLL(str(folder / "bench_host.so"))
        self.library.wick_dtype_name.restype = c_char_p
        self.guests = array_of(Guest, [Guest(name.encode(), b"", b"") for name in loaders])

    def view_of(self, tensor: Any) -> View:
        name = self.library.wick_dtype_name(tensor.dtype).decode()
        size = self.library.wick_dtype_size(tensor.dtype)
        shape, strides = tensor.shape[: tensor.rank], tensor.strides[: tensor.rank]
        return View(tensor.data, name, size, tuple(shape), tuple(strides))

    def case_of(self, given: Any) -> Case:
        return Case(
            given.op.decode(),
            given.then and given.then.decode(),
            tuple(map(self.view_of, given.inputs[: given.input_count])),
            self.view_of(given.output[0]),
            self.view_of(given.temporary[0]) if given.temporary else None,
            tuple(given.params[:PARAM_COUNT]) if given.params else (),
            given.times_the_call,
        )

    def offer(self, peer: Peer, kept: list[object], given: Any, slots: Any) -> int:
        return write_offers(lambda: peer.offers(self.case_of(given[0])), slots, kept)

    def start(self, threads: int) -> None:
        for guest, load in zip(self.guests, self.loaders.values(), strict=True):
            try:
                peer = load(threads)
            except Exception as error:  # whatever the cause, the report gives it
                guest.absence = (str(error) or repr(error)).encode()
            else:
                guest.version = peer.version.encode()
                guest.offer = MapFunction(partial(self.offer, peer, []))

    def run(self, arguments: Sequence[str], cases: Sequence[BindingCase]) -> int:
        """Runs `wick bench` with these arguments, and returns its exit status."""
        own = [
            PythonCase(
                case.name.encode(),
                case.elements,
                case.elements * BYTES_MOVED_BY_ADD,
                case.goal,
                CaseFunction(partial(write_offers, case.offers, kept=[])),
            )
            for case in cases
        ]
        host = PythonHost(
            bytes(self.folder),
            self.guests,
            len(self.guests),
            array_of(PythonCase, own),
            len(own),
            StartFunction(self.start),
        )
        words = array_of(c_char_p, [argument.encode() for argument in arguments])
        return int(self.library.wick_bench_main(len(words), words, ctypes.byref(host)))

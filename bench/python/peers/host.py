"""The C benchmark through ctypes. The structs are those of peers/guest.h and python/host.c."""

import ctypes
import traceback
from collections.abc import Callable, Sequence
from ctypes import (
    CFUNCTYPE,
    POINTER,
    c_bool,
    c_char_p,
    c_double,
    c_float,
    c_int,
    c_int64,
    c_size_t,
    c_void_p,
)
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from peers.binding import BindingCase, Setting
from peers.call import Call
from peers.case import Case, Native, Offer, Peer, Run, View

MAX_RANK = 8
MAX_OFFERS = 4
PARAM_COUNT = 2
CUDA = 1  # of wick_device_type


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
GuestOffer = struct(
    name=c_char_p, threads=c_int, work=GuestCall, overhead=GuestCall, collect=GuestCall
)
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
GuestPhrase = struct(
    words=c_char_p, operands=POINTER(Tensor), input_count=c_int, count=c_int, copy=c_int
)
FormatInfo = struct(
    size=c_size_t,
    texts=c_char_p * 3,
    block=c_int,
    block_bytes=c_int,
    alignment=c_int,
    gguf_type=c_int,
    rest=ctypes.c_char * 24,
)
MemoryUse = struct(resident=c_double, needed=c_double)
RunFunction = CFUNCTYPE(c_int, c_void_p, c_void_p)
MapFunction = CFUNCTYPE(c_int, POINTER(GuestMap), POINTER(GuestOffer))
PhraseFunction = CFUNCTYPE(c_int, POINTER(GuestPhrase), POINTER(GuestOffer))
CaseFunction = CFUNCTYPE(c_int, POINTER(GuestOffer), POINTER(MemoryUse))
StartFunction = CFUNCTYPE(None, c_int, c_bool)
Guest = struct(
    name=c_char_p,
    version=c_char_p,
    absence=c_char_p,
    offer=MapFunction,
    offer_for_phrase=PhraseFunction,
)
PythonCase = struct(
    group=c_char_p,
    name=c_char_p,
    elements=c_double,
    bytes=c_double,
    goal=c_double,
    offer=CaseFunction,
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


def write_offers(
    make: Callable[[], list[Offer]], slots: Any, kept: list[object], copy: int = 0
) -> int:
    """Hands offers to C. `kept` holds what they point to, until the next case."""
    if copy == 0:
        kept.clear()
    try:
        offers = make()
        if len(offers) > MAX_OFFERS:
            raise ValueError(f"a peer may make up to {MAX_OFFERS} offers for a case")
    except Exception:
        traceback.print_exc()
        return -1
    for index, offer in enumerate(offers):
        calls = [guest_call(run, kept) for run in (offer.work, offer.overhead, offer.collect)]
        slots[index] = slot = GuestOffer(offer.name.encode(), offer.threads, *calls)
        kept += offer, slot
    return len(offers)


class Host:
    def __init__(self, folder: Path, loaders: dict[str, Callable[[int, bool], Peer]]) -> None:
        self.folder, self.loaders = folder, loaders
        self.library = ctypes.CDLL(str(folder / "bench_host.so"))
        self.library.wick_dtype_name.restype = c_char_p
        self.guests = array_of(Guest, [Guest(name.encode(), b"", b"") for name in loaders])
        self.threads = 1
        self.peers: dict[str, Peer] = {}

    def view_of(self, tensor: Any) -> View:
        name = self.library.wick_dtype_name(tensor.dtype).decode()
        size = self.library.wick_dtype_size(tensor.dtype)
        shape, strides = tensor.shape[: tensor.rank], tensor.strides[: tensor.rank]
        view = View(tensor.data, name, size, tuple(shape), tuple(strides), tensor.device[0] == CUDA)
        if not tensor.format:
            return view
        info = FormatInfo(ctypes.sizeof(FormatInfo))
        self.library.wick_format_describe(c_void_p(tensor.format), ctypes.byref(info))
        total = view.count // info.block * info.block_bytes
        return replace(
            view, dtype=info.texts[0].decode(), block_bytes=total, gguf_type=info.gguf_type
        )

    def call_of(self, given: Any) -> Call:
        tensors, inputs = given.operands[: given.count], given.input_count
        operands = tuple(self.view_of(each) if each.dtype else None for each in tensors[:inputs])
        return Call(given.words.decode(), operands, tuple(map(self.view_of, tensors[inputs:])))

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

    def offer_for_phrase(self, peer: Peer, kept: list[object], given: Any, slots: Any) -> int:
        phrase = given[0]
        return write_offers(
            lambda: peer.offers_for_call(self.call_of(phrase)), slots, kept, phrase.copy
        )

    def offer_for_case(self, case: BindingCase, kept: list[object], slots: Any, use: Any) -> int:
        def make() -> list[Offer]:
            import wick

            wick.set_threads(self.threads)
            offers = case.offers(Setting(self.threads, self.peers))
            if memory := offers[0].memory:
                use[0] = MemoryUse(memory.resident, memory.needed)
            return offers

        return write_offers(make, slots, kept)

    def start(self, threads: int, on_gpu: bool) -> None:
        self.threads = threads
        for guest, (name, load) in zip(self.guests, self.loaders.items(), strict=True):
            try:
                self.peers[name] = peer = load(threads, on_gpu)
            except Exception as error:  # whatever the cause, the report gives it
                guest.absence = (str(error) or repr(error)).encode()
            else:
                guest.version = peer.version.encode()
                kept: list[object] = []
                guest.offer = MapFunction(partial(self.offer, peer, kept))
                guest.offer_for_phrase = PhraseFunction(partial(self.offer_for_phrase, peer, kept))

    def run(self, arguments: Sequence[str], cases: Sequence[BindingCase]) -> int:
        """Runs `wick bench` with these arguments, and returns its exit status."""
        kept: list[object] = []
        own = [
            PythonCase(
                case.group.encode(),
                case.name.encode(),
                case.elements,
                case.elements * case.bytes_each,
                case.goal,
                CaseFunction(partial(self.offer_for_case, case, kept)),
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

"""examples/resnet, built as a user would on an installed Wick, against timm."""

import ctypes
import os
import subprocess
import sysconfig

import numpy as np
import pytest
import timm
import torch
from PIL import ExifTags, Image, ImageDraw, ImageOps
from safetensors.numpy import load_file, save_file

from support import BUILD, ROOT, run

MODEL = "timm/resnet18.a1_in1k"


@pytest.fixture(scope="module")
def folder(download):
    return download(MODEL)


@pytest.fixture(scope="module")
def reference(folder):
    return timm.create_model(
        "resnet18.a1_in1k", checkpoint_path=folder / "model.safetensors"
    ).eval()


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    prefix, build = tmp_path_factory.mktemp("prefix"), tmp_path_factory.mktemp("build")
    run("cmake", "--install", BUILD, "--prefix", prefix)
    run("cmake", "-S", ROOT / "examples" / "resnet", "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", build)
    return build


def draw_clock(path, width, height):
    image = Image.new("RGB", (1200, 1200), (150, 120, 90))
    pen = ImageDraw.Draw(image)
    pen.ellipse((150, 150, 1050, 1050), "white", "black", 40)
    for hour in range(1, 13):
        at = 600 + 340 * np.sin(hour * np.pi / 6), 600 - 340 * np.cos(hour * np.pi / 6)
        pen.text(at, str(hour), "black", anchor="mm", font_size=110)
    pen.line((800, 400, 600, 600, 450, 480), "black", 24)
    image.resize((width, height)).save(path)
    return path


def classify(built, *arguments, status=0):
    line = [built / "classify", *arguments]
    # The hub's command `hf` is among this Python's scripts, which need not be on the path.
    environment = os.environ | {"PATH": f"{sysconfig.get_path('scripts')}:{os.environ['PATH']}"}
    done = subprocess.run(line, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == status, done.stderr
    return done


def top_five(done):
    rows = [line.split() for line in done.stdout.splitlines()[1:]]
    return [int(row[1]) for row in rows], [float(row[0][:-1]) / 100 for row in rows]


def reference_top_five(reference, path):
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(reference))
    with torch.no_grad():
        best = reference(transform(Image.open(path).convert("RGB"))[None])[0].softmax(0).topk(5)
    return best.indices.tolist(), best.values.tolist()


def test_logits_match(built, folder, reference):
    library, net = ctypes.CDLL(built / "libresnet.so"), ctypes.c_void_p()
    pixels = np.random.default_rng(0).standard_normal((1, 224, 224, 3), np.float32)
    logits = np.empty(1000, np.float32)
    assert library.resnet_load(None, bytes(folder), ctypes.byref(net)) == 0
    assert library.resnet_run(net, pixels.ctypes, logits.ctypes) == 0
    library.resnet_free(net)
    with torch.no_grad():
        wanted = reference(torch.from_numpy(pixels).permute(0, 3, 1, 2))[0].numpy()
    np.testing.assert_allclose(logits, wanted, rtol=1e-3)


def test_a_photo_that_needs_no_scaling_gives_timms_classes(built, folder, reference, tmp_path):
    """The shorter side is 236, of which 95% is 224; timm's own crop would scale it by a pixel."""
    path = draw_clock(tmp_path / "clock.png", 300, 236)
    classes, chances = top_five(classify(built, "--model", folder, "--labels", tmp_path, path))
    middle = Image.open(path).crop((38, 6, 262, 230))
    config = timm.data.resolve_model_data_config(reference) | {"crop_pct": 1.0}
    with torch.no_grad():
        best = reference(timm.data.create_transform(**config)(middle)[None])[0].softmax(0).topk(5)
    assert classes == best.indices.tolist()
    np.testing.assert_allclose(chances, best.values, rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize("size", [(1600, 1200), (150, 180)])
def test_a_photo_of_any_size_is_named_with_the_hubs_files(built, reference, tmp_path, size):
    path = draw_clock(tmp_path / "clock.jpg", *size)
    done = classify(built, path)
    # The two scale it differently, and a wall clock is nearly as likely as an analog one.
    assert set(top_five(done)[0][:2]) == set(reference_top_five(reference, path)[0][:2])
    assert "clock" in done.stdout.splitlines()[1]


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("byte_order", "<>")
def test_a_photo_is_turned_upright(built, tmp_path, orientation, byte_order):
    def pixels(path):
        found = np.empty((224, 224, 3), np.float32)
        assert ctypes.CDLL(built / "libresnet.so").read_photo(bytes(path), found.ctypes) == 0
        return found

    exif = Image.Exif()
    exif.endian = byte_order
    exif.update({ExifTags.Base.Make: "A camera", ExifTags.Base.Orientation: orientation})
    clock = Image.open(draw_clock(tmp_path / "clock.png", 301, 236))
    clock.save(tmp_path / "turned.jpg", exif=exif, subsampling=0)
    ImageOps.exif_transpose(Image.open(tmp_path / "turned.jpg")).save(tmp_path / "upright.png")
    # The two decoders differ by a few levels in 255, and a level is 0.02 here.
    assert abs(pixels(tmp_path / "turned.jpg") - pixels(tmp_path / "upright.png")).max() < 0.1


def test_bad_input_is_named(built, folder, tmp_path):
    good, bad = draw_clock(tmp_path / "dot.png", 1, 1), tmp_path / "notes.jpg"
    bad.write_text("no photo")
    done = classify(built, "--model", folder, "--labels", tmp_path, bad, good, status=1)
    assert f"cannot read the photo {bad}" in done.stderr
    assert len(top_five(done)[0]) == 5
    assert "is not on the disk" in classify(built, "--model", "a;b/c", good, status=1).stderr

    tensors = load_file(folder / "model.safetensors")
    for name, shape, message in [
        ("layer2.0.conv1.weight", (128, 64, 5, 5), "[128, 64, 5, 5]"),
        ("layer1.2.conv1.weight", (1,), "more layers"),
    ]:
        save_file(tensors | {name: np.zeros(shape, np.float32)}, tmp_path / "model.safetensors")
        assert message in classify(built, "--model", tmp_path, good, status=1).stderr

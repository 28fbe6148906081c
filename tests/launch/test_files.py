import json
import subprocess
import sys

import numpy as np
import pytest

from irval.launch.files import load_launch, make_launch
from irval.launch.model import LaunchError, Local, Scalar
from irval.launch.results import save_results


@pytest.fixture
def load(tmp_path):
    np.save(tmp_path / "a.npy", np.arange(6, dtype=np.float32).reshape(2, 3))
    np.save(tmp_path / "pickled.npy", np.array([{}], object))
    np.save(tmp_path / "words.npy", np.array(["1", "2"]))
    (tmp_path / "sub").mkdir()
    np.save(tmp_path / "sub/a.npy", np.zeros(1))
    (tmp_path / "cut.npy").write_bytes((tmp_path / "a.npy").read_bytes()[:-4])
    (tmp_path / "text.npy").write_text("1 2 3")

    def read(document, encoding="utf-8"):
        text = document if isinstance(document, str) else json.dumps({"groups": [1, 1, 1], **document})
        (tmp_path / "launch.json").write_text(text, encoding)
        return load_launch(tmp_path / "launch.json")

    return read


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ({"ssbo": {"0": "nowhere.npy"}}, "ssbo.0: cannot read"),
        ({"ssbo": {"0": "pickled.npy"}}, "ssbo.0: .* not a whole .npy file"),
        ({"ssbo": {"0": "cut.npy"}}, "ssbo.0: .* not a whole .npy file"),
        ({"ubo": {"1": "text.npy"}}, "ubo.1: .* not a whole .npy file"),
        ({"ssbo": {"0": "sub"}}, "ssbo.0: .* not a regular file"),
        ({"ssbo": {"0": "a\0.npy"}}, "ssbo.0: "),
        ({"ssbo": {"0": "\ud800.npy"}}, "ssbo.0: expected the name"),
        ({"ssbo": {"0": "words.npy"}}, "ssbo.0: expected numbers"),
        ({"ssbo": {"0": 7}}, "ssbo.0: expected the name of a .npy file, got 7"),
        ({"ssbo": {"x": "a.npy"}}, "ssbo: expected indices as keys"),
        ({"ssbo": ["a.npy"]}, "ssbo: expected an object"),
        ({"ssbo": {"0": "a.npy", "1": "sub/a.npy"}}, "ssbo.1: the results would call both"),
        ({"ssbos": {}}, "ssbos: unknown key"),
        ({"groups": [1, 0, 1]}, r"groups\[1\]: expected a whole number"),
        ({"groups": [True]}, r"groups\[0\]: expected a whole number"),
        ({"groups": "many"}, "groups: expected"),
        ({"groups": [65535, 65535, 65535]}, "groups: .* past the limit"),
        ({"local": [64, 64, 1]}, "local: .* past the limit"),
        ({"image": {"0": {"file": "a.npy", "format": "rgba8"}}}, "image.0: rgba8 needs uint8"),
        ({"image": {"0": {"file": "a.npy", "format": "bgr"}}}, "image.0.format: expected one of"),
        ({"global": {"0x10": "a.npy", "0x14": "a.npy"}}, "global.0x14: overlaps"),
        ({"args": [{"uint8": 256}]}, r"args\[0\].uint8: 256 does not fit"),
        ({"args": [{"float32": 1e99}]}, r"args\[0\].float32: .* does not fit"),
        ({"args": [{"int32": 1.5}]}, r"args\[0\].int32: expected a whole number"),
        ({"args": [{"int": 1}]}, r"args\[0\]: expected an object with one of"),
        ({"args": [], "ssbo": {"0": "a.npy"}}, "ssbo: belongs to the NIR form"),
        ("{}", "groups: is missing"),
        ('{"groups": [1], "groups": [1]}', "groups: is given twice"),
        ('{"groups": [1], "ssbo": {"0": "a.npy", "0": "a.npy"}}', "ssbo.0: is given twice"),
        ('{"groups": [1], "args": [{"int8": 1, "int8": 1}]}', r"args\[0\].int8: is given twice"),
        ('{"groups": [1],}', "is not JSON: .* line 1"),
        pytest.param("[" * 100_000, "is not JSON", id="deep"),
    ],
)
def test_a_bad_launch_names_its_key(load, document, message):
    with pytest.raises(LaunchError, match=f"launch.json: {message}"):
        load(document)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_bound_twice_is_one_buffer(load, encoding):
    launch = load({"ssbo": {"0": "a.npy", "1": "sub/../a.npy"}}, encoding)
    assert launch.ssbo[0] is launch.ssbo[1]
    assert [buffer.name for buffer in launch.buffers] == ["a"]


def test_the_opencl_form(load):
    args = [{"image": "a.npy", "format": "r32f"}, {"local": 64}, {"int16": -2}, {"float32": [1, 2, 3]}]
    image, local, short, vector = load({"kernel": "k", "local": [4], "args": args}).args
    assert (image.width, image.height, local, short) == (3, 2, Local(64), Scalar("int16", b"\xfe\xff"))
    assert np.frombuffer(vector.data, "<f4").tolist() == [1, 2, 3, 0]


def test_a_kernel_sees_little_endian_bytes_in_c_order():
    array = np.asfortranarray(np.array([[1, 2], [3, 4]], ">u2"))
    (buffer,) = make_launch(args=[array, np.uint8(3)]).buffers
    assert buffer.to_bytes().tolist() == [1, 0, 2, 0, 3, 0, 4, 0]
    back = buffer.from_bytes(buffer.to_bytes())
    assert (back.dtype, back.tolist()) == (array.dtype, array.tolist())


def test_results_may_have_any_name(tmp_path):
    save_results(tmp_path / "out.npz", {"file": np.arange(2)})
    with np.load(tmp_path / "out.npz") as saved:
        assert saved["file"].tolist() == [0, 1]


def test_reading_a_launch_does_not_load_the_ir():
    script = "import sys; from irval.launch.files import load_launch; sys.exit('irval.ir' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_a_count_may_be_written_with_a_point(load):
    assert load({"groups": [4.0]}).groups == (4, 1, 1)
    with pytest.raises(LaunchError, match=r"groups\[0\]: expected a whole number"):
        load({"groups": [4.5]})


@pytest.mark.parametrize("access", [{"args1": "read_only"}, {"args0": "readonly"}])
def test_access_takes_a_buffers_name_and_a_flag(access):
    args = [np.zeros(1, np.int32)]
    assert make_launch(args=args, access={"args0": "read_only"}).access == {"args0": "read_only"}
    with pytest.raises(LaunchError, match=r"access\.args"):
        make_launch(args=args, access=access)

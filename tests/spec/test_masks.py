import numpy as np
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from tests.memory import peak_bytes
from vidlabel_data.errors import DatasetError
from vidlabel_data.spec.masks import HEADER, decode_mask, encode_mask, nearest_indices, read_mask_header

MASKS = arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=35))


def test_the_bytes_of_a_known_mask():
    mask = np.zeros((4, 12), np.uint8)
    mask[[1, 1, 2, 2], [2, 11, 3, 4]] = 1
    data = encode_mask(mask)
    assert data[:25].hex() == "01040000000c0000000100000002000000020000000a000000"
    assert zstandard.decompress(data[25:]).hex() == "80406000"


@given(MASKS, st.integers(0, 9), st.integers(0, 9))
def test_round_trip_with_tight_bounds(mask, x, y):
    frame = np.pad(mask, ((y, 3), (x, 5)))
    data = encode_mask(mask, origin=(x, y), frame_size=frame.shape[::-1])
    assert data == encode_mask(frame)
    np.testing.assert_array_equal(decode_mask(data), frame)
    rows, columns = np.nonzero(frame)
    bounds = (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1) if len(rows) else (0, 0, 0, 0)
    assert read_mask_header(data).box == bounds


def test_payloads_without_a_size_or_with_a_checksum_are_read():
    payload = zstandard.ZstdCompressor(write_content_size=False, write_checksum=True).compress(b"\xff")
    assert decode_mask(HEADER.pack(1, 1, 3, 0, 0, 1, 3) + payload).tolist() == [[1, 1, 1]]


@pytest.mark.parametrize(
    "data",
    [
        b"\x01short",
        HEADER.pack(2, 4, 4, 0, 0, 0, 0),
        HEADER.pack(1, 2**20, 2**20, 0, 0, 0, 0),
        HEADER.pack(1, 4, 4, 0, 0, 2**30, 2**30),
        HEADER.pack(1, 4, 4, 3, 0, 2, 2) + zstandard.compress(b"12"),
        HEADER.pack(1, 4, 4, 0, 0, 2, 2) + b"not zstd",
        HEADER.pack(1, 4, 4, 0, 0, 2, 2) + zstandard.compress(b"1"),
        HEADER.pack(1, 4, 4, 0, 0, 2, 2) + zstandard.compress(bytes(20 << 20)),
    ],
    ids=["short", "version", "huge frame", "huge crop", "outside", "garbage", "too little", "too much"],
)
def test_a_bad_mask_is_refused_without_allocating(data):
    def refuse():
        with pytest.raises(DatasetError, match="mask"):
            decode_mask(data)

    assert peak_bytes(refuse) < 1 << 20


@given(st.integers(1, 200), st.integers(1, 200))
def test_nearest_takes_the_pixel_under_each_centre(size_in, size_out):
    wanted = [min(int((index + 0.5) * size_in / size_out), size_in - 1) for index in range(size_out)]
    assert nearest_indices(size_in, size_out).tolist() == wanted

import av
import numpy as np
import pytest

from vidlabel_data.video.pyav import short_runs
from vidlabel_data.video.pyav.short_runs import ShortRun, ShortRunDecoder


def waves(count, width, height):
    """Smooth, colourful and moving, so that each frame is far from its neighbours."""
    channel, y, x = np.indices((3, height, width))
    return [(128 + 100 * np.sin((x + 2 * y) / 9 + channel * 2 + n / 2)).astype(np.uint8) for n in range(count)]


def encode(images, positions=None, content=None):
    size = images[0].shape[:0:-1]
    given = {n: (images[n], content or (0, 0, *size)) for n in positions or range(len(images))}
    return ShortRun.from_bytes(ShortRun.encode(size, given).to_bytes())


def decode(run, positions, decoder=None):
    pictures = (decoder or ShortRunDecoder()).pictures(run, positions)
    return {position: picture.render((0, 0, *run.size), run.size) for position, picture in pictures}


def error(one, other):
    return np.abs(one.astype(int) - other).mean()


def test_one_decoder_gives_any_frames_of_runs_of_any_size_as_a_plain_decode_does():
    decoder, random = ShortRunDecoder(), np.random.default_rng(0)
    for count, size in [(16, (64, 48)), (9, (33, 17)), (1, (64, 48)), (2, (1, 1)), (3, (2, 301)), (16, (131, 3))]:
        run = encode(images := waves(count, *size))
        plain = av.CodecContext.create("h264", "r")
        packets = [*plain.parse(b"".join(packet.data for packet in run.packets)), *plain.parse(None), None]
        expected = [frame.to_ndarray(format="rgb24").transpose(2, 0, 1) for x in packets for frame in plain.decode(x)]
        assert all(error(*pair) < 6 for pair in zip(expected, images, strict=True))
        next(decoder.pictures(run, range(count)))  # a pass that is given up harms no other
        for wanted in [*({n} for n in range(count)), set(random.integers(count, size=5).tolist())]:
            found = decode(run, wanted, decoder)
            assert found.keys() == wanted and all(error(found[n], expected[n]) < 0.1 for n in wanted)


def test_a_frame_costs_at_most_three_decodes():
    run = encode(waves(16, 32, 32))
    assert [len(run.needed_for({n})) for n in range(16)] == [1, *[3] * 14, 2]
    assert len(run.needed_for({1, 5, 9, 13})) == 6


def test_positions_may_be_missing():
    images = waves(16, 32, 32)
    found = decode(encode(images, [3, 4, 9]), {0, 4, 9, 15})
    assert found.keys() == {4, 9} and all(error(found[n], images[n]) < 6 for n in found)
    assert decode(ShortRun.from_bytes(ShortRun.encode((32, 32), {}).to_bytes()), {0}) == {}


@pytest.mark.parametrize("colour", [(0, 0, 0), (255, 255, 255), (255, 0, 0), (0, 255, 0), (0, 0, 255), (90, 160, 40)])
@pytest.mark.parametrize("size", [(32, 32), (1280, 720)])  # players guess the colour matrix from the size
def test_colours_come_back_whole_and_resized(colour, size):
    image = np.empty((3, *size[::-1]), np.uint8)
    image.T[:] = colour
    ((_, picture),) = ShortRunDecoder().pictures(encode([image]), {0})
    for drawn in (picture.render((0, 0, *size), size), picture.render((1, 3, 21, 24), (16, 16), is_folded=True)):
        assert np.abs(drawn.T.astype(int) - colour).max() <= 3


def test_bars_stay_black():
    noise = np.random.default_rng(0).integers(0, 256, (4, 3, 40, 40), np.uint8)
    is_bar = np.ones((40, 40), bool)
    is_bar[5:35, 3:30] = False
    noise[..., is_bar] = 0
    for image in decode(encode(list(noise), content=(3, 5, 27, 30)), range(4)).values():
        assert not image[:, is_bar].any() and image[:, ~is_bar].mean() > 100


def test_the_bytes_do_not_depend_on_the_processor(monkeypatch):
    images = [x + np.random.default_rng(n).integers(0, 20, x.shape, np.uint8) for n, x in enumerate(waves(16, 150, 70))]
    usual = encode(images).to_bytes()
    monkeypatch.setitem(short_runs._X264, "asm", 0)
    assert encode(images).to_bytes() == usual

import gc
import multiprocessing

import av

from tests.videos import frame_number, write_video
from vidlabel_data.video import VideoReader


def test_a_fork_does_not_hang_on_a_decoder_that_the_user_has_dropped(tmp_path):
    video = VideoReader(path := write_video(tmp_path / "a.mp4", 10))

    def read():
        gc.collect()
        assert frame_number(video.read([7])[0]) == 7

    gc.disable()
    try:
        cycle = [av.open(str(path))]
        cycle[0].streams.video[0].thread_count = 2
        cycle += [next(cycle[0].decode(video=0)), cycle]
        del cycle
        child = multiprocessing.get_context("fork").Process(target=read, daemon=True)
        child.start()
    finally:
        gc.enable()
    child.join(30)
    child.kill()
    assert child.exitcode == 0

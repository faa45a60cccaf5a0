"""From a seed to a recipe: plain data that says how one tiny video is made, and prints as Python."""

import random
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace

from tests.generated.edits import EDITS


class _Brief:
    def __repr__(self) -> str:
        chosen = [x.name for x in fields(self) if getattr(self, x.name) != x.default]
        return f"{type(self).__name__}({', '.join(f'{name}={getattr(self, name)!r}' for name in chosen)})"


@dataclass(frozen=True, repr=False)
class Part(_Brief):
    """One run of an encoder. `settings` are its options, or x264's and x265's own parameters."""

    frames: int = 24
    gop: int = 6
    size: tuple[int, int] = (64, 48)
    pix_fmt: str = "yuv420p"
    settings: tuple[str, ...] = ()
    colours: str = "untagged"


@dataclass(frozen=True, repr=False)
class Recipe(_Brief):
    codec: str
    suffix: str
    parts: tuple[Part, ...] = (Part(),)
    join: str = "packets"
    """How later parts follow: as "packets" with headers in them, under a new "header", or as a file's "bytes"."""
    edits: tuple[tuple[str, float], ...] = ()
    """Names from `EDITS`, each with the share of the file that lies before it."""
    extras: tuple[str, ...] = ()
    """The muxer's options, "audio", "rotated", "undeclared_reordering", or the name of an edit list."""

    def simpler(self) -> Iterator["Recipe"]:
        """Each recipe that has one ingredient less."""
        for name in ("parts", "edits", "extras"):
            for fewer in _without_one(getattr(self, name)):
                if fewer or name != "parts":
                    yield replace(self, **{name: fewer})
        for place, part in enumerate(self.parts):
            plainer = [replace(part, settings=fewer) for fewer in _without_one(part.settings)]
            plainer += [replace(part, **{name: getattr(Part(), name)}) for name in ("size", "pix_fmt", "colours")]
            for other in plainer:
                if other != part:
                    yield replace(self, parts=(*self.parts[:place], other, *self.parts[place + 1 :]))


def _without_one(items):
    return [items[:place] + items[place + 1 :] for place in range(len(items))]


@dataclass(frozen=True)
class Codec:
    """Words are alternatives. One that is repeated is more likely, and `|` divides those that exclude each other."""

    weight: float
    suffixes: str
    pix_fmts: str = "yuv420p"
    settings: str = ""
    sizes: tuple[tuple[int, int], ...] = ((64, 48), (64, 48), (80, 64), (72, 52))


_TABLES = "mp4 mp4 mp4 mov mkv mkv "
_YUV = "yuv420p " * 8 + "yuv422p yuv444p yuv420p10le"
_ODD = ((64, 48), (64, 48), (80, 64), (65, 49))
_BLOCKS = ((64, 48), (80, 64))
_X264 = """bframes=0|bframes=0|bframes=1|bframes=7|bframes=16 b-pyramid=none|b-pyramid=strict b-adapt=0 b-adapt=0
    open-gop=1|open-gop=1|open-gop=1|intra-refresh=1 ref=1|ref=6|ref=16 cabac=0 qp=0|crf=12|crf=35|crf=45
    interlaced=1|fake-interlaced=1|bluray-compat=1|pic-struct=1|constrained-intra=1 slices=3|slice-max-size=100
    weightp=0|weightp=2 direct=temporal repeat-headers=1 aud=1 sps-id=3|stitchable=1 cqm=jvt|8x8dct=0|no-deblock=1
    chroma-qp-offset=5 scenecut=90|scenecut=90:min-keyint=100|crop-rect=2,2,4,0"""
_X265 = """bframes=0|bframes=1|bframes=5|bframes=8 b-pyramid=0 b-adapt=0 b-adapt=0
    open-gop=0|open-gop=0:bframes=3:radl=2
    temporal-layers=2|temporal-layers=3|temporal-layers=4|temporal-layers=5|intra-refresh=1:bframes=0 ref=1|ref=6
    lossless=1|crf=12|crf=40 repeat-headers=1 aud=1 cbqpoffs=6|scaling-list=default|sao=0 hash=1|info=0
    interlace=tff|idr-recovery-sei=1|log2-max-poc-lsb=4|scenecut=90 opt-qp-pps=1|opt-ref-list-length-pps=1"""
_VPX = "auto-alt-ref=1:lag-in-frames=16:deadline=good error-resilient=1|ts-parameters=ts_layering_mode=3 b=30k"
_MPEG = "bf=1|bf=2 bf=2|bf=3 b=30k|b=2M"
_INTERLACED = "flags=+ildct+ilme"
CODECS = {
    "libx264": Codec(32, _TABLES * 2 + "ts ts ts avi flv h264 nut m2ts asf", _YUV, _X264),
    "libx265": Codec(
        18, _TABLES * 2 + "ts ts ts hevc flv nut", _YUV + " gray", _X265, ((64, 64), (64, 64), (96, 64), (70, 66))
    ),
    "libvpx": Codec(5, "webm webm webm mkv ivf avi ogv", settings=_VPX, sizes=_ODD),
    "libvpx-vp9": Codec(
        9, "webm webm mp4 mp4 mkv ivf", "yuv420p " * 5 + "yuv444p gbrp", _VPX + " lossless=1 aq-mode=3", _ODD
    ),
    "libsvtav1": Codec(
        5,
        "mp4 mp4 mkv webm ivf obu",
        "yuv420p yuv420p yuv420p10le",
        "irefresh-type=1 pred-struct=1|hierarchical-levels=2|hierarchical-levels=3|enable-overlays=1 film-grain=10",
        ((64, 64), (96, 64)),
    ),
    "mpeg4": Codec(7, _TABLES + "avi avi ts m4v asf", settings=f"{_MPEG} mpeg_quant=1 {_INTERLACED}|flags=+qpel+mv4"),
    "mpeg2video": Codec(5, "mpg mpg ts ts m2v mov mp4 mkv avi", "yuv420p yuv420p yuv422p", f"{_MPEG} {_INTERLACED}"),
    "mpeg1video": Codec(1, "mpg m1v mkv avi", settings=_MPEG),
    "mjpeg": Codec(3, "mov mp4 mkv avi mjpeg", "yuvj420p yuvj422p yuvj444p", "huffman=default b=30k", _ODD),
    "prores_ks": Codec(1.5, "mov mov mkv", "yuv422p10le yuv444p10le yuva444p10le", "flags=+ildct"),
    "ffv1": Codec(2, "mkv mkv avi nut", "yuv420p gray bgr0 yuv444p16le", "level=1|level=3 coder=1 context=1"),
    "rawvideo": Codec(2, "mov avi nut", "pal8 pal8 gray rgb24 uyvy422 monow rgb555le"),
    "png": Codec(1.5, "mov mp4 avi", "rgb24 pal8 gray rgba", sizes=_ODD),
    "qtrle": Codec(1, "mov", "rgb24 gray argb rgb555be", sizes=_BLOCKS),
    "gif": Codec(1, "gif gif mov", "pal8 rgb8", "gifflags=0"),
    "msrle": Codec(0.5, "avi", "pal8"),
    "smc": Codec(0.5, "mov", "pal8", sizes=_BLOCKS),
    "zmbv": Codec(0.5, "avi", "pal8 bgr0"),
    "flashsv": Codec(0.5, "flv", "bgr24"),
    "msvideo1": Codec(0.3, "avi", "rgb555le", sizes=_BLOCKS),
    "rpza": Codec(0.3, "mov", "rgb555le", sizes=_BLOCKS),
    "zlib": Codec(0.3, "avi", "bgr24"),
    "huffyuv": Codec(0.3, "avi", "yuv422p rgb24", sizes=_BLOCKS),
    "ffvhuff": Codec(0.3, "avi", settings="context=1", sizes=_BLOCKS),
    "utvideo": Codec(0.3, "avi", "yuv420p gbrp"),
    "magicyuv": Codec(0.3, "avi", "yuv420p gbrp"),
    "tiff": Codec(0.3, "mov", "rgb24 pal8 gray"),
    "jpeg2000": Codec(0.3, "mov mkv", "yuv420p rgb24"),
    "v210": Codec(0.3, "mov avi", "yuv422p10le"),
    "h263p": Codec(0.5, "avi", sizes=_BLOCKS),
    "flv": Codec(0.5, "flv avi"),
    "msmpeg4": Codec(0.5, "avi asf mkv"),
    "wmv2": Codec(0.5, "asf avi"),
    "svq1": Codec(0.3, "mov", "yuv410p", sizes=_BLOCKS),
}
COLOURS = {  # matrix and range, as FFmpeg numbers them
    "untagged": (2, 0),
    "bt709": (1, 1),
    "bt709_full": (1, 2),
    "bt601_full": (6, 2),
    "bt2020": (9, 1),
}
_MP4 = """movflags=faststart|movflags=frag_keyframe+empty_moov|movflags=frag_keyframe|movflags=negative_cts_offsets
    movflags=frag_every_frame+delay_moov|frag_duration=170000|movflags=dash+global_sidx|use_editlist=0
    trim_end|two_edits|repeat_edit video_track_timescale=600|rotated audio"""
_MATROSKA = "live=1|cluster_time_limit=100|cluster_size_limit=1|reserve_index_space=2000"
_EXTRAS = {
    "mp4": _MP4,
    "mov": _MP4,
    "mkv": f"{_MATROSKA} audio rotated",
    "webm": _MATROSKA,
    "ts": "audio omit_video_pes_length=0 mpegts_copyts=1",
    "avi": "audio",
}
_JOINED_AS_BYTES = {"ts", "m2ts", "mpg", "h264", "hevc", "m4v", "m2v", "m1v", "mjpeg", "obu"}
# Only these say in their packets what size and format a picture has.
_SELF_DESCRIBING = {
    "libx264",
    "libx265",
    "libvpx",
    "libvpx-vp9",
    "libsvtav1",
    "mpeg2video",
    "mpeg4",
    "mjpeg",
    "png",
    "prores_ks",
}


def recipe_for(seed: int) -> Recipe:
    rng = random.Random(seed)
    (name,) = rng.choices(list(CODECS), [codec.weight for codec in CODECS.values()])
    codec = CODECS[name]
    suffix = rng.choice(codec.suffixes.split())
    count = 1 if suffix == "gif" else rng.choice([1, 1, 1, 2, 2, 3])
    parts = [_part(rng, codec, 42 // count)]
    while len(parts) < count:
        changeable = ["colours", "settings", "size", "pix_fmt"] if name in _SELF_DESCRIBING else ["colours"]
        other = _part(rng, codec, 42 // count)
        changes = {field: getattr(other, field) for field in changeable if rng.random() < 0.5}
        parts.append(replace(parts[0], frames=other.frames, **changes))
    joins = ["packets", "bytes"] if suffix in _JOINED_AS_BYTES else ["packets", "packets", "header"]
    possible = [edit for edit, (_, codecs) in EDITS.items() if not codecs or name in codecs]
    weights = [3 if EDITS[edit][1] else 1 for edit in possible]
    edits = rng.choices(possible, weights, k=rng.choice([0, 0, 1, 1, 1, 2, 3]))
    join = rng.choice(joins) if count > 1 else "packets"
    placed = tuple((edit, round(rng.uniform(0.02, 0.97), 2)) for edit in edits)
    extras = _some(rng, _EXTRAS.get(suffix, "") + " undeclared_reordering" * (name == "libx264"), 0.18)
    keeps_new_headers = suffix in ("mp4", "mov", "flv") and not any("frag" in x or "dash" in x for x in extras)
    if join == "header" and not keeps_new_headers:
        join = "packets"
    return Recipe(name, suffix, tuple(parts), join, placed, extras)


def _part(rng: random.Random, codec: Codec, most_frames: int) -> Part:
    return Part(
        rng.randint(most_frames // 2, most_frames),
        rng.choice([1, 2, 4, 5, 6, 6, 8, 8, 9, 12, 17]),
        rng.choice(codec.sizes),
        rng.choice(codec.pix_fmts.split()),
        _some(rng, codec.settings, 0.3),
        rng.choice(["untagged"] * 3 + list(COLOURS)),
    )


def _some(rng: random.Random, words: str, chance: float) -> tuple[str, ...]:
    chosen = [rng.choice(word.split("|")) for word in words.split() if rng.random() < chance]
    return tuple(dict.fromkeys(chosen))

"""The binary interface of the driver's libnvcuvid: the structures, as far as they are used, and their constants."""

from ctypes import CFUNCTYPE, POINTER, Structure, c_char_p, c_int, c_int64, c_short, c_ubyte, c_uint, c_ulong, c_ushort
from ctypes import c_void_p as c_address

CODECS = {"h264": 4, "hevc": 8}
CHROMA_420 = 1
NV12, P016 = 0, 1  # formats of a mapped picture: one byte a sample, or the high bits of two
DEDICATED_ENGINES = 4
END_OF_PICTURE = 8
DECODED_WITHOUT_ERROR = 2


class Capabilities(Structure):
    _fields_ = (
        *[(name, c_uint) for name in ("codec", "chroma", "extra_bits")],
        ("_reserved", c_uint * 3),
        ("is_supported", c_ubyte),
        ("engines", c_ubyte),
        ("formats", c_ushort),
        *[(name, c_uint) for name in ("most_width", "most_height", "most_blocks")],
        *[(name, c_ushort) for name in ("least_width", "least_height")],
        ("_rest", c_uint * 11),
    )


class Sequence(Structure):
    """What the parser has read in a sequence header. The coded size includes the padding around `shown`."""

    _fields_ = (
        ("codec", c_uint),
        ("rate", c_uint * 2),
        *[(name, c_ubyte) for name in ("is_progressive", "extra_bits", "extra_chroma_bits", "least_surfaces")],
        *[(name, c_uint) for name in ("width", "height")],
        ("shown", c_int * 4),  # left, top, right, bottom
        ("chroma", c_uint),
    )


class PictureSettings(Structure):
    """The start of what the parser hands to the decoder for each picture."""

    _fields_ = tuple((name, c_int) for name in ("blocks_across", "blocks_down", "surface", "is_field"))


class DecoderSettings(Structure):
    _fields_ = (
        *[(name, c_ulong) for name in ("width", "height", "surfaces")],
        *[(name, c_uint) for name in ("codec", "chroma")],
        *[(name, c_ulong) for name in ("flags", "extra_bits", "is_intra", "most_width", "most_height", "_reserved")],
        ("shown", c_short * 4),
        *[(name, c_uint) for name in ("format", "deinterlacing")],
        *[(name, c_ulong) for name in ("target_width", "target_height", "mapped_surfaces")],
        ("_lock", c_address),
        ("_target", c_short * 4),
        ("_rest", c_ulong * 5),
    )


class NewSize(Structure):
    _fields_ = (
        *[(name, c_uint) for name in ("width", "height", "target_width", "target_height", "surfaces")],
        ("_reserved", c_uint * 12),
        ("shown", c_short * 4),
        ("_rest", c_uint * 13),
    )


OnSequence = CFUNCTYPE(c_int, c_address, POINTER(Sequence))
OnPicture = CFUNCTYPE(c_int, c_address, POINTER(PictureSettings))


class ParserSettings(Structure):
    _fields_ = (
        *[(name, c_uint) for name in ("codec", "surfaces", "clock_rate", "error_threshold", "display_delay")],
        ("_reserved", c_uint * 5),
        ("_user", c_address),
        ("on_sequence", OnSequence),
        ("on_picture", OnPicture),
        ("_rest", c_address * 9),
    )


class Payload(Structure):
    _fields_ = (("flags", c_ulong), ("size", c_ulong), ("data", c_char_p), ("_timestamp", c_int64))


class MapSettings(Structure):
    _fields_ = (("is_progressive", c_int), ("_unused", c_uint * 13), ("stream", c_address), ("_rest", c_address * 25))


class Status(Structure):
    _fields_ = (("code", c_int), ("_reserved", c_uint * 31), ("_rest", c_address * 8))

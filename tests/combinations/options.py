"""The values of each option, the pairs that have no meaning, and configurations that hold all other pairs."""

import random
from itertools import combinations, product

SIZE = {"output_size": (40, 40)}
CROP = {"RandomResizedCrop": {"size": [32, 32], "scale": [0.4, 1]}}
SWITCHES = ["ends", "follow", "segments", "track_labels", "ignored", "masks", "keypoints"]
OF_DATASETS = {
    "anchor": {
        "grid": {},
        "video": {"anchor": "video", "count": 2},
        "marker": {"anchor": "marker"},
        "background": {"anchor": "marker", "background": 0.25},
        "frame": {"anchor": "frame"},
    },
    "clip": {
        "no": {},
        "stride": {"length": 3, "stride": 2},
        "range": {"length": 3, "stride": [1, 3]},
        "fps": {"length": 3, "fps": 3},
        "spread": {"length": 3, "spread": True},
    },
    "at": {"no": {}, "last": {"at": -1}},
    "short": {"pad": {}, "drop": {"short": "drop"}, "stretch": {"short": "stretch"}},
    "jitter": {"no": {}, "yes": {"jitter": True}, "each": {"jitter": "each"}},
    "frames": {"annotated": {}, "all": {"frames": "all"}},
    "label_rule": {"most": {}, "centre": {"label_rule": "centre"}},
    "views": {"no": {}, "yes": {"views": ["*.part"]}},
    "fit": {"no": {}, "letterbox": SIZE, "stretch": SIZE | {"fit": "stretch"}, "crop": SIZE | {"fit": "crop"}},
    "together": {
        "no": {},
        "repeat": {"together": {"by": "repeat"}},
        "near": {"together": {"by": "time", "within": 4, "same_augment": True}},
        "parts": {"together": {"by": "time"}},
        "crop": {"together": {"by": "crop"}},
        "camera": {"together": {"by": "camera", "pattern": "^(.*)_"}},
    },
    "pixels": {name: {"pixels": name} for name in ("rgb", "gray", "gray16", "none")},
    "audio": {"no": {}, "yes": {"audio": {"rate": 8000}}},
    "extra": {"no": {}, "yes": {"extra": ["video.name", "object.number", "object.name", "frame.number"]}},
    "augment": {
        "no": {},
        "folded": {"augment": [CROP, "RandomHorizontalFlip", {"ToDtype": {"dtype": "float32"}}]},
        "turned": {"augment": ["RandomVerticalFlip", {"RandomRotation": {"degrees": [90, 90], "expand": True}}, CROP]},
    },
    "cache": {"no": {}, "raw": {}, "compact": {"cache_format": "compact"}},
    "reviewed": {"no": {"min_confidence": 0.5}, "yes": {"reviewed": True}},  # either drops the unsure car
    **{name: {"no": {}, "yes": {name: True}} for name in SWITCHES},
}
OF_LOADERS = {
    "mix": {"no": {}, "yes": {}},
    "device": {"no": {}, "cpu": {"device": "cpu"}},
    "weights": {"no": {}, "balance": {"balance": True}, "classes": {"weights": {"jump": 3}}},
    "shuffle": {"no": {}, "yes": {"shuffle": True}, "tight": {"shuffle": True, "memory": 100_000}},
}
AXES = OF_DATASETS | OF_LOADERS

# Two options with some of their values, and the words that their refusal must have.
_REFUSED = [
    ("ends yes", "anchor grid frame", "ends anchor"),
    ("ends yes", "jitter yes each", "ends jitter"),
    ("ends yes", "clip spread", "ends spread"),
    ("ends yes", "clip range", "ends stride"),
    ("ends yes", "together parts", "ends together"),
    ("at last", "anchor grid video marker background", "at anchor"),
    ("at last", "clip no", "at ClipDataset"),
    ("short drop stretch", "clip no", "short ClipDataset"),
    ("short stretch", "anchor frame", "short anchor"),
    ("clip spread", "anchor grid frame", "spread anchor"),
    ("clip spread", "together near parts", "spread together"),
    ("jitter each", "clip no stride range fps", "jitter spread"),
    ("follow yes", "fit no", "follow output_size"),
    ("follow yes", "fit stretch crop", "follow fit"),
    ("follow yes", "together camera", "follow together"),
    ("together crop", "fit no letterbox stretch", "together fit"),
    ("weights balance classes", "shuffle no", "weights shuffle"),
    ("pixels none", "cache raw compact", "pixels cache"),
    ("pixels gray16", "cache compact", "pixels cache_format"),
]
REFUSED = {
    frozenset([(one.split()[0], x), (other.split()[0], y)]): words.split()
    for one, other, words in _REFUSED
    for x, y in product(one.split()[1:], other.split()[1:])
}
VALUES = [(axis, value) for axis, values in AXES.items() for value in values]
PAIRS = [frozenset(pair) for pair in combinations(VALUES, 2) if pair[0][0] != pair[1][0]]


def completed(chosen, axes, order):
    """`chosen` with a value for each axis, the first in `order` that fits; None if there is no way."""
    if not axes:
        return chosen
    for value in order(axes[0], chosen):
        fits = not any(frozenset([value, x]) in REFUSED for x in chosen)
        if fits and (found := completed([*chosen, value], axes[1:], order)):
            return found
    return None


def plainest(pair):
    """The pair, and whatever else it needs, as far as that can be had."""
    found = completed(sorted(pair), _axes_beside(pair), lambda axis, _: [(axis, x) for x in AXES[axis]])
    return dict(found or pair)


def covering(seed):
    """Configurations that hold every pair of values that can be in one."""
    chance, left, found = random.Random(seed), dict.fromkeys(x for x in PAIRS if x not in REFUSED), []

    def most_new_pairs(axis, chosen):
        values = chance.sample([(axis, x) for x in AXES[axis]], len(AXES[axis]))
        return sorted(values, key=lambda value: -sum(frozenset([value, x]) in left for x in chosen))

    while left:
        del left[pair := next(iter(left))]
        if chosen := completed(sorted(pair), _axes_beside(pair), most_new_pairs):
            found.append(dict(sorted(chosen)))
            for covered in combinations(chosen, 2):
                left.pop(frozenset(covered), None)
    return found


def _axes_beside(pair):
    """Those that clash with the pair come first, and then those with any refusal, so that a dead end shows early."""
    taken = dict(pair)
    clashing = {axis for refused in REFUSED if refused & pair for axis, _ in refused}
    limited = {axis for refused in REFUSED for axis, _ in refused}
    return sorted((x for x in AXES if x not in taken), key=lambda x: (x not in clashing, x not in limited))


def options_of(choice, axes):
    options = {key: value for axis in axes if axis in choice for key, value in axes[axis][choice[axis]].items()}
    if "extra" in options:
        prefixes = ["marker"] * (options.get("anchor") == "marker") + ["segment"] * ("segments" in options)
        options["extra"] = options["extra"] + [f"{prefix}.name" for prefix in prefixes]
    return options

"""The `categories` of COCO and YouTube-VIS, as labels."""

from collections import defaultdict
from collections.abc import Sequence, Set
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict

from vidlabel_data.errors import some
from vidlabel_data.interchange.parsing.fields import Fields, extra_names
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.spec.keypoints import Skeleton

_FIELDS = Fields(
    "categories",
    "id|name|supercategory|keypoints|skeleton",
    "isthing|color|attributes|metadata|flip_pairs|upper_body_ids|lower_body_ids|keypoint_colors|frequency|synset"
    "|synonyms|def|image_count|instance_count",
)


class Category(BaseModel):
    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)

    id: int | str
    name: str
    supercategory: Any = None
    keypoints: list[str] | None = None
    skeleton: list[tuple[int, int]] | None = None


def declare_categories(reading: Reading, categories: Sequence[Category], used: Set[str]) -> dict[str, str]:
    """The label of each category, by its id as text. `used` has the ids that annotations refer to."""
    reading.check_fields(_FIELDS, extra_names(categories))
    by_id: dict[str, Category] = {}
    for category in categories:
        if (first := by_id.setdefault(str(category.id), category)).name != category.name:
            raise reading.error(
                f"the categories {first.name!r} and {category.name!r} both have the id {category.id!r}. "
                "If two files were joined, renumber the categories and annotations of one."
            )
    if "0" in by_id and "0" not in used and _is_roboflows_root(by_id["0"], categories):
        reading.summary.note(f"The category {by_id.pop('0').name!r} is only the parent of the others, and no label.")
    names = _distinct_names(reading, by_id)
    return {key: reading.label(names[key], _skeleton(category)) for key, category in by_id.items()}


def _is_roboflows_root(root: Category, categories: Sequence[Category]) -> bool:
    parents = [category.supercategory for category in categories if category is not root]
    return root.supercategory == "none" and bool(parents) and all(parent == root.name for parent in parents)


def _distinct_names(reading: Reading, by_id: dict[str, Category]) -> dict[str, str]:
    """Namesakes under different parents, such as the bird and the machine called crane, stay apart."""
    names, namesakes = {key: category.name.strip() for key, category in by_id.items()}, defaultdict(list)
    for key, name in names.items():
        namesakes[name].append(key)
    for name, keys in namesakes.items():
        if len(keys) == 1:
            continue
        parents = [str(by_id[key].supercategory or "") for key in keys]
        outcome = "one label. To keep them apart, give them different names"
        if all(parents) and len(set(parents)) == len(keys):
            names |= {key: f"{name} ({parent})" for key, parent in zip(keys, parents, strict=True)}
            outcome = f"{some(names[key] for key in keys)}. To merge them, pass --rename"
        reading.doubt("categories of one name", f"its categories {some(keys)} are all {name!r}, and become {outcome}.")
    return names


def _skeleton(category: Category) -> Skeleton | None:
    if not category.keypoints:
        return None
    edges = np.array(category.skeleton or [], np.int64).reshape(-1, 2)
    edges -= 0 not in edges  # COCO counts from 1, but some tools write from 0
    return Skeleton.named(category.keypoints, edges[(edges < len(category.keypoints)).all(axis=1)].tolist())

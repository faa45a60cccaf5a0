"""Each layout in which Label Studio writes labels, as the tasks of its full JSON."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from vidlabel_data.errors import brief, some
from vidlabel_data.interchange.formats.editors.label_studio.media import video_fields
from vidlabel_data.interchange.formats.editors.label_studio.records import KIND, Task
from vidlabel_data.interchange.parsing.documents import read_json, validated
from vidlabel_data.interchange.reading import Reading

Json = dict[str, Any]
_BOOKKEEPING = {"id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time", "agreement"}
_TYPE_BY_KEY = {"sequence": "videorectangle", "ranges": "timelinelabels", "start": "labels"}


def read_tasks(reading: Reading) -> list[Task]:
    if reading.path.suffix.lower() in (".csv", ".tsv"):
        raise reading.error("it is Label Studio's table. Export the project as JSON.")
    document = read_json(reading.path, KIND)
    records = document if isinstance(document, list) else [document]
    if not all(isinstance(record, dict) for record in records):
        raise reading.error("it is no list of tasks. Export it from Label Studio as JSON.")
    choice_fields = _choice_fields([record for record in records if _is_minimal(record)])
    tasks = []
    for at, record in enumerate(records):
        place = f"{KIND}: in its task {brief(record.get('id', at + 1))}"
        tasks.append(validated(reading.path, _as_task(reading, record, choice_fields), Task, place))
    return tasks


def _is_minimal(record: Json) -> bool:
    is_full = isinstance(record.get("data"), dict) and "annotation_id" not in record
    return not is_full and record.keys().isdisjoint(("annotations", "predictions", "result", "task"))


def _as_task(reading: Reading, record: Json, choice_fields: set[str]) -> Json:
    task = record["task"] if isinstance(record.get("task"), dict) else {}
    if _is_minimal(record):
        results = list(_minimal_results(reading, record, choice_fields))
        annotation = {
            "result": results,
            "completed_by": record.get("annotator"),
            "updated_at": record.get("updated_at"),
        }
        is_labelled = results or record.get("annotation_id")
        return {"id": record.get("id"), "data": record, "annotations": [annotation] if is_labelled else []}
    if isinstance(record.get("annotation"), dict):  # a webhook's
        config = record["project"].get("label_config") if isinstance(record.get("project"), dict) else None
        return task | {"annotations": [record["annotation"]], "label_config": config or ""}
    if "result" in record:  # as saved to cloud storage, or as a model's backend answers
        kind = "predictions" if "model_version" in record or "score" in record else "annotations"
        return {"id": task.get("id"), "data": task.get("data", {}), kind: [record]}
    return record


def _answers(record: Json) -> Json:
    """JSON-MIN lists the task's data, its id, then the answers. A program may have sorted them since."""
    names = list(record)
    is_in_order = "id" in names and "annotator" in names[names.index("id") :]
    names = names[names.index("id") :] if is_in_order else names
    no_answers = _BOOKKEEPING | video_fields(record).keys()
    return {name: record[name] for name in names if name not in no_answers}


def _choice_fields(records: list[Json]) -> set[str]:
    """JSON-MIN writes a lone choice as it does free text. Its field's name tells them apart, or that it recurs."""
    answers = [item for record in records for item in _answers(record).items()]
    texts = Counter((name, value) for name, value in answers if isinstance(value, str) and value)
    found = {name for (name, _), count in texts.items() if count > 1 or re.search("(?i)choice|class|label", name)}
    return found | {name for name, value in answers if isinstance(value, dict) and "choices" in value}


def _minimal_results(reading: Reading, record: Json, choice_fields: set[str]) -> Iterator[Json]:
    regions = list(_minimal_regions(record))
    yield from regions
    placed = {region["from_name"] for region in regions}
    unclear = []
    for name, value in _answers(record).items():
        if isinstance(value, dict) and "choices" in value and value.keys().isdisjoint(_TYPE_BY_KEY):
            yield {"type": "choices", "from_name": name, "value": value}
        elif value and isinstance(value, str) and name in choice_fields and not regions:  # else maybe a region's
            reading.summary.note(f"The field {name!r} was read as a choice about the whole video.")
            yield {"type": "choices", "from_name": name, "value": {"choices": [value]}}
        elif value and name not in placed:
            unclear.append(name)
    reading.leave_out("answer of an unknown kind", len(unclear))
    if new := [name for name in unclear if name not in reading.shared.setdefault("unclear answers", set())]:
        reading.shared["unclear answers"].update(new)
        reading.doubt(
            "answers of an unknown kind",
            f"JSON-MIN does not say what kind of answer {some(new)} is, so it is left out. "
            "If it is a choice, export the project as JSON.",
        )


def _minimal_regions(record: Json) -> Iterator[Json]:
    """Regions have lost their ids. One that two controls answer for is known by its place."""
    for name, values in record.items():
        seen = Counter[str]()
        for value in values if isinstance(values, list) else ():
            if isinstance(value, dict) and (key := next((x for x in _TYPE_BY_KEY if x in value), None)):
                seen[place := json.dumps([value.get(x) for x in (*_TYPE_BY_KEY, "end")], sort_keys=True)] += 1
                is_answer = not value.keys().isdisjoint(("choices", "text", "rating", "number", "taxonomy"))
                kind = _TYPE_BY_KEY[key] if not is_answer else "choices" if "choices" in value else "text or number"
                owner = name if "timelinelabels" in value else ""
                yield {"id": f"{owner}{place}{seen[place]}", "type": kind, "from_name": name, "value": value}

"""Which export a file corrects. Editors drop its id, rename it and convert it, so its content must often tell."""

from collections.abc import Callable, Sequence
from pathlib import PurePath

from vidlabel_data.errors import some, suggest
from vidlabel_data.interchange.corrections.comparing import Verdict
from vidlabel_data.interchange.corrections.returned import Returned
from vidlabel_data.interchange.export.record import ExportRecord
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.spec.labelled import as_ranges


def named_exports(reading: Reading, records: Sequence[ExportRecord]) -> Sequence[ExportRecord]:
    """Those that `--export` or the file itself names, else all."""
    known = {record.export_id: record for record in records}
    if not records:
        raise reading.error("the dataset has no recorded export that it could correct. Import it without --corrects.")
    if (wanted := reading.options.export) is not None:
        if wanted not in known:
            raise reading.error(f"the dataset has no export {wanted!r}. {suggest(wanted, known)}")
        return [known[wanted]]
    if unknown := reading.export_ids - known.keys():
        raise reading.error(
            f"it comes from the export {some(sorted(unknown))}, of which this dataset has no record. Import it into "
            f"the dataset that it came from, or name another export with --export: {_listed(records)}."
        )
    return [record for record in records if record.export_id in reading.export_ids] or records


def possible_exports(returned: Returned, records: Sequence[ExportRecord]) -> list[ExportRecord]:
    """Those of this video that held what the file holds: objects, or else bouts."""
    reading, possible = returned.reading, [x for x in records if returned.video_id in x.videos]
    if returned.items:
        sort = "objects" if any(item.box for item in returned.items) else "markers"
    else:
        sort = next((x.sort for x in records if x.format == reading.format.name), "objects")
    if not (possible := [x for x in possible if x.sort == sort]) and returned.items:
        raise reading.error(
            f"it has {'objects' if sort == 'objects' else 'bouts'} of the video {returned.video_id!r}, but no export "
            f"that it could correct held any. Import that video's without --corrects, or choose another with --video."
        )
    return possible


def best_export(returned: Returned, verdicts: Sequence[tuple[ExportRecord, Verdict]]) -> tuple[ExportRecord, Verdict]:
    """`verdicts` are by age, the newest first."""
    reading, video_id = returned.reading, returned.video_id
    left = [(x, verdict) for x, verdict in verdicts if not any(verdict.recognised < y.recognised for _, y in verdicts)]
    listed = None if returned.listed is None else as_ranges((frame, frame) for frame in returned.listed)
    names, folders = {_stem(reading.source), _stem(reading.path.name)}, reading.path.absolute().parts[-4:]
    signs: list[Callable[[ExportRecord], bool]] = [
        lambda x: x.videos.keys() >= reading.drafts.keys(),
        lambda x: _stem(x.file_name) in names or x.file_name in folders,
        lambda x: x.videos[video_id].frames == listed,
        lambda x: x.format == reading.format.name,
    ]
    for sign in signs:
        left = [(x, verdict) for x, verdict in left if sign(x)] or left
    if any(verdict.effect() != left[0][1].effect() for _, verdict in left):
        raise reading.error(
            f"it may correct each of these exports of the video {video_id!r}, with different results: "
            f"{_listed([record for record, _ in left])}. Name one with --export ID."
        )
    return left[0]


def _stem(name: str) -> str:
    return PurePath(name).stem.casefold()


def _listed(records: Sequence[ExportRecord], most: int = 10) -> str:
    shown = [f"{x.export_id} ({x.file_name!r}, {x.format}, {x.created_at:%Y-%m-%d %H:%M} UTC)" for x in records[:most]]
    return ", ".join(shown + [f"and {len(records) - most} older"] * (len(records) > most))

"""What an import did, or would do."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

from vidlabel_data.errors import some


@dataclass
class ImportSummary:
    """Printing it gives the command's report."""

    dry_run: bool = False
    formats: dict[str, str] = field(default_factory=dict)  # by file
    added: Counter[str] = field(default_factory=Counter)  # rows, by kind
    left_out: Counter[str] = field(default_factory=Counter)  # rows, by reason
    fields_left_out: dict[str, list[str]] = field(default_factory=dict)  # by the kind of record
    doubts: Counter[str] = field(default_factory=Counter)  # what was warned of, by kind
    replaced: int = 0  # rows of earlier imports that were removed
    corrections: Counter[str] = field(default_factory=Counter)  # objects and bouts: approved, replaced, added, rejected
    videos: list[str] = field(default_factory=list)  # those that the files are about
    videos_added: list[str] = field(default_factory=list)
    skipped_videos: dict[str, str] = field(default_factory=dict)  # "missing" or "damaged", by the file's name for it
    labels_added: list[str] = field(default_factory=list)
    views: list[str] = field(default_factory=list)  # those that list the frames with complete labels
    negative_frames: int = 0
    track_schemas: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def rows_added(self) -> int:
        return self.added.total()

    @cached_property
    def _noted(self) -> set[str]:
        return set(self.notes)

    def note(self, text: str) -> None:
        if text not in self._noted:
            self._noted.add(text)
            self.notes.append(text)

    def __str__(self) -> str:
        kinds = ", ".join(f"{count:,} {kind}" for kind, count in sorted(self.added.items()))
        added = "rows for the replaced and added" if self.corrections else "rows added"
        lines = [
            *(["Dry run: nothing was written."] if self.dry_run else []),
            f"format: {', '.join(dict.fromkeys(self.formats.values()))}",
            f"videos: {some(self.videos)}",
            *(f"{outcome}: {count:,}" for outcome, count in self.corrections.items()),
            f"{added}: {self.rows_added:,}" + (f" ({kinds})" if kinds else ""),
            f"rows left out: {self.left_out.total():,}",
            *(f"  {count:,} {reason}" for reason, count in self.left_out.most_common()),
            *(f"unused fields of the file's {kind}: {some(names, 10)}" for kind, names in self.fields_left_out.items()),
            *(f"warnings about {kind}: {count:,}" for kind, count in self.doubts.items()),
        ]
        if self.replaced:
            lines.append(f"rows replaced: {self.replaced:,}")
        if self.videos_added:
            lines.append(f"videos registered: {len(self.videos_added):,}")
        if self.labels_added:
            lines.append(f"labels added: {some(self.labels_added, 10)}")
        return "\n".join(lines + self.notes)

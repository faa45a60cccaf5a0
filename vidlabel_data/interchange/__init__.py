"""Other tools' files to rows and back, one module per format."""

from vidlabel_data.interchange.exporting import ExportSummary, export_labels
from vidlabel_data.interchange.geometry.boxes import BoxPolicy
from vidlabel_data.interchange.importing import import_labels
from vidlabel_data.interchange.options import ImportOptions
from vidlabel_data.interchange.summary import ImportSummary

__all__ = ["BoxPolicy", "ExportSummary", "ImportOptions", "ImportSummary", "export_labels", "import_labels"]

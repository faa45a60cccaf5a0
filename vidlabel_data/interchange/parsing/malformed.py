"""Our own error for a file that its format's library cannot read."""

import configparser
import csv
import pickle
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from xml.etree.ElementTree import ParseError

from vidlabel_data.errors import LabelFileError, VidlabelError

# What the formats' libraries, and a reader's look-ups, raise for a file that is damaged or of another kind.
MALFORMED = (
    *(ValueError, TypeError, LookupError, AttributeError, ArithmeticError, EOFError, OSError, RuntimeError),
    *(csv.Error, configparser.Error, pickle.PickleError, zipfile.BadZipFile, zlib.error, ParseError),
)


@contextmanager
def malformed_as_error(path: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except VidlabelError:
        raise
    except MemoryError:
        raise LabelFileError(f"{path} does not fit in memory as {kind}. Export it in parts.") from None
    except MALFORMED as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error) or type(error).__name__
        raise LabelFileError(
            f"{path} cannot be read as {kind}: {cause:.300}. If it is of another format, pass --format."
        ) from error

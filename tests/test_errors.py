import pickle

import pytest

from vidlabel_data import errors

SIGNED = "https://me:secret@host/a.mp4?Signature=secret"


@pytest.mark.parametrize("kind", [errors.DatasetError, errors.StorageError, errors.MissingExtraError])
def test_an_error_holds_no_credentials(kind):
    error = pickle.loads(pickle.dumps(kind(f"{SIGNED}: it is gone. Did you mean 'b'?")))
    assert str(error) == "https://host/a.mp4: it is gone. Did you mean 'b'?"


def test_a_warning_holds_no_credentials():
    with pytest.warns(errors.VidlabelWarning, match=r"^'https://host/a\.mp4' has moved\.$"):
        errors.warn(f"{SIGNED!r} has moved.")


def test_a_shortened_value_holds_no_credentials():
    assert errors.brief(SIGNED, 18) == "'https://host/a.mp"
    assert "secret" not in errors.some([SIGNED.replace("a.mp4", "a" * 500)])

"""`check` for a mix: each part on its own, and then whether they go together."""

import warnings

from vidlabel_data.config.mix_text import MixText
from vidlabel_data.config.text import ConfigText
from vidlabel_data.errors import VidlabelError
from vidlabel_data.loading.config import MixConfig
from vidlabel_data.tools.check import Check, ProgressBar, check


def check_any(config: ConfigText | MixText, bar: ProgressBar, decode: bool, ranks: int | None) -> Check:
    if isinstance(config, ConfigText):
        return check(config, bar, decode, ranks)
    loaded = MixConfig(config)
    result = Check(pinned=loaded.is_pinned)
    names = [path.name for path in config.configs]
    for path, part in config.configs.items():
        own, name = check(part, bar, decode, ranks), path.name if names.count(path.name) == 1 else str(path)
        result.splits |= {f"{name}, {split}": report for split, report in own.splits.items()}
        result.warnings += [f"{name}, {message}" for message in own.warnings]
        result.errors += [f"{name}, {message}" for message in own.errors]
    for split in () if result.errors else config.splits:
        try:
            with warnings.catch_warnings(action="ignore"):  # the parts' are listed
                loaded.loader(split, device=None)
        except VidlabelError as error:
            result.errors.append(f"{split}: {error}")
    return result

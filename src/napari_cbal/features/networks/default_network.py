"""The small network of the detailed features, and where its weights come from."""

import hashlib
import os
import threading
from pathlib import Path
from typing import TYPE_CHECKING

from cachetools import cached

from napari_cbal.core.errors import SettingsError

if TYPE_CHECKING:
    from napari_cbal.features.networks.efficientnet import HalfEfficientNet

REPOSITORY, FILE = "timm/tf_efficientnet_b0.ns_jft_in1k", "model.safetensors"
REVISION = "625afb926af7ee851c12bdfef4520d7b2ba679d5"
SHA256 = "ca6fd4de70b4777557e7deca534935b5db289946d55c98c0b589c9c399771510"
FOLDER_VARIABLE = "CBAL_WEIGHTS"
NETWORK_COLUMNS = tuple(f"network: channel {number + 1}" for number in range(480))

_PATIENCE_S = 10
_REMEDY = (
    f"On a computer that is online, run `hf download {REPOSITORY} {FILE} --revision {REVISION} "
    f"--local-dir FOLDER`. Bring that folder here, and set {FOLDER_VARIABLE} to it."
)


class NotDownloaded(SettingsError):
    """The weights are not on this computer, and their hub cannot be reached."""


@cached({}, condition=threading.Condition())
def default_network() -> "HalfEfficientNet":
    """Loaded once in each process. Only the very first time on a computer needs a connection."""
    from safetensors.numpy import load

    from napari_cbal.features.networks.efficientnet import HalfEfficientNet

    folder = os.environ.get(FOLDER_VARIABLE)
    file = Path(folder).expanduser() / FILE if folder else _download()
    try:
        content = file.read_bytes()
    except OSError as error:
        raise SettingsError(f"{file} cannot be read ({error.strerror}). {_REMEDY}") from error
    if hashlib.sha256(content).hexdigest() != SHA256:
        raise SettingsError(f"{file} is damaged, or holds another network. {_REMEDY}")
    return HalfEfficientNet(load(content))


def _download() -> Path:
    import huggingface_hub as hub

    try:
        if not hub.try_to_load_from_cache(REPOSITORY, FILE, revision=REVISION):
            # Offline this fails at once, where the download would keep trying for half a minute.
            address = hub.hf_hub_url(REPOSITORY, FILE, revision=REVISION)
            hub.get_hf_file_metadata(address, token=False, timeout=_PATIENCE_S)
        return Path(hub.hf_hub_download(REPOSITORY, FILE, revision=REVISION, token=False))
    except Exception as error:  # The client lets its HTTP library's own errors through.
        raise NotDownloaded(
            f"The detailed features need the network {REPOSITORY} (21 MB), which could not be "
            f"downloaded ({type(error).__name__}). Check the connection. {_REMEDY}"
        ) from error

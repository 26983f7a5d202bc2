"""The model file: every trained array in one versioned .npz, without pickle."""

import zipfile
import zlib
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from tokenize import TokenError

import numpy as np

from lipbeam.arrays import flatten, require, unflatten
from lipbeam.audio.mel import N_MFCCS
from lipbeam.errors import LipbeamError
from lipbeam.kernel import Float32
from lipbeam.separation.batch.coherence import Coherence
from lipbeam.separation.batch.scale import BandModels
from lipbeam.shipped import MAX_MODEL_BYTES, SHIPPED_MODEL
from lipbeam.vision.aam import Aam
from lipbeam.vision.mouth import Mouth
from lipbeam.vvad.features import N_FEATURES
from lipbeam.vvad.fused import FusedModel
from lipbeam.vvad.retina import RetinaModel
from lipbeam.vvad.silence import FeatureModel

FORMAT_VERSION = 1
READING_FAULTS = (OSError, EOFError, ValueError, RuntimeError, MemoryError, TokenError, SyntaxError)


@dataclass(frozen=True)
class Model:
    fused: FusedModel
    flow: FeatureModel
    aam: Aam
    appearance: FeatureModel  # its PCA gives the AAM's combined parameters
    size: FeatureModel
    dct: FeatureModel
    wavelet: FeatureModel
    retina: RetinaModel
    coherence: Coherence
    bands: BandModels

    def __post_init__(self) -> None:
        n_inputs = {**N_FEATURES, "appearance": len(self.aam.shape.modes) + len(self.aam.texture.modes)}
        for name, count in n_inputs.items():
            require(len(getattr(self, name).pca.mean) == count, f"{name} is for other features")
        n_joint = len(self.appearance.pca.modes) + N_MFCCS
        require(self.coherence.gmm.gaussians.n_dims == n_joint, "coherence is for other features")

    def appearance_parameters(self, mouth: Mouth) -> Float32:
        """c of equation 3.12, in standard deviations."""
        return self.appearance.pca.whiten(self.aam.parameters(mouth))

    def save(self, path: Path) -> None:
        """Entries carry no date, so the same arrays give the same bytes."""
        with zipfile.ZipFile(path, "w") as archive:
            for name, array in {"format_version": np.array(FORMAT_VERSION), **flatten(self)}.items():
                with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w") as entry:
                    np.lib.format.write_array(entry, array, allow_pickle=False)


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    with zipfile.ZipFile(path) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_MODEL_BYTES:
            raise LipbeamError(f"{path} holds more than the {MAX_MODEL_BYTES >> 20} MB that a model may.")
        return {
            name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name), allow_pickle=False)
            for name in archive.namelist()
        }


def load_model(path: str | PathLike[str] | None = None) -> Model:
    """The model in `path`, or the shipped one, with every array checked."""
    path = Path(path or SHIPPED_MODEL)
    if not path.is_file():
        raise LipbeamError(f"{path} does not exist; give the .npz file that `lipbeam-tools train` wrote.")
    try:
        arrays = read_arrays(path)
    except (*READING_FAULTS, zipfile.BadZipFile, zlib.error) as error:
        raise LipbeamError(f"{path} is damaged or not a lipbeam model; copy or train it again.") from error
    version = arrays.get("format_version", np.array(None)).tolist()
    if not isinstance(version, int):
        raise LipbeamError(f"{path} is not a lipbeam model: it has no format version.")
    if version != FORMAT_VERSION:
        raise LipbeamError(f"{path} has format {version}, and this lipbeam reads {FORMAT_VERSION}; upgrade it.")
    try:
        return unflatten(Model, arrays)
    except ValueError as fault:
        raise LipbeamError(f"{path} is damaged: {fault}; copy or train it again.") from None

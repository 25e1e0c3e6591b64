"""Hou et al. 2010, section 5.4.2: a GMM of pitch contours for each accent."""

from dataclasses import dataclass
from typing import ClassVar

from kouyin.methods.classic.features import PitchSettings
from kouyin.methods.classic.gmm_method import GmmMethod
from kouyin.methods.contract import Extractor


@dataclass(frozen=True)
class PitchGmm(GmmMethod, PitchSettings):
    """The accent whose GMM of pitch contours gives the highest likelihood."""

    name: ClassVar[str] = "pitch-gmm"

    @property
    def streams(self) -> dict[str, Extractor]:
        return {"pitch": self.pitch_extractor()}

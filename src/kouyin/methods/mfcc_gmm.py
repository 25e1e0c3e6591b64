"""Hou et al. 2010, section 5.4.1: a GMM of MFCC frames for each accent."""

from dataclasses import dataclass
from typing import ClassVar

from kouyin.methods.classic.features import MfccSettings
from kouyin.methods.classic.gmm_method import GmmMethod
from kouyin.methods.contract import Extractor


@dataclass(frozen=True)
class MfccGmm(GmmMethod, MfccSettings):
    """The accent whose GMM of MFCC frames gives the highest likelihood."""

    name: ClassVar[str] = "mfcc-gmm"

    @property
    def streams(self) -> dict[str, Extractor]:
        return {"mfcc": self.mfcc_extractor()}

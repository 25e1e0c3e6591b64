"""Every failure that kouyin can explain. The message is written for the user."""


class KouyinError(Exception):
    """Base of all of kouyin's errors."""


class UsageError(KouyinError):
    """The call itself is wrong: an unknown name, or a value out of range."""


class AudioError(KouyinError):
    """A recording cannot be read."""


class CorpusError(KouyinError):
    """A corpus cannot be read, or does not hold what the job needs."""


class ModelError(KouyinError):
    """A model file is damaged, foreign or from a newer release."""


class EncoderError(KouyinError):
    """The pretrained encoder cannot be fetched or built."""

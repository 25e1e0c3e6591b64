"""Who speaks when (speaker diarisation), and which speech has no vote."""

from kouyin.voices.conversation import Conversation, Diarisation, Voice, diarise
from kouyin.voices.voiceprint import Voiceprint

__all__ = ["Conversation", "Diarisation", "Voice", "Voiceprint", "diarise"]

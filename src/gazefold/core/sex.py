"""The words for a participant's sex."""

import unicodedata

_FEMALE_WORDS = (
    "f female girl woman w weiblich mädchen maedchen fille féminin femme niña femenino mujer femmina "
    "menina feminino meisje vrouw flicka"
)
_MALE_WORDS = (
    "m male boy man männlich maennlich junge garçon garcon masculin homme niño masculino hombre maschio "
    "menino jongen pojke"
)
# Lowercase words, with the value that tables use for each.
SEX_ALIASES = dict.fromkeys(_FEMALE_WORDS.split(), "female") | dict.fromkeys(_MALE_WORDS.split(), "male")


def normalize_sex(text: str) -> str:
    """Return "female" or "male" for a known word, and any other text in lowercase."""
    word = unicodedata.normalize("NFC", text).strip().lower()
    return SEX_ALIASES.get(word, word)

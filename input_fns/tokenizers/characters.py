"""What Hugging Face's tokenizers do with each code point.

Core TensorFlow cannot normalise Unicode, and its character classes change between releases. So
characters.json says it; docs/development.md says how to make that.
"""

import functools
import importlib.resources
import json
from typing import Any


@functools.cache
def characters() -> dict[str, Any]:
    """Tables of replacements, and the insides of character classes as RE2 reads them."""
    stored = importlib.resources.files("input_fns.tokenizers") / "characters.json"
    return dict(json.loads(stored.read_bytes()))

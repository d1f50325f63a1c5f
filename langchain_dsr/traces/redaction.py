"""Keep credentials out of traces."""

import os
import re
from collections.abc import Callable
from functools import lru_cache
from hashlib import blake2b
from typing import Any

MASK = "[REDACTED]"

# What a record is read and matched by. With DB_PASSWORD=postgres, a skill must keep its id.
_STRUCTURE = {"run_id", "kind", "time", "outcome", "role", "tool_call_id", "separator"}
_STRUCTURE |= {"id", "hash", "shown", "reason"}

_VARIABLE_END = r"_(?:KEY|PASS|PWD|PAT)"
_NAME = (
    r"(?:pass(?:word|wd|phrase)|secret|token|credentials?|authorization|cookie"
    r"|(?:api|access|account|secret|private|signing|auth)[ _-]?key"
    rf"|(?-i:{_VARIABLE_END})|(?<=;)pwd)"
)
_SECRET_NAME = re.compile(rf"(?:{_NAME}|pwd|^pass)$", re.IGNORECASE)
_SECRET_VARIABLE = re.compile(rf"(?:{_NAME}|{_VARIABLE_END})$", re.IGNORECASE)

# Keys that say what they are.
_KNOWN = re.compile(
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?s:.*?)(?:-----END [A-Z ]{1,40}-----|\Z)"
    r"|(?:(?<![\w-])|(?<=\\n))(?:"
    r"(?:sk|rk)[-_](?=[\w-]{0,200}[0-9A-Z])[\w-]{20,}"  # OpenAI, Anthropic, Stripe
    r"|(?:AKIA|ASIA)[0-9A-Z]{16}|AIza[\w-]{30,}|ya29\.[\w.-]{20,}"
    r"|(?:gh[pousr]|hf|npm|gsk|r8|whsec)_[A-Za-z0-9]{20,}|(?:github_pat|lsv2)_\w{20,}"
    r"|(?:glpat|xox[a-z]|xapp|pypi|xai|tvly|pplx)-(?=[\w-]{0,200}[0-9A-Z])[\w-]{15,}"
    r"|SG\.[\w-]{16,}\.[\w-]{16,}|eyJ[\w-]{8,}+\.[\w-]{4,}+\.[\w-]*"
    r")",
    re.ASCII,
)
# Code and documentation that only name a secret stay readable.
_PLACEHOLDER = (
    r"(?![<{\[(]|\$(?:[{(]|(?-i:[A-Z_]+)\b)|\.\.\.|your[_-]|process\.env"
    r"|(?:null|none|true|false|str|string|await|bearer|basic|token)(?![\w-]))"
)
_NOT_CODE = r"(?![\w.]{1,80}[(\[])"
# Values that their surroundings give away. Group 1 is kept.
_IN_CONTEXT = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(://[^\s/:@]{0,128}:)[^\s/]{1,256}(?=@)",
        r"(\bcurl [^\n]{0,300}?(?:-u|--user) [\"']?[^\s:]{1,128}:)" + _PLACEHOLDER + r"[^\s\"']+",
        r"(hooks\.slack\.com/services/|[?&](?:sig|signature|x-amz-signature|key)=)[\w/%+=-]{12,}",
        r"(authorization[\\\"' :=]{1,8}(?:bearer|basic|token) )" + _PLACEHOLDER + r"[\w.~+/=-]+",
        r"(\bbearer )" + _PLACEHOLDER + r"(?=[a-z]{0,40}[\d_.-]\w)[\w.~+/=-]{12,}",
        r"(\bcookie: )\S{1,200}=[^\n\"']+",
        rf"({_NAME}\\?[\"']? {{0,3}}[:=] {{0,3}}\\?([\"'])){_PLACEHOLDER}[^\n]{{1,4096}}?(?=\\?\2)",
        # In a .env file or a shell, a value runs to the next space.
        rf"({_NAME}(?-i:(?<=[A-Z]))=){_PLACEHOLDER}{_NOT_CODE}[^\s\"'`\\]{{4,}}",
        rf"({_NAME}[\"']? {{0,3}}[:=] {{0,3}}|--{_NAME} ){_PLACEHOLDER}{_NOT_CODE}"
        r"[^\s\"'\\&,;=]{4,}=*",
        rf"({_NAME} is )(?=[^\s\d]{{0,40}}\d)[^\s,;]{{5,}}",
    )
]

# Each call of a conversation repeats all its messages, and hashing is far quicker than matching.
_FOUND_CLEAN: set[bytes] = set()
_MOST_REMEMBERED = 100_000


def redact(text: str) -> str:
    """Mask what looks like a key, a token or a password."""
    digest = blake2b(text.encode(errors="surrogatepass"), digest_size=16).digest()
    if digest in _FOUND_CLEAN:
        return text
    masked = _KNOWN.sub(MASK, text)
    for pattern in _IN_CONTEXT:
        masked = pattern.sub(rf"\1{MASK}", masked)
    if masked == text:
        if len(_FOUND_CLEAN) >= _MOST_REMEMBERED:
            _FOUND_CLEAN.clear()
        _FOUND_CLEAN.add(digest)
    return masked


def redactor(extra: Callable[[str], str] | None = None) -> Callable[[str], str]:
    """`redact`, after masking the values of this process's secret variables, and then `extra`."""
    values = {value for name, value in os.environ.items() if _SECRET_VARIABLE.search(name)}
    secrets = sorted((value for value in values if len(value) >= 8), key=len, reverse=True)

    @lru_cache(maxsize=256)  # for the calls of one run, since `extra` may be slow
    def clean(text: str) -> str:
        for secret in secrets:
            text = text.replace(secret, MASK)
        return extra(redact(text)) if extra else redact(text)

    return clean


def redact_record(value: Any, clean: Callable[[str], str], key: str = "") -> Any:
    """Clean the text in a record's JSON, and leave its structure."""
    if key == "args":
        return _redact_arguments(value, clean)
    if isinstance(value, dict):
        return {name: redact_record(item, clean, name) for name, item in value.items()}
    if isinstance(value, list):
        return [redact_record(item, clean) for item in value]
    return clean(value) if isinstance(value, str) and key not in _STRUCTURE else value


def _redact_arguments(value: Any, clean: Callable[[str], str], is_secret: bool = False) -> Any:
    """Clean every string, and mask all that lies under a key such as `password`."""
    if isinstance(value, dict):
        return {
            clean(key): _redact_arguments(item, clean, is_secret or bool(_SECRET_NAME.search(key)))
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [_redact_arguments(item, clean, is_secret) for item in value]
    if is_secret and value and not isinstance(value, bool):
        return MASK
    return clean(value) if isinstance(value, str) else value

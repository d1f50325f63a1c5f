import pytest

from langchain_dsr.traces.redaction import MASK, redact, redact_record

RANDOM = "Zx9Qw7Er5Ty3Ui1Op0As2Df4Gh6Jk8Lm1Nb3"


@pytest.mark.parametrize(
    "prefix",
    ["sk-", "sk-ant-api03-", "sk_live_", "ghp_", "github_pat_", "hf_", "xoxb-", "AIza", "glpat-"],
)
def test_keys_that_say_what_they_are(prefix):
    assert redact(f"use {prefix}{RANDOM}, then") == f"use {MASK}, then"


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("id {} here", "AKIA" + "ABCDEFGH23456789"),
        ("jwt {}", "eyJ" + "hbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2lnbmF0dXJl"),
        ("{} end", "-----BEGIN RSA " + "PRIVATE KEY-----\nabc\n-----END RSA PRIVATE KEY-----"),
        ("postgres://ann:{}@db/shop", "p@ss!word"),
        ("redis://:{}@cache", "hunter2"),
        ("curl -H 'Authorization: Bearer {}' x", "opaque"),
        ("Authorization: Basic {}", "YW5uOnB3"),
        ("Cookie: {}", "session=abc; theme=dark"),
        ("export DB_PASSWORD={} && run", "hunter2"),
        ("AWS_SECRET_ACCESS_KEY = {}", RANDOM + "/+"),
        ('{{"api_key": "{}", "n": 1}}', "two words"),
        ('{{\\"clientSecret\\": \\"{}\\"}}', "abc123"),
        ("https://x.test/?token={}&page=2", "abc123"),
        ("password: '{}'", "$ecret1"),
        ("login --password {} now", "hunter2"),
        ("DB_PASS={}\nDB_HOST=db", "hunter2"),
        ("MAILGUN_KEY={}", "0a1b2c3d4e5f"),
        ("DB_PASSWORD={}\nDEBUG=1", "a&b,c;d=e9xyz"),
        ("export STRIPE_KEY='{}'", "0a1b 2c3d"),
        ("Server=db;Uid=ann;Pwd={};", "hunter2"),
        ("curl -s -u ann:{} https://x.test", "hunter2"),
        ("my password is {} ok", "hunter2"),
    ],
)
def test_values_that_their_surroundings_give_away(text, secret):
    for _ in range(2):  # only clean text may be remembered
        assert redact(text.format(secret)) == text.format(MASK)


@pytest.mark.parametrize(
    "text",
    [
        "max_tokens=4000, input_tokens: 1200",
        "Authorization: Bearer $TOKEN",
        "api_key=os.environ['KEY'] and token = get_token()",
        "apiKey: process.env.API_KEY, Authorization: Bearer YOUR_API_KEY",
        "PWD=/home/ann API_KEY=$OTHER DB_PASS=<yours>",
        "API_KEY=os.getenv('API_KEY')",
        "docker run -u 1000:1000 app",
        "def login(password: str)",
        "the task-management-system-for-teams uses sk-learn",
        "The password is required. Use bearer authentication.",
        "http://localhost:8000/users/@me",
        "commit 3f786850e387550fdab836ed7e6dc881de23001b",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert redact(text) == text


def test_arguments_are_masked_by_name_and_schemas_are_not():
    data = {"args": {"Password": 1234, "n": 2}, "properties": {"password": {"type": "string"}}}
    assert redact_record(data, redact) == data | {"args": {"Password": MASK, "n": 2}}

import pytest

from livectx.text.credentials import find_credentials
from livectx.text.redaction import redact


@pytest.mark.parametrize(
    ("form", "password"),
    [
        ("my password is {}", "hunter2x!"),
        ("My password is {}.", "swordfish"),
        ("my password is {} and it fails", "swordfish"),
        ("My password's {}, I think", "openSesame"),
        ("The password for the staging database was {} until May.", "p@ssword"),
        ('The passphrase is "{}" now', "correct horse"),
        ("Password is: {}", "123456"),
        ("I changed my password to {} today", "Tr0ub4dor&3"),
        ("Log in as ann with password {}.", "hunter2"),
        ("mysql --password {} shop", "hunter2"),
        ("password: {}", "strong"),
        ("password: {}", "str!ke"),
        ("password={}", "mypassword"),
        ("password={}", "Password1"),
        ("password={}", "john.doe"),
        ("password={}", "abc(def)9"),
        ("password={}", "$ecret"),
        ('password = SecretStr("{}")', "swordfish"),
        ('password = encode(strip("{}"))', "SWORDFISH"),
        ('f(password=None,new_password="{}")', "swordfish"),
    ],
)
def test_a_password_is_removed(form, password):
    assert redact(form.format(password)) == form.format("[removed]")


@pytest.mark.parametrize(
    "text",
    [
        "def login(user: str, password: str) -> None:",
        "def login(password: str | None = None, retries: int = 3):",
        "password: Optional[str] = None",
        "interface User { password: string; }",
        "password: Option<String>,",
        "self.password = password",
        "connect(user=user, password=settings.db_password)",
        "{ password: newPassword }",
        'password = request.form["password"]',
        "password = os.getenv('DB_PASS')",
        'password = getpass("Password: ")',
        'given = input("Password: ")',
        "password = hash_it(given)",
        'password = ""',
        "password: ${DB_PASSWORD}",
        "if not password: return",
        "My password is wrong, and the old password was expired.",
        "The password is sent over TLS.",
        "The password is too short. What is a password for?",
        "I need a password to continue.",
        "Send the password reset link.",
        "A password is 12 characters long.",
        'fields = ["password", "name"]',
        "if password is None:",
        "if password is not None and ok:",
    ],
)
def test_code_and_talk_about_passwords_stay(text):
    assert redact(text) == text


@pytest.mark.parametrize(
    ("sentence", "is_credential"),
    [
        ("The password is hunter2024", True),
        ("The password for the staging database is `hunter2024` for now.", True),
        ("Its passphrase was c0rrect-h0rse until May.", True),
        ("The admin password is now Tr0ub4dor&3, and Ops has it.", True),
        ("The password is base64-encoded.", False),
        ("Each password is argon2id.", False),
        ("A password is 12-character or longer.", False),
        ("The password is $DB_PASSWORD1.", False),
        ("The password is 1Password's job.", False),
        ("The password is required.", False),
    ],
)
def test_a_password_in_a_sentence_is_a_credential_and_a_description_is_not(sentence, is_credential):
    assert any(find_credentials(sentence)) == is_credential

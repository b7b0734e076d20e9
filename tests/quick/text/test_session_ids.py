import pytest

from livectx.text.measure import short_id


@pytest.mark.parametrize(
    ("session", "agent", "short"),
    [
        ("907eba03-d557-41af-98b5-40bd05759bd9", None, "907eba03"),
        ("01a2ad0a-714b-7913-be02-94ac7c641e85", "", "7c641e85"),
        ("01a2ad0a-714b-7913-be02-94ac7c641e85", "01a2ad0e-70f7-7a72-a360-887cec1ca591", "7c641e85/ec1ca591"),
        ("ses_3f9a1c2d4ffeAbCdEfGh123456", None, "Gh123456"),
    ],
)
def test_a_short_id_is_the_random_end_of_an_id(session, agent, short):
    assert short_id(session, agent) == short

"""Finding a password by the words before it, in settings, code and English prose. Pure.

Every repeat that can fail is bounded, which keeps the time linear.
"""

import re
from collections.abc import Iterator

_LABEL = r"""(?:pass(?:word|wd|phrase)|(?<![a-z])pwd)[\\"'`*_\]]{0,3}"""
_QUOTED = r"""[a-z]?"(?P<double>(?>[^"\\\n]|\\.){1,1000}+)"
    | [a-z]?(?P<mark>['`]|\\")(?P<single>[^\n]{1,300}?)(?P=mark)
    | \u201c(?P<curly>[^\u201d\n]{1,300}+)\u201d"""
# What code has in a password's place. A secret may look like any other name, so such a name is removed.
_CODE = r"""(?-i:str|string|String|bytes|bool|boolean|int|any|Any|Secret(?:Str|String)|None|null|nil|undefined
        | [Tt]rue|[Ff]alse|await|new|raise|return)
    | (?:self|this)\.[a-z_.]{1,60}+
    | \$?(?:[a-z_.]{0,60}[_.]|(?-i:[a-z.]{1,60}+(?=P)))?(?:pass(?:word|wd|phrase)|pwd)(?:[_.][a-z_.]{1,60}+)?
    | \$\{\w{1,60}\} | (?-i:\$[A-Z_]{2,60}+) | "" | \'\'"""
_CALLED = r"(?>[a-z_][a-z_.]{2,60}+[(\[<]){1,3}+"
# Such as `getpass("Password: ")`, `environ["DB_PASS"]` or `Optional[str]`, but not `SecretStr("hunter2")`.
_CALL = rf"""{_CALLED}(?:[a-z_.]{{0,60}}+[)\]>,]{{1,4}}+(?![\w!=])
    | ["'](?:(?-i:[A-Z]{{1,30}}+_[A-Z_]{{1,60}}+)|(?:[a-z_ ]{{0,60}}[_ ])?(?:pass|pwd)[a-z_: ]{{0,60}}+)["'])"""
_ASSIGNED = re.compile(
    rf"""{_LABEL}[ \t]{{0,40}}
    (?::[ \t]?[\w\[\]|]{{1,30}}(?:\ \|\ \w{{1,9}})?\ =(?=\ )  # A type, between the name and its value.
      | :[ \t]?[|>][+-]?\r?\n  # YAML, with the value on the next line.
      | := | => | [:\uff1a] | =(?!=)
    )(?:\*\*(?=\s))?[ \t]{{0,40}}+
    (?:(?:{_CODE})(?=[,;:)\]}}]*+(?:\s|\Z)|,\w{{1,60}}=) | {_CALL}
      | (?<=\ )["']\)  # The end of a prompt, as in `input("Password: ")`.
      | (?:{_CALLED})?(?:{_QUOTED})
      | (?P<number>\d++)(?=,"|\}})
      | (?P<bare>\S+))""",
    re.VERBOSE | re.IGNORECASE,
)
# What people say about a password, as opposed to what it is.
_DESCRIPTION = r"""[a-z]{2,30}(?:ed|ing|ble|ly)|(?:in)?(?:correct|valid|secure)|wrong|right
    | empty|blank|null|none|set|reset
    | weak|strong|short|long|good|bad|fine|ok|okay|safe|secret|same|different|optional|mandatory|unknown|forgotten|lost
    | gone|hidden|shown|stolen|broken|sent|old|new|here|there|below|above|it|this|that|what|not|now|me|you|them|one"""
_SAID = re.compile(
    rf"""{_LABEL}
    (?P<verb>(?:[ ](?:for|of|on|to)(?:[ ][^\s,;]{{1,60}}+){{1,4}}?)?[ ](?:is|was)(?:[ ](?:now|still|set[ ]to))?:?
      | [ ](?:(?:changed|set|reset)[ ])?to | (?<=['])s | \u2019s
    )?[ \t]{{1,3}}+
    (?:(?(verb)|(?=["'`\u201c]\w))(?:{_QUOTED})
      # No word of a language has a digit or such a sign, or a capital after a small letter.
      | (?=\S{{0,60}}?(?(verb)(?:[\d@#$%^&+_]|!\w|(?-i:[a-z][A-Z]))|\d))(?P<bare>\S{{4,}}?)(?=[.,;]?(?:\s|\Z))
      # A plain word is the password if nothing follows it in its clause.
      | (?(verb)|(?!))(?<!to[ ])(?!(?:{_DESCRIPTION})\b)(?P<word>\w{{4,60}}+!?)
        (?=[.,;)]|[ ]?(?:\r?\n|\Z)|[ ](?:and|but|so)\b))""",
    re.VERBOSE | re.IGNORECASE,
)


def password_spans(text: str) -> Iterator[tuple[int, int]]:
    for pattern in (_ASSIGNED, _SAID):
        # A match without a group is code.
        yield from (found.span(found.lastgroup) for found in pattern.finditer(text) if found.lastgroup)

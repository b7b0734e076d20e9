"""A rule, and what a Markdown formatter makes of it."""

RULE = """\
Style
=====
* Be *brief*, and run `rm -rf *.tmp`
  in snake_case folders, 3 times.
    * Nested.

1. One.
2. [Two](a.md).

a|b
-|-
x|y

~~~python
if a:
    b()
~~~
"""
FORMATTED = """\
# Style

- Be _brief_, and run `rm -rf *.tmp` in snake\\_case folders, 3 times.
  - Nested.

1. One.
1. [Two](a.md).

| a   | b   |
| --- | --- |
| x   | y   |

```python
if a:
    b()
```
"""


def with_blank_lines(text):
    """As Prettier does around comments and front matter."""
    return text.replace("-->\n", "-->\n\n").replace("---\n<!--", "---\n\n<!--").rstrip("\n") + "\n"


def formatted(text):
    assert RULE in text
    return with_blank_lines(text).replace(RULE, FORMATTED).replace('applyTo: "**"', "applyTo: '**'")

import re
from pathlib import Path

ROOT = Path(__file__).parent.parent.parent


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)

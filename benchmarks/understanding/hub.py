"""A model from the Hugging Face hub, run on this machine. Importing this needs `torch` and `transformers`."""

from os.path import commonprefix

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, DynamicCache

from understanding.questions import Prompt


class HubModel:
    def __init__(self, name: str) -> None:
        self._tokenizer = AutoTokenizer.from_pretrained(name)
        self._model = AutoModelForCausalLM.from_pretrained(name, dtype="auto")
        # Consecutive prompts mostly start alike, so the attention state of the last one is kept.
        self._state = DynamicCache()
        self._tokens_in_state: list[int] = []

    def __call__(self, prompt: Prompt) -> float:
        """The logit of "A" less that of "B", as the first token of the reply."""
        messages = [message._asdict() for message in prompt]
        tokens = self._tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_dict=False)
        logits = self._next_logits(tokens)
        a, b = self._tokenizer.convert_tokens_to_ids(["A", "B"])
        return float(logits[a]) - float(logits[b])

    @torch.inference_mode()
    def _next_logits(self, tokens: list[int]) -> torch.Tensor:
        reused = len(commonprefix([self._tokens_in_state, tokens[:-1]]))  # noqa: RUF071 (these are not paths)
        if surplus := len(self._tokens_in_state) - reused:
            self._state.crop(-surplus)
        output = self._model(torch.tensor([tokens[reused:]]), cache=self._state, logits_to_keep=1)
        self._tokens_in_state = tokens
        return output.logits[0, -1]

"""Dense embeddings, an extra: a sentence-transformer in ONNX, from a model hub or a folder."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from data.errors import SetupError

MAX_TOKENS, BATCH_SIZE = 128, 32


class Embedder:
    def __init__(self, name: str) -> None:
        """`name` is a folder, or a repository on Hugging Face, with tokenizer.json and (onnx/)model.onnx."""
        self.name = name

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        """One row of length 1 for each text: the mean of its tokens' vectors."""
        tokenizer, session = self._loaded
        encoded = tokenizer.encode_batch(list(texts))
        mask = np.array([it.attention_mask for it in encoded])
        given = {"input_ids": np.array([it.ids for it in encoded]), "attention_mask": mask, "token_type_ids": mask * 0}
        tokens = session.run(None, {it.name: given[it.name] for it in session.get_inputs()})[0]
        summed = (tokens * mask[:, :, None]).sum(axis=1)
        return np.asarray(summed / np.linalg.norm(summed, axis=1, keepdims=True), dtype=np.float32)

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        try:
            from huggingface_hub import hf_hub_download
            from onnxruntime import InferenceSession
            from tokenizers import Padding, Tokenizer, Truncation
        except ImportError as error:
            raise SetupError('ASKWELL_EMBEDDINGS needs an extra: install askwell as ".[embeddings]".') from error
        folder = Path(self.name).expanduser()
        try:
            if folder.is_dir():
                model = next(it for it in (folder / "model.onnx", folder / "onnx/model.onnx") if it.exists())
                files = [str(folder / "tokenizer.json"), str(model)]
            else:
                files = [hf_hub_download(self.name, name) for name in ("tokenizer.json", "onnx/model.onnx")]
            tokenizer, session = Tokenizer.from_file(files[0]), InferenceSession(files[1])
        except Exception as error:  # The three libraries share no base for their errors.
            raise SetupError(
                f"ASKWELL_EMBEDDINGS: “{self.name}” cannot be loaded ({type(error).__name__}). Name a folder or a "
                "Hugging Face repository with tokenizer.json and onnx/model.onnx, such as Xenova/all-MiniLM-L6-v2."
            ) from error
        tokenizer.truncation, tokenizer.padding = Truncation(MAX_TOKENS), Padding()
        return tokenizer.compile(), session

"""Compute dense embeddings with a sentence-transformer in ONNX format. This needs the `embeddings` extra."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from data.errors import SetupError

MAX_TOKENS = 128
BATCH_SIZE = 32


class Embedder:
    """Turns texts into vectors. The model is loaded on first use."""

    def __init__(self, name: str) -> None:
        """`name` is a folder or a Hugging Face repository that holds tokenizer.json and (onnx/)model.onnx."""
        self.name = name

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        """Return a unit vector for each text: the normalized mean of its token vectors."""
        tokenizer, session = self._tokenizer_and_session
        encodings = tokenizer.encode_batch(list(texts))
        attention_mask = np.array([encoding.attention_mask for encoding in encodings])
        inputs = {
            "input_ids": np.array([encoding.ids for encoding in encodings]),
            "attention_mask": attention_mask,
            "token_type_ids": np.zeros_like(attention_mask),
        }
        accepted_inputs = {node.name: inputs[node.name] for node in session.get_inputs()}
        token_vectors = session.run(None, accepted_inputs)[0]
        summed = (token_vectors * attention_mask[:, :, None]).sum(axis=1)
        return np.asarray(summed / np.linalg.norm(summed, axis=1, keepdims=True), dtype=np.float32)

    @cached_property
    def _tokenizer_and_session(self) -> tuple[Any, Any]:
        try:
            from huggingface_hub import hf_hub_download
            from onnxruntime import InferenceSession
            from tokenizers import Padding, Tokenizer, Truncation
        except ImportError as error:
            raise SetupError(
                'ASKWELL_EMBEDDINGS needs packages that are not installed. Install askwell as ".[embeddings]".'
            ) from error
        folder = Path(self.name).expanduser()
        try:
            if folder.is_dir():
                tokenizer_file = str(folder / "tokenizer.json")
                candidates = (folder / "model.onnx", folder / "onnx/model.onnx")
                model_file = str(next(path for path in candidates if path.exists()))
            else:
                tokenizer_file = hf_hub_download(self.name, "tokenizer.json")
                model_file = hf_hub_download(self.name, "onnx/model.onnx")
            tokenizer = Tokenizer.from_file(tokenizer_file)
            session = InferenceSession(model_file)
        except Exception as error:  # The errors of the three libraries have no common base class.
            raise SetupError(
                f"ASKWELL_EMBEDDINGS: “{self.name}” cannot be loaded ({type(error).__name__}). Set it to a folder or a "
                "Hugging Face repository with tokenizer.json and onnx/model.onnx, such as Xenova/all-MiniLM-L6-v2."
            ) from error
        tokenizer.truncation = Truncation(MAX_TOKENS)
        tokenizer.padding = Padding()
        return tokenizer.compile(), session

"""Texts as unit vectors, by a sentence encoder in ONNX. Its files hold weights, and no code."""

import json
import os
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from hashlib import blake2b
from itertools import groupby
from threading import Lock
from typing import Any

import numpy as np

from usermodel.errors import quote
from usermodel.events.encoders.finding import POOLING, TOKENIZER, EncoderError, Found
from usermodel.extras import need
from usermodel.progress import Progress
from usermodel.threads import spread, thread_count

MOST_TOKENS = 256  # of a text; the rest is not read
_MOST_CHARACTERS = 16 * MOST_TOKENS
_BATCH = 512  # tokens, whose activations then stay in a core's cache
_CHUNK = 16_384  # texts that are sorted by length together
_FEWEST_KEPT, _MOST_KEPT = 4096, 250_000  # embeddings
_PROBE = "Which way is the station, please?"


class Encoder:
    """It keeps recent embeddings under digests of their texts, so that none is worked out twice."""

    def __init__(self, found: Found) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # which is read on import
        runtime, tokenizers = (need(each, "embeddings") for each in ("onnxruntime", "tokenizers"))
        runtime.disable_telemetry_events()
        options = runtime.SessionOptions()
        options.intra_op_num_threads = 1  # a batch for each core is faster than a shared one
        options.log_severity_level = 4
        self.revision, self._folder = found.revision, found.folder
        self._known, self._room = OrderedDict[bytes, np.ndarray](), _FEWEST_KEPT
        self._lock, self._cut = Lock(), tokenizers.Truncation(MOST_TOKENS)
        try:
            self._tokenizer = tokenizers.Tokenizer.from_file(
                str(found.folder / TOKENIZER)
            ).compile()
            self._session = runtime.InferenceSession(
                str(found.graph), options, ["CPUExecutionProvider"]
            )
            self._by_first_token = (found.folder / POOLING).is_file() and json.loads(
                (found.folder / POOLING).read_bytes()
            ).get("pooling_mode_cls_token")
        except Exception as error:  # neither library has a kind of its own
            raise self._broken(error) from None
        self._inputs = [each.name for each in self._session.get_inputs()]
        outputs = [each.name for each in self._session.get_outputs()]
        self._output = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]
        if self._output == "logits":
            raise self._broken("it is a classifier or a language model, and gives no embeddings")
        self.probe = self._run(self._tokens([_PROBE]))[0].astype(float)

    def embed(self, texts: Sequence[str], threads: int | None = None) -> np.ndarray:
        """The embeddings (text, dimension)."""
        found = np.empty((len(texts), len(self.probe)), np.float32)
        for places, embeddings in self.in_chunks(texts, threads):
            found[places] = embeddings
        return found

    def in_chunks(
        self, texts: Sequence[str], threads: int | None = None
    ) -> Iterator[tuple[list[int], np.ndarray]]:
        """The places of some of the texts and their embeddings, until all have been given."""
        texts = [
            text.strip()[:_MOST_CHARACTERS].encode(errors="replace").decode() for text in texts
        ]
        keys = [blake2b(text.encode(), digest_size=16).digest() for text in texts]
        with self._lock:
            if len(keys) > _FEWEST_KEPT // 4:  # a log, which is likely to be read again
                self._room = min(max(self._room, len(self._known) + len(keys)), _MOST_KEPT)
            new = [key not in self._known for key in keys]
        order = sorted(range(len(keys)), key=new.__getitem__)  # or new ones could displace these
        total = max(sum(new), 1)
        with Progress("Encoding texts") as advance:
            for start in range(0, len(order), _CHUNK):
                places = order[start : start + _CHUNK]
                with self._lock:
                    found = {
                        keys[n]: self._known[keys[n]] for n in places if keys[n] in self._known
                    }
                wanted = {keys[n]: texts[n] for n in places if keys[n] not in found}
                for done, embeddings in self._batches(wanted, threads):
                    found |= zip(done, map(np.array, embeddings), strict=True)
                    advance(len(done) / total)
                self._keep(found)
                yield places, np.array([found[keys[n]] for n in places])

    def _keep(self, found: dict[bytes, np.ndarray]) -> None:
        with self._lock:
            for key, embedding in found.items():
                self._known[key] = embedding
                self._known.move_to_end(key)
            while len(self._known) > self._room:
                self._known.popitem(last=False)

    def _batches(
        self, texts: dict[bytes, str], threads: int | None
    ) -> Iterator[tuple[list[bytes], np.ndarray]]:
        """A batch's texts are of one length, so no work goes on padding."""
        tokens = dict(zip(texts, self._tokens(list(texts.values())), strict=True))
        batches = []
        for length, group in groupby(
            sorted(tokens, key=lambda key: len(tokens[key])), lambda key: len(tokens[key])
        ):
            keys, size = list(group), max(_BATCH // length, 1)
            batches += [keys[start : start + size] for start in range(0, len(keys), size)]
        return spread(
            lambda keys: (keys, self._run([tokens[key] for key in keys])),
            batches,
            thread_count(threads),
        )

    def _tokens(self, texts: list[str]) -> list[list[int]]:
        encoded = self._tokenizer.encode_batch(texts, padding=None, truncation=self._cut)
        return [each.ids if len(each.ids) else [0] for each in encoded]

    def _run(self, tokens: list[list[int]]) -> np.ndarray:
        ids = np.array(tokens, np.int64)
        given = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        try:
            feed = {name: given[name] for name in self._inputs if name in given}
            (found,) = self._session.run([self._output], feed)
        except Exception as error:
            raise self._broken(error) from None
        if found.ndim == 3:
            found = found[:, 0] if self._by_first_token else found.mean(axis=1)
        if found.ndim != 2 or not np.isfinite(found).all():
            raise self._broken("it does not give a finite vector for each text")
        return unit(found.astype(np.float32))

    def _broken(self, cause: Any) -> EncoderError:
        return EncoderError(
            f"the encoder in {quote(self._folder, 300)} cannot be run: "
            f"{' '.join(str(cause).split()).rstrip('.')[:300]}. Name a sentence encoder in ONNX."
        )


@lru_cache(maxsize=4)
def opened(found: Found) -> Encoder:
    return Encoder(found)


def unit(vectors: np.ndarray) -> np.ndarray:
    """Each row at length 1, unless it is 0."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)

"""A real, tiny text encoder in a folder: one random vector a word, so tests need no download."""

import json

import numpy as np
import onnx


def write_text_encoder(folder, texts, seed=0):
    words = {word for text in texts for word in text.lower().replace(",", " ").split()}
    vocabulary = {word: number for number, word in enumerate(["[UNK]", *sorted(words)])}
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "normalizer": {"type": "Lowercase"},
        "pre_tokenizer": {"type": "Whitespace"},
        "model": {"type": "WordLevel", "vocab": vocabulary, "unk_token": "[UNK]"},
    }
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["" : 18]>
        words (int64[texts, tokens] input_ids) => (float[texts, tokens, 128] states) {
            states = Gather (table, input_ids)
        }
    """)
    table = np.random.default_rng(seed).normal(size=(len(vocabulary), 128)).astype(np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(table, "table"))
    folder.mkdir(exist_ok=True)
    onnx.save(model, folder / "model.onnx")
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return str(folder)

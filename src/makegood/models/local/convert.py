"""Converts safetensors to GGUF, for SmolLM2 and SmolLM3: Llama's tensors with GPT-2's kind of tokenizer.

It runs as a script, in a process of its own, so that the driver never holds numpy or the weights.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np

_Q8 = gguf.GGMLQuantizationType.Q8_0
_STORED_AS = {"BF16": "<u2", "F16": "<f2", "F32": "<f4"}
_ROWS_AT_ONCE = 64  # few enough to stay in the processor's cache
_SPLITTERS = {"llama": "smollm", "smollm3": "llama-bpe"}  # llama.cpp's name for how each splits text into words


def convert(folder: Path, target: Path) -> None:
    config = _json(folder / "config.json")
    writer = gguf.GGUFWriter(target, config["model_type"])
    _describe(writer, config)
    _add_tokenizer(writer, folder, config)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, stored in (tensor for file in sorted(folder.glob("*.safetensors")) for tensor in _tensors(file)):
        if count := heads.get(name.split(".")[-2]):
            # Transformers rotates the two halves of a head against each other; llama.cpp rotates neighbours.
            stored = stored.reshape(count, 2, -1, stored.shape[1]).swapaxes(1, 2).reshape(stored.shape)
        known_as = names.get_name(name, try_suffixes=(".weight",))
        if not known_as:
            raise ValueError(f"it has a tensor that Llama does not: {name}")
        if stored.ndim == 1:
            writer.add_tensor(known_as, _floats(stored))
        else:
            rows = (stored[first : first + _ROWS_AT_ONCE] for first in range(0, len(stored), _ROWS_AT_ONCE))
            blocks = np.concatenate([gguf.quantize(_floats(some), _Q8) for some in rows])
            writer.add_tensor(known_as, blocks, raw_dtype=_Q8)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _describe(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_vocab_size(config["vocab_size"])


def _add_tokenizer(writer: gguf.GGUFWriter, folder: Path, config: dict[str, Any]) -> None:
    tokenizer = _json(folder / "tokenizer.json")
    added = tokenizer["added_tokens"]
    vocabulary: dict[str, int] = tokenizer["model"]["vocab"] | {token["content"]: token["id"] for token in added}
    kinds = {
        each["content"]: gguf.TokenType.CONTROL if each["special"] else gguf.TokenType.USER_DEFINED for each in added
    }
    tokens = sorted(vocabulary, key=vocabulary.__getitem__)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(_SPLITTERS[config["model_type"]])
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.get(token, gguf.TokenType.NORMAL) for token in tokens])
    writer.add_token_merges(
        [pair if isinstance(pair, str) else " ".join(pair) for pair in tokenizer["model"]["merges"]]
    )
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    template = _json(folder / "tokenizer_config.json").get("chat_template")
    writer.add_chat_template(template or (folder / "chat_template.jinja").read_text(encoding="utf-8"))


def _tensors(path: Path) -> Iterator[tuple[str, Any]]:
    """The file is the length of a JSON index, the index, and the data."""
    data = np.asarray(np.memmap(path, mode="r"))
    start = 8 + int.from_bytes(data[:8].tobytes(), "little")
    for name, entry in json.loads(data[8:start].tobytes()).items():
        if name != "__metadata__":
            first, last = entry["data_offsets"]
            yield name, data[start + first : start + last].view(_STORED_AS[entry["dtype"]]).reshape(entry["shape"])


def _floats(stored: Any) -> Any:
    """numpy has no bfloat16, which is the upper half of a float32."""
    return (stored.astype(np.uint32) << 16).view(np.float32) if stored.dtype == np.uint16 else stored.astype(np.float32)


def _json(path: Path) -> Any:
    return json.loads(path.read_bytes())


if __name__ == "__main__":
    convert(*map(Path, sys.argv[1:]))

# /// script
# dependencies = ["gguf", "huggingface-hub", "numpy", "safetensors"]
# ///
"""`write_gguf.py MODEL FILE` puts a SmolLM2 model from Hugging Face in llama.cpp's format.

llama.cpp's own converter needs PyTorch, which is several times the size of all the rest.
"""

import json
import sys
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import safetensors
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray

Json = dict[str, Any]


def describe(writer: gguf.GGUFWriter, config: Json) -> None:
    for add, field in (
        (writer.add_context_length, "max_position_embeddings"),
        (writer.add_block_count, "num_hidden_layers"),
        (writer.add_embedding_length, "hidden_size"),
        (writer.add_feed_forward_length, "intermediate_size"),
        (writer.add_head_count, "num_attention_heads"),
        (writer.add_head_count_kv, "num_key_value_heads"),
        (writer.add_rope_freq_base, "rope_theta"),
        (writer.add_layer_norm_rms_eps, "rms_norm_eps"),
        (writer.add_bos_token_id, "bos_token_id"),
        (writer.add_eos_token_id, "eos_token_id"),
    ):
        add(config[field])


def add_tokenizer(writer: gguf.GGUFWriter, tokenizer: Json) -> None:
    by_id = {number: text for text, number in tokenizer["model"]["vocab"].items()}
    kinds = [gguf.TokenType.NORMAL] * len(by_id)
    for added in tokenizer["added_tokens"]:
        kinds[added["id"]] = gguf.TokenType.CONTROL
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_add_bos_token(False)
    writer.add_token_list([by_id[number] for number in range(len(by_id))])
    writer.add_token_types(kinds)
    writer.add_token_merges(tokenizer["model"]["merges"])


def from_bfloat16(tensor: Json) -> NDArray[np.float32]:
    """NumPy lacks the type. It is a float32 without the two low bytes."""
    if tensor["dtype"] != "BF16":
        sys.exit(f"The weights are {tensor['dtype']}, and only BF16 is converted.")
    high = np.frombuffer(tensor["data"], "<u2")
    bits = np.left_shift(high, 16, dtype=np.uint32).reshape(tensor["shape"])
    return np.asarray(bits.view(np.float32), np.float32)


def add_weights(writer: gguf.GGUFWriter, config: Json, weights: bytes) -> None:
    names = gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    half_head = config["hidden_size"] // config["num_attention_heads"] // 2
    for name, tensor in safetensors.deserialize(weights):  # type: ignore[no-untyped-call]
        values = from_bfloat16(tensor)
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # Rotary embedding pairs a head's two halves here, and adjacent rows in llama.cpp.
            halves = values.reshape(-1, 2, half_head, values.shape[1])
            values = halves.swapaxes(1, 2).reshape(values.shape)
        kind = gguf.GGMLQuantizationType["Q8_0" if values.ndim > 1 else "F32"]
        renamed = f"{names[name.removesuffix('.weight')]}.weight"
        writer.add_tensor(renamed, gguf.quantize(values, kind), raw_dtype=kind)


def main(model: str, destination: str) -> None:
    def read(name: str) -> bytes:
        return Path(hf_hub_download(model, name)).read_bytes()

    writer, config = gguf.GGUFWriter(destination, "llama"), json.loads(read("config.json"))
    describe(writer, config)
    add_tokenizer(writer, json.loads(read("tokenizer.json")))
    add_weights(writer, config, read("model.safetensors"))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main(*sys.argv[1:])

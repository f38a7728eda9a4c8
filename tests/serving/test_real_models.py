from pathlib import Path
from pydoc_data.topics import topics

import pytest
import torch
from huggingface_hub import hf_hub_download
from transformers import AutoModelForCausalLM, AutoTokenizer

import hans_npu
from hans_npu.files import compress_path
from hans_npu.integrations.transformers import CompressedCache
from hans_npu.integrations.transformers._releases import CACHE
from serving_cases import GPT2, SMOLLM2, assert_near, logits, same_bits


@pytest.mark.slow
@pytest.mark.parametrize(("name", "most"), [(SMOLLM2, 0.68), (GPT2, 0.84)])
def test_a_compressed_folder_and_cache_give_the_same_logits(name, most, tmp_path):
    (tmp_path / "plain").mkdir()
    for file in ("config.json", "model.safetensors"):
        (tmp_path / "plain" / file).symlink_to(Path(hf_hub_download(name, file)))
    compress_path(tmp_path / "plain", tmp_path / "small")
    plain, model = (AutoModelForCausalLM.from_pretrained(tmp_path / d) for d in ("plain", "small"))
    ids = AutoTokenizer.from_pretrained(name)(topics["types"][:2000], return_tensors="pt").input_ids
    for length in (1, 40):
        assert_near(logits(model, ids[:, :length]), logits(plain, ids[:, :length]))

    assert hans_npu.compress_model(model, exact=True).ratio <= most
    for beams in (1, 2):
        options = {"max_new_tokens": 6, "output_logits": True, "return_dict_in_generate": True}
        expected = plain.generate(ids[:, :125], num_beams=beams, **options)
        cache = CompressedCache(model.config)
        got = model.generate(ids[:, :125], num_beams=beams, **{CACHE: cache}, **options)
        assert torch.equal(got.sequences, expected.sequences)
        assert all(map(same_bits, got.logits, expected.logits))

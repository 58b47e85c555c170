import numpy as np
import pytest
import timm
import torch
from builders import build_fixation_cohort, write_study
from network_builders import build_network_training_set
from safetensors.torch import save_file

from gazefold import InputError
from gazefold.config.study import read_study
from gazefold.methods._torch.backbones import load_backbone, normalize_pixels
from gazefold.methods._torch.devices import use_seed
from gazefold.methods.fitting import State
from gazefold.methods.glcf.dataset import EncodedImages
from gazefold.methods.glcf.encoder import Encoder
from gazefold.methods.registry import create_method

CPU = torch.device("cpu")


def make_sparse_pixels(count, size_px):
    rng = np.random.default_rng(count)
    return (
        rng.integers(256, size=(count, size_px, size_px, 3))
        * (rng.random((count, size_px, size_px, 1)) < 0.001)
    ).astype(np.uint8)


@pytest.mark.parametrize(
    ("name", "width"), [("vit-b16", 768), ("resnet50", 2048), ("densenet121", 1024), ("vgg19", 4096)]
)
def test_default_backbones_have_expected_feature_width(name, width):
    method = create_method(name)
    with torch.device("meta"):
        network = timm.create_model(method.backbone, num_classes=0)
    assert network.pretrained_cfg["hf_hub_id"] == f"timm/{method.backbone}"
    features = network.forward_features(torch.empty(2, 3, 224, 224, device="meta"))
    assert network.forward_head(features, pre_logits=True).shape == (2, width)


def test_encoded_arrays_match_vit_embedding_and_output():
    encoder = Encoder("test_vit", "untrained", CPU, mixed_precision=False, with_tokens=True)
    participants = [make_sparse_pixels(count, encoder.input_size) for count in (2, 19)]
    order = np.array([20, 0, 5, 1, 5])
    batch = EncodedImages([encoder(pixels) for pixels in participants], True, CPU)[order]
    pixels, vit = np.concatenate(participants)[order], load_backbone("test_vit", "untrained")
    images = normalize_pixels(torch.tensor(pixels), vit)
    output = vit.forward_features(images)
    for name, expected in {
        "features": output[:, 0],
        "tokens": output[:, 1:],
        "patches": vit.patch_embed(images),
    }.items():
        torch.testing.assert_close(batch[name].float().view_as(expected), expected, atol=1e-5, rtol=1e-3)
    blank = ~pixels.reshape(5, 10, 16, 10, 16, 3).any(axis=(2, 4, 5))
    keys = batch["patch_keys"].numpy()
    np.testing.assert_array_equal(keys == keys[blank][0], blank)


@pytest.mark.parametrize("suffix", [".safetensors", ".pth", ".bin"])
def test_checkpoint_path_is_relative_to_study_file(suffix, tmp_path):
    with use_seed(5):
        state = timm.create_model("test_vit").state_dict()
    (save_file if suffix == ".safetensors" else torch.save)(state, tmp_path / f"vit{suffix}")
    study = read_study(
        write_study(tmp_path, "id,group\n", data=f'[methods.glcf-net]\nweights = "vit{suffix}"')
    )
    loaded = load_backbone("test_vit", study.methods["glcf-net"]["weights"]).state_dict()
    assert all(torch.equal(tensor, state[name]) for name, tensor in loaded.items())


def test_preparation_key_depends_on_checkpoint_content(tmp_path):
    path, keys = tmp_path / "vit.pth", []
    for content in (b"one", b"other"):
        path.write_bytes(content)
        keys.append(create_method("vit-b16", {"vit-b16": {"weights": str(path)}}).get_preparation_key())
    assert keys[0] != keys[1]
    assert (
        create_method("vit-b16").get_preparation_key()
        == create_method("glcf-net:no-gate").get_preparation_key()
    )


def test_unavailable_weights_raise_input_error(tmp_path, monkeypatch):
    def raise_connection_error(*arguments, **options):
        raise OSError("no connection")

    monkeypatch.setattr("timm.models._builder.load_pretrained", raise_connection_error)
    (tmp_path / "text.pth").write_text("not weights")
    torch.save(timm.create_model("test_resnet").state_dict(), tmp_path / "resnet.pth")
    for weights, message in {
        "hub": "could not be downloaded",
        tmp_path / "absent.pth": "is not a file",
        tmp_path / "text.pth": "not a checkpoint",
        tmp_path / "resnet.pth": "not a checkpoint",
    }.items():
        with pytest.raises(InputError, match=message):
            load_backbone("test_vit", str(weights))


def test_invalid_backbone_raises_input_error():
    with pytest.raises(InputError, match="not a Vision Transformer"):
        Encoder("test_resnet", "untrained", CPU, mixed_precision=False, with_tokens=True)
    for name in ("resnet5", "test_vit.no_such_tag"):
        with pytest.raises(InputError, match="timm has no model"):
            load_backbone(name, "untrained")


def convert_to_transformers_keys(weights):
    """Spell a timm state dictionary as `ViTModel` in Transformers does."""
    converted = {
        "embeddings.cls_token": weights["cls_token"],
        "embeddings.position_embeddings": weights["pos_embed"],
    }
    for kind in ("weight", "bias"):
        converted[f"embeddings.patch_embeddings.projection.{kind}"] = weights[f"patch_embed.proj.{kind}"]
        converted[f"layernorm.{kind}"] = weights[f"norm.{kind}"]
        for block in range(6):
            source, target = f"blocks.{block}", f"encoder.layer.{block}"
            projections = weights[f"{source}.attn.qkv.{kind}"].chunk(3)
            for name, tensor in zip(("query", "key", "value"), projections, strict=True):
                converted[f"{target}.attention.attention.{name}.{kind}"] = tensor.clone()
            for timm_name, name in {
                "attn.proj": "attention.output.dense",
                "mlp.fc1": "intermediate.dense",
                "mlp.fc2": "output.dense",
                "norm1": "layernorm_before",
                "norm2": "layernorm_after",
            }.items():
                converted[f"{target}.{name}.{kind}"] = weights[f"{source}.{timm_name}.{kind}"]
    return converted


@pytest.mark.parametrize(("name", "key"), [("vit-b16", "0.0.weight"), ("glcf-net", "pre_logits.0.weight")])
def test_transformers_checkpoint_supplies_backbone_and_pre_logits(name, key, tmp_path):
    with use_seed(5):
        expected = timm.create_model("test_vit", num_classes=0).state_dict()
        expected = {key: torch.randn_like(tensor) for key, tensor in expected.items()}
        pooler = {"pooler.dense.weight": torch.randn(64, 64), "pooler.dense.bias": torch.randn(64)}
    save_file(convert_to_transformers_keys(expected) | pooler, path := tmp_path / "model.safetensors")
    torch.testing.assert_close(load_backbone("test_vit", str(path)).state_dict(), expected)

    settings = {"backbone": "test_vit", "weights": str(path), "epochs": 1}
    method, cohort = create_method(name, {name: settings}, "cpu"), build_fixation_cohort(2, 2, trials=1)
    state = method.fit(build_network_training_set(method, cohort, tmp_path), seed=0)
    change = np.abs(state.arrays[key] - pooler["pooler.dense.weight"].numpy()).max()
    assert 0 < change < 1e-3


@pytest.mark.parametrize("name", ["glcf-net", "vit-b16"])
def test_format_1_model_keeps_the_checkpoint_that_it_was_trained_on(name):
    method = create_method(name)
    assert method.backbone == "vit_base_patch16_224.orig_in21k"
    for stored, expected in ((None, "vit_base_patch16_224.augreg_in21k"), ("test_vit", "test_vit")):
        settings, _ = method.migrate_format_1({"backbone": stored}, State())
        assert create_method(name, {name: settings}).backbone == expected

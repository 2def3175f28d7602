"""Small copies of well-known models compile whole and once, and agree with PyTorch at three batches."""

import os

import pytest
import torch
import transformers
from torch.utils import _pytree as pytree
from torchvision import models

TEXT = {"vocab_size": 99, "hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 1, "num_attention_heads": 4, "pad_token_id": 0}
DECODER = TEXT | {"num_key_value_heads": 2, "head_dim": 8, "use_cache": False}
IMAGE = TEXT | {"image_size": 32, "patch_size": 8}


def vision(make, **arguments):
    return lambda: (make(**arguments), lambda batch: {"x": torch.randn(batch, 3, 32, 32)})


def hub(kind, settings, inputs=None):
    def text(batch):
        mask = (torch.arange(12) < 12 - torch.arange(batch)[:, None]).long()
        return {"input_ids": torch.randint(1, 99, (batch, 12)), "attention_mask": mask}

    return lambda: (transformers.AutoModel.from_config(transformers.AutoConfig.for_model(kind, **settings)), inputs or text)


def pixels(batch):
    return {"pixel_values": torch.randn(batch, 3, 32, 32)}


ARCHITECTURES = {
    "resnet": vision(models.ResNet, block=models.resnet.BasicBlock, layers=[1, 1, 1, 1]),
    "resnext": vision(models.ResNet, block=models.resnet.Bottleneck, layers=[1, 1, 1, 1], groups=4, width_per_group=4),
    "squeezenet": vision(models.squeezenet1_1),
    "densenet": vision(models.DenseNet, growth_rate=8, block_config=(2, 2), num_init_features=16),
    "mobilenet_v2": vision(models.MobileNetV2, inverted_residual_setting=[[1, 16, 1, 1], [6, 24, 2, 2]]),
    "shufflenet": vision(models.ShuffleNetV2, stages_repeats=[2, 1, 1], stages_out_channels=[8, 16, 32, 64, 64]),
    "efficientnet": vision(models.EfficientNet, inverted_residual_setting=[models.efficientnet.MBConvConfig(4, 5, 1, 16, 16, 2)], dropout=0.2),
    "convnext": vision(models.ConvNeXt, block_setting=[models.convnext.CNBlockConfig(16, 32, 1), models.convnext.CNBlockConfig(32, None, 1)], layer_scale=1),
    "swin": vision(models.SwinTransformer, patch_size=[2, 2], embed_dim=16, depths=[2], num_heads=[2], window_size=[4, 4]),
    "bert": hub("bert", TEXT),
    "roberta": hub("roberta", TEXT),
    "distilbert": hub("distilbert", TEXT | {"hidden_dim": 48}),
    "albert": hub("albert", TEXT | {"embedding_size": 16}),
    "gpt2": hub("gpt2", TEXT | {"use_cache": False}),
    "gpt_neox": hub("gpt_neox", TEXT | {"use_cache": False}),
    "llama": hub("llama", DECODER),
    "qwen3": hub("qwen3", DECODER),
    "gemma2": hub("gemma2", DECODER),
    "vit": hub("vit", IMAGE, pixels),
    "clip": hub("clip_vision_model", IMAGE, pixels),
    "dinov2": hub("dinov2", IMAGE, pixels),
}
if os.environ.get("TRIDENT_TEST_MORE_MODELS"):
    ARCHITECTURES = (
        {name: vision(getattr(models, name)) for name in ("mobilenet_v3_small", "mnasnet0_5", "regnet_y_400mf", "vgg11_bn")}
        | {kind: hub(kind, TEXT) for kind in ("electra", "mpnet", "deberta-v2", "modernbert", "mobilebert")}
        | {kind: hub(kind, DECODER) for kind in ("mistral", "phi", "olmo2", "starcoder2", "opt", "bloom", "mixtral")}
        | {kind: hub(kind, TEXT | {"use_cache": False}) for kind in ("falcon", "mamba")}
        | {kind: hub(kind, IMAGE, pixels) for kind in ("beit", "deit", "siglip_vision_model")})


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_an_architecture_compiles_whole(name, device, since):
    model, make_inputs = ARCHITECTURES[name]()
    model.eval().to(device)
    compiled = torch.compile(model, backend="trident", fullgraph=True, options={"require_full_compilation": True})
    for batch in 3, 2, 7:
        inputs = {key: value.to(device) for key, value in make_inputs(batch).items()}
        for value in inputs.values():
            torch._dynamo.mark_dynamic(value, 0, min=2, max=8)
        for got, want in zip(pytree.tree_leaves(compiled(**inputs)), pytree.tree_leaves(model(**inputs)), strict=True):
            torch.testing.assert_close(got, want, rtol=0, atol=1e-4 * want.abs().max().item())
    assert since("compilations") == 1


@pytest.mark.parametrize("norm_first, activation", [(False, "relu"), (True, "gelu")])
def test_the_fast_path_of_pytorchs_encoder_layer(norm_first, activation):
    layer = torch.nn.TransformerEncoderLayer(8, 2, 16, activation=activation, batch_first=True, norm_first=norm_first).eval()
    for parameter in layer.parameters():
        parameter.normal_(std=0.5)
    compiled, x = torch.compile(layer, backend="trident", options={"require_full_compilation": True}), torch.randn(3, 5, 8)
    padding, causal = torch.arange(5) > torch.tensor([[4], [2], [1]]), torch.ones(5, 5, dtype=torch.bool).triu(1)
    for masks in (None, None), (causal, None), (None, padding), (causal, padding):
        torch.testing.assert_close(compiled(x, *masks), layer(x, *masks), atol=1e-4, rtol=1e-4)

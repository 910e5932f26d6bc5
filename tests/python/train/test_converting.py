"""Checkpoints from one format to the other, read back by the safetensors library."""

import pytest
from safetensors.numpy import load_file

import sporeling as ms
from sporeling import nn


def test_folders_convert_both_ways(tmp_path):
    net = nn.Dense(3, 2)
    (tmp_path / "rank_1").mkdir()
    for name in "a.1", "skipped", "rank_1/a.2":
        ms.save_checkpoint(net, tmp_path / f"{name}.ckpt")
    ms.ckpt_to_safetensors(tmp_path, hub := tmp_path / "hub", {"weight": "kernel"}, r"^a\.")
    names = sorted(str(path.relative_to(hub)) for path in hub.rglob("*.*"))
    assert names == ["a.1.safetensors", "rank_1/a.2.safetensors"]
    assert load_file(hub / names[1])["kernel"].tolist() == net.weight.tolist()
    ms.safetensors_to_ckpt(hub / names[0], name_map={"kernel": "weight"})
    other = nn.Dense(3, 2)
    assert sorted(ms.load_checkpoint_async(hub / "a.1.ckpt", other).result()) == ["bias", "weight"]
    assert other.weight.tolist() == net.weight.tolist()


def test_nothing_is_lost_or_passed_over(tmp_path):
    ms.save_checkpoint(nn.Dense(3, 2), path := tmp_path / "net.ckpt")
    with pytest.raises(ValueError, match=r"two values .* one name"):
        ms.ckpt_to_safetensors(path, name_map={"weight": "bias"})
    with pytest.raises(ValueError, match=r"neither is nor holds a \.safetensors file"):
        ms.safetensors_to_ckpt(tmp_path)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(ValueError, match=r"net\.ckpt' cannot be read"):
        ms.ckpt_to_safetensors(tmp_path)
    with pytest.raises(ValueError, match="cannot be read"):
        ms.load_checkpoint_async(path).result()
    assert list(tmp_path.iterdir()) == [path]

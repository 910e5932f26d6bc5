#include "twins.h"

namespace sporeling::nn {
namespace {

TEST_CASE("Layers have Python's parameters, results and gradients") {
  SequentialCell training(BatchNorm1d(4, {.affine = false}));
  training.set_train();
  check_twins({
      {"dense", Dense(6, 3)},
      {"embedding", Embedding(5, 3)},
      {"batch_norm", SequentialCell(BatchNorm2d(4))},
      {"batch_norm_training", std::move(training)},
      {"layer_norm", LayerNorm(6)},
      {"group_norm", GroupNorm(2, 4)},
      {"rms_norm", RMSNorm(9)},
      {"sequential", SequentialCell(Flatten(), GELU(), Dense(168, 5), Tanh(), Dropout({.p = 0.5}),
                                    ReLU(), Sigmoid(), Softmax())},
      {"SiLU", SiLU()},
      {"ReLU6", ReLU6()},
      {"HSwish", HSwish()},
      {"HSigmoid", HSigmoid()},
      {"LeakyReLU", LeakyReLU()},
      {"ELU", ELU()},
      {"GLU", GLU()},
      {"LogSoftmax", LogSoftmax()},
      {"Identity", Identity()},
      {"Dropout2d", Dropout2d()},
  });
}

TEST_CASE("Spatial layers have Python's parameters, results and gradients") {
  check_twins({
      {"conv", Conv2d(4, 2, 2, {.stride = 2})},
      {"conv_padded", Conv2d(4, 6, {3, 2}, {{2, 1}, "pad", {0, 1, 2, 1}, 2, 2, true})},
      {"conv1d", Conv1d(4, 2, 4, {.stride = 2})},
      {"conv1d_padded", Conv1d(4, 6, 3, {1, "pad", 2, 2, 2, true})},
      {"conv3d", Conv3d(2, 3, {1, 2, 3}, {.has_bias = true})},
      {"up1d", Conv1dTranspose(4, 2, 5, {.stride = 2, .has_bias = true})},
      {"up2d", Conv2dTranspose(4, 2, {1, 3}, {.stride = 2})},
      {"up2d_valid", Conv2dTranspose(4, 6, 2, {.stride = {3, 1}, .pad_mode = "valid", .group = 2})},
      {"up2d_padded", Conv2dTranspose(4, 2, 3, {2, "pad", 1, 1, 1, 1, true})},
      {"up3d", Conv3dTranspose(2, 3, 3, {2, "pad", 1, 1})},
      {"max_pool", MaxPool2d(3)},
      {"max_pool_padded", MaxPool2d(3, 2, {.pad_mode = "pad", .padding = 1, .ceil_mode = true})},
      {"max_pool1d", MaxPool1d(3, 2, {.pad_mode = "same"})},
      {"max_pool3d", MaxPool3d(2)},
      {"avg_pool_same", AvgPool2d(3, 2, {.pad_mode = "same"})},
      {"avg_pool_padded", AvgPool2d(3, 2, {.pad_mode = "pad", .padding = 1})},
      {"avg_pool1d", AvgPool1d(3, 2, {"pad", 1, true, false})},
      {"avg_pool3d", AvgPool3d(2)},
      {"adaptive1d", AdaptiveAvgPool1d(4)},
      {"adaptive_avg_pool", AdaptiveAvgPool2d({3, 2})},
      {"adaptive3d", AdaptiveAvgPool3d(2)},
      {"nearest", Upsample({.size = {7, 9}})},
      {"bilinear", Upsample({{}, {1.5}, "bilinear", false, true})},
      {"bicubic", Upsample({.size = {8}, .mode = "bicubic", .align_corners = true})},
  });
}

}  // namespace
}  // namespace sporeling::nn

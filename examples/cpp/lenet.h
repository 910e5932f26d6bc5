#pragma once

#include "sporeling/nn/layers.h"

namespace nn = sporeling::nn;

/// The model of save_lenet.py, with the same names.
struct LeNet : nn::CellOf<LeNet> {
  nn::Conv2d& conv1 = add("conv1", nn::Conv2d(1, 6, 5, {.pad_mode = "valid"}));
  nn::Conv2d& conv2 = add("conv2", nn::Conv2d(6, 16, 5, {.pad_mode = "valid"}));
  nn::MaxPool2d& pool = add("pool", nn::MaxPool2d(2, 2));
  nn::Dense& fc1 = add("fc1", nn::Dense(400, 120));
  nn::Dense& fc2 = add("fc2", nn::Dense(120, 84));
  nn::Dense& fc3 = add("fc3", nn::Dense(84, 10));

  sporeling::Tensor construct(const sporeling::Tensor& images) const;
};

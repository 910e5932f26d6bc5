#pragma once

// The whole C++ API, but for "sporeling/xtensor.h" and "sporeling/testing.h".

#include "sporeling/core/shutdown.h"
#include "sporeling/functions.h"
#include "sporeling/io/checkpoint.h"
#include "sporeling/io/npy.h"
#include "sporeling/io/safetensors.h"
#include "sporeling/nn/attention.h"
#include "sporeling/nn/layers.h"
#include "sporeling/nn/losses.h"
#include "sporeling/nn/optimizers.h"
#include "sporeling/nn/recurrent.h"
#include "sporeling/observers.h"
#include "sporeling/ops/grad.h"
#include "sporeling/ops/ops.h"
#include "sporeling/printing.h"
#include "sporeling/programs/mindir/model.h"
#include "sporeling/tensor.h"
#include "sporeling/transforms.h"

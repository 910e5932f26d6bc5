// The batch and layer norms run in float32, as aclnn wants one dtype for their input, scale and
// statistics.

#include "sporeling/ops/normalization.h"
#include "sporeling/devices/ascend/card.h"
#include "sporeling/devices/ascend/kernels.h"
#include "sporeling/ops/activation.h"
#include "sporeling/ops/math.h"
#include "sporeling/ops/reduce.h"
#include "sporeling/ops/softmax.h"

namespace sporeling::ascend {
namespace {

/// As (batch, channels, the rest, 1), in float32.
Tensor as_images(const Tensor& x) {
  return detail::cheap_reshape(widen(x), {x.size(0), x.size(1), -1, 1});
}

/// In training this overwrites the statistics, which must be finite, with the batch's mean and
/// unbiased variance. What aclnn saves beside them differs between chips, and is not used.
Tensor batch_norm(TensorSpan inputs, const Tensor& mean, const Tensor& variance, bool training,
                  double epsilon) {
  const Tensor x = as_images(inputs[0]);
  const Tensor y = blank(x, x.shape());
  aclnn::batch_norm(x, inputs[1], inputs[2], mean, variance, training, 1.0, epsilon, y,
                    blank(mean, mean.shape()), blank(mean, mean.shape()));
  return y;
}

void run_batch_norm_train(const op::BatchNormTrain& op, KernelCall& call) {
  const Tensor& x = call.inputs[0];
  const int64_t count = x.numel() / x.size(1);
  // One element per channel has no unbiased variance, but is its own mean.
  const bool several = count > 1;
  const Tensor mean = several ? zeros_like(call.inputs[1]) : detail::cheap_flatten(clone(widen(x)));
  const Tensor variance = zeros_like(mean);
  deliver(call, batch_norm(call.inputs, mean, variance, several, op.epsilon));
  deliver(call, mean);
  deliver(call, variance * (static_cast<double>(count - 1) / static_cast<double>(count)));
}

void run_batch_norm_infer(const op::BatchNormInfer& op, KernelCall& call) {
  // aclnn declares the statistics as outputs, which may overlap nothing.
  deliver(call,
          batch_norm(call.inputs, clone(call.inputs[3]), clone(call.inputs[4]), false, op.epsilon));
}

void run_batch_norm_grad(const op::BatchNormGrad& op, KernelCall& call) {
  const auto per_channel = [&](size_t input) {
    return detail::cheap_reshape(call.inputs[input], {-1, 1, 1});
  };
  const Tensor g = as_images(call.inputs[0]);
  const Tensor inverse_deviation = rsqrt(per_channel(4) + op.epsilon);
  const Tensor normal = (as_images(call.inputs[1]) - per_channel(3)) * inverse_deviation;
  const Tensor of_scale = sum(g * normal, {0, 2, 3}, true);
  const Tensor of_shift = sum(g, {0, 2, 3}, true);
  const int64_t count = g.size(0) * g.size(2);
  deliver(call, (g - (of_shift / count) - (normal * (of_scale / count))) *
                    (per_channel(2) * inverse_deviation));
  deliver(call, of_scale);
  deliver(call, of_shift);
}

void run_layer_norm(const op::LayerNorm& op, KernelCall& call) {
  const Tensor scale = detail::cheap_flatten(call.inputs[1]);
  const Tensor x = detail::cheap_reshape(widen(call.inputs[0]), {-1, scale.numel()});
  const Tensor y = blank(x, x.shape());
  const Tensor centre = blank(x, {x.size(0), 1});
  aclnn::layer_norm(x, scale.shape(), scale, detail::cheap_flatten(call.inputs[2]), op.epsilon, y,
                    centre, blank(centre, centre.shape()));
  deliver(call, y);
  deliver(call, centre);
  // aclnn gives 1 / sqrt(variance + epsilon), in which a small variance is lost.
  deliver(call, mean(square(x - centre), {1}));
}

void run_layer_norm_grad(const op::LayerNormGrad& op, KernelCall& call) {
  const Tensor scale = detail::cheap_flatten(call.inputs[2]);
  const auto rows = [&](size_t input, int64_t width) {
    return detail::cheap_reshape(widen(call.inputs[input]), {-1, width});
  };
  const Tensor x = rows(1, scale.numel());
  const Tensors results = {blank(x, x.shape()), blank(x, scale.shape()), blank(x, scale.shape())};
  aclnn::layer_norm_backward(rows(0, scale.numel()), x, scale.shape(), rows(3, 1),
                             rsqrt(rows(4, 1) + op.epsilon), scale, zeros_like(scale),
                             Flags{true, true, true}, results[0], results[1], results[2]);
  for (const Tensor& result : results) deliver(call, result);
}

void run_rms_norm(const op::RmsNorm& op, KernelCall& call) {
  const Tensor scale = detail::cheap_reshape(call.inputs[1], {-1});
  const Tensor x = detail::cheap_reshape(call.inputs[0], {-1, scale.numel()});
  const Tensors results = {blank(x, x.shape()), blank(scale, {x.size(0), 1})};
  aclnn::rms_norm(x, scale, op.epsilon, results[0], results[1]);
  for (const Tensor& result : results) deliver(call, result);
}

void run_rms_norm_grad(const op::RmsNormGrad& /*op*/, KernelCall& call) {
  const Tensor scale = detail::cheap_reshape(call.inputs[2], {-1});
  const Tensor x = detail::cheap_reshape(call.inputs[1], {-1, scale.numel()});
  const Tensors results = {blank(x, x.shape()), blank(scale, scale.shape())};
  aclnn::rms_norm_backward(detail::cheap_reshape(cast(call.inputs[0], x.dtype()), x.shape()), x,
                           detail::cheap_reshape(call.inputs[3], {-1}), scale, results[0],
                           results[1]);
  for (const Tensor& result : results) deliver(call, result);
}

void run_softmax(const op::Softmax& op, KernelCall& call) {
  (op.log ? aclnn::log_softmax : aclnn::softmax)(call.inputs[0], op.axis, call.allocate());
}

void run_softmax_grad(const op::SoftmaxGrad& op, KernelCall& call) {
  const Tensor& y = call.inputs[1];
  (op.log ? aclnn::log_softmax_backward : aclnn::softmax_backward)(cast(call.inputs[0], y.dtype()),
                                                                   y, op.axis, call.allocate());
}

constexpr int64_t kIgnored = -100;

/// Each label clamped to the classes, as in a gather, or else `kIgnored`.
Tensor targets_of(const op::LabelCrossEntropy& op, const KernelCall& call, bool checks) {
  const Tensor& labels = call.inputs[1];
  const int64_t classes = call.inputs[0].size(1);
  const Tensor counted = op.ignores ? labels != op.ignore_index : Tensor();
  if (checks)
    Card::of(labels).check_later(op.ignores ? where(counted, labels, 0) : labels,
                                 {acl::current_op, 1, 0, classes});
  const Tensor safe = clamp(labels, 0, classes - 1);
  return op.ignores ? where(counted, safe, kIgnored) : safe;
}

void run_cross_entropy(const op::LabelCrossEntropy& op, KernelCall& call) {
  const Tensor x = widen(call.inputs[0]);
  const Tensor losses = call.allocate();
  std::string reduction = "none";
  aclnn::cross_entropy(x, targets_of(op, call, true), Tensor(), reduction.data(), kIgnored, 0.0,
                       0.0, false, losses, blank(x, x.shape()), blank(x, losses.shape()),
                       blank(x, losses.shape()));
  // The gradient below needs no statistics.
  copy_into(call.allocate(), 0);
}

void run_cross_entropy_grad(const op::LabelCrossEntropyGrad& op, KernelCall& call) {
  const Tensor log_probabilities = log_softmax(widen(call.inputs[0]), 1);
  const Tensor result = blank(log_probabilities, log_probabilities.shape());
  std::string reduction = "none";
  aclnn::cross_entropy_backward(cast(call.inputs[3], result.dtype()), log_probabilities,
                                targets_of(op.forward, call, false), Tensor(), Tensor(), Tensor(),
                                reduction.data(), kIgnored, 0.0, 0.0, result);
  deliver(call, result);
}

}  // namespace

const Kernels kKernels([] {
  add_kernel<op::BatchNormTrain, run_batch_norm_train, kFloats>();
  add_kernel<op::BatchNormInfer, run_batch_norm_infer, kFloats>();
  add_kernel<op::BatchNormGrad, run_batch_norm_grad, kFloats>();
  add_kernel<op::LayerNorm, run_layer_norm, kFloats>();
  add_kernel<op::LayerNormGrad, run_layer_norm_grad, kFloats>();
  add_kernel<op::Softmax, run_softmax, kReals>();
  add_kernel<op::SoftmaxGrad, run_softmax_grad, kFloats>();
  // Without their kernels, these are composed.
  if (aclnn::rms_norm.exists() && aclnn::rms_norm_backward.exists()) {
    add_kernel<op::RmsNorm, run_rms_norm, kFloats>();
    add_kernel<op::RmsNormGrad, run_rms_norm_grad, kFloats>();
  }
  if (aclnn::cross_entropy.exists() && aclnn::cross_entropy_backward.exists()) {
    add_kernel<op::LabelCrossEntropy, run_cross_entropy, kFloats>();
    add_kernel<op::LabelCrossEntropyGrad, run_cross_entropy_grad, kFloats>();
  }
});

}  // namespace sporeling::ascend

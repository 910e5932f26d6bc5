#include "sporeling/devices/cpu/machinery/blocks.h"
#include "sporeling/devices/cpu/machinery/parallel.h"
#include "sporeling/devices/cpu/machinery/widen.h"
#include "sporeling/devices/cpu/normalization/wide_statistics.h"
#include "sporeling/devices/cpu/simd/normalization/normalization.h"
#include "sporeling/ops/copy.h"
#include "sporeling/ops/normalization.h"
#include "sporeling/ops/reduce.h"

namespace sporeling::cpu {
namespace {

constexpr int64_t kRowsPerLayerBlock = 64;

/// The row-major tensors of a layer norm, or of an RMS norm, which has no mean.
struct LayerTensors {
  int64_t width() const { return scale.numel(); }
  int64_t rows() const { return variance.numel(); }

  template <class E, class T = Wide<E>>
  Layers<E> between(int64_t begin, int64_t end) const {
    return {end - begin,
            width(),
            epsilon,
            x.data<E>() + (begin * width()),
            scale.data<T>(),
            mean.defined() ? mean.data<T>() + begin : nullptr,
            variance.data<T>() + begin};
  }

  Tensor x;
  Tensor scale;
  Tensor mean;
  Tensor variance;
  double epsilon;
};

template <class E, class T = Wide<E>>
void layer_norm(const op::LayerNorm& op, KernelCall& call) {
  E* y = call.allocate().data<E>();
  const LayerTensors layers = {contiguous(call.inputs[0]), contiguous(call.inputs[1]),
                               call.allocate(), call.allocate(), op.epsilon};
  const Tensor shift = contiguous(call.inputs[2]);
  parallel_for(layers.rows(), grain_for(layers.width()), [&](int64_t begin, int64_t end) {
    loops<NormalizationLoops<E>>().normalize_layers(layers.between<E>(begin, end), shift.data<T>(),
                                                    y + (begin * layers.width()));
  });
}

template <class E>
void rms_norm(const op::RmsNorm& op, KernelCall& call) {
  E* y = call.allocate().data<E>();
  const LayerTensors layers = {contiguous(call.inputs[0]), contiguous(call.inputs[1]), Tensor(),
                               call.allocate(), op.epsilon};
  parallel_for(layers.rows(), grain_for(layers.width()), [&](int64_t begin, int64_t end) {
    loops<NormalizationLoops<E>>().divide_layers_by_rms(layers.between<E>(begin, end),
                                                        y + (begin * layers.width()));
  });
}

template <class E, class T = Wide<E>>
void differentiate(const LayerTensors& layers, KernelCall& call) {
  const Tensor gradient = arranged(call.inputs[0], all_axes(call.inputs[0].rank()), kDTypeOf<E>);
  E* x_gradient = call.allocate().data<E>();
  const int64_t width = layers.width();
  const int64_t blocks = divide_up(layers.rows(), kRowsPerLayerBlock);
  Shape stacked = call.specs[1].shape;
  if (blocks > 1) stacked.insert(0, blocks);
  const std::array<Tensor, 2> partial = {Tensor::empty(stacked, kDTypeOf<T>, call.device),
                                         Tensor::empty(stacked, kDTypeOf<T>, call.device)};
  parallel_for(blocks, grain_for(kRowsPerLayerBlock * width), [&](int64_t begin, int64_t end) {
    for (int64_t block = begin; block < end; ++block) {
      const int64_t row = block * kRowsPerLayerBlock;
      loops<NormalizationLoops<E>>().differentiate_layers(
          layers.between<E>(row, std::min(row + kRowsPerLayerBlock, layers.rows())),
          gradient.data<E>() + (row * width), x_gradient + (row * width),
          partial[0].data<T>() + (block * width), partial[1].data<T>() + (block * width));
    }
  });
  for (const Tensor& sums : std::span(partial).first(call.specs.size() - 1)) {
    call.outputs.push_back(blocks > 1 ? sum(sums, {0}) : sums);
  }
}

template <class E>
void layer_norm_grad(const op::LayerNormGrad& op, KernelCall& call) {
  const TensorSpan in = call.inputs;
  differentiate<E>(
      {contiguous(in[1]), contiguous(in[2]), contiguous(in[3]), contiguous(in[4]), op.epsilon},
      call);
}

template <class E>
void rms_norm_grad(const op::RmsNormGrad& /*op*/, KernelCall& call) {
  const TensorSpan in = call.inputs;
  differentiate<E>({contiguous(in[1]), contiguous(in[2]), Tensor(), contiguous(in[3]), 0}, call);
}

}  // namespace

const Kernels kKernels([] {
  add_floating_kernel<op::LayerNorm,
                      []<class T> { return forward_in_range<op::LayerNorm, layer_norm<T>>; }>();
  add_floating_kernel<op::LayerNormGrad, []<class T> {
    return backward_in_range<op::LayerNormGrad, layer_norm_grad<T>>;
  }>();
  add_floating_kernel<op::RmsNorm, []<class T> { return rms_norm<T>; }>();
  add_floating_kernel<op::RmsNormGrad, []<class T> { return rms_norm_grad<T>; }>();
});

}  // namespace sporeling::cpu

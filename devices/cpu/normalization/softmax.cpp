#include "sporeling/ops/softmax.h"

#include "sporeling/devices/cpu/machinery/lines.h"
#include "sporeling/devices/cpu/machinery/widen.h"
#include "sporeling/devices/cpu/simd/machinery/isa.h"
#include "sporeling/devices/cpu/simd/normalization/softmax.h"
#include "sporeling/ops/copy.h"

namespace sporeling::cpu {
namespace {

constexpr int64_t kWorkPerElement = 2;

/// Calls `body(group, offset)` for groups of lines, in parallel.
template <class Body>
void for_each_group(const Lines& lines, bool log, const Body& body) {
  const int64_t step = lines.length * lines.inner;
  lines.for_each_strip(kMaxSoftmaxColumns, kWorkPerElement, [&](const Lines::Strip& strip) {
    if (lines.inner == 1) return body({strip.count, step, 1, log}, strip.first * step);
    for (int64_t o = strip.first; o < strip.first + strip.count; ++o) {
      body({strip.width, lines.length, lines.inner, log}, (o * step) + strip.column);
    }
  });
}

template <class T>
void forward(const op::Softmax& op, KernelCall& call) {
  const Lines lines(call.inputs[0], op.axis);
  const T* x = lines.x.data<T>();
  T* y = lines.allocate(call).data<T>();
  for_each_group(lines, op.log, [&](const SoftmaxLines& group, int64_t at) {
    loops<SoftmaxLoops<T>>().forward(group, x + at, y + at);
  });
}

template <class T>
void backward(const op::SoftmaxGrad& op, KernelCall& call) {
  const Lines lines(call.inputs[1], op.axis);
  const Tensor gradient = lines.alike(call.inputs[0]);
  T* out = lines.allocate(call).data<T>();
  for_each_group(lines, op.log, [&](const SoftmaxLines& group, int64_t at) {
    loops<SoftmaxLoops<T>>().backward(group, gradient.data<T>() + at, lines.x.data<T>() + at,
                                      out + at);
  });
}

template <class T>
void cross_entropy(const op::DenseCrossEntropy& /*op*/, KernelCall& call) {
  const Tensor x = contiguous(call.inputs[0]);
  const Tensor shares = contiguous(call.inputs[1]);
  T* losses = call.allocate().data<T>();
  T* slopes = call.allocate().data<T>();
  const int64_t length = x.size(1);
  parallel_for(x.size(0), grain_for(length * 2 * kWorkPerElement), [&](int64_t begin, int64_t end) {
    const int64_t at = begin * length;
    loops<SoftmaxLoops<T>>().cross_entropy({end - begin, length, 1, true}, x.data<T>() + at,
                                           shares.data<T>() + at, losses + begin, slopes + at);
  });
}

bool is_ignored(const op::LabelCrossEntropy& op, int64_t label) {
  return op.ignores && label == op.ignore_index;
}

template <class E, class T = Wide<E>>
void label_cross_entropy(const op::LabelCrossEntropy& op, KernelCall& call) {
  const Tensor x = contiguous(call.inputs[0]);
  const Tensor labels = contiguous(call.inputs[1]);
  T* losses = call.allocate().data<T>();
  T* statistics = call.allocate().data<T>();
  const int64_t length = x.size(1);
  parallel_for(x.size(0), grain_for(length * kWorkPerElement), [&](int64_t begin, int64_t end) {
    loops<SoftmaxLoops<E>>().summarize({end - begin, length, 1, true},
                                       x.data<E>() + (begin * length), statistics + (2 * begin));
    for (int64_t i = begin; i < end; ++i) {
      const int64_t label = labels.data<int64_t>()[i];
      losses[i] = 0;
      if (is_ignored(op, label)) continue;
      if (label < 0 || label >= length) {
        fail<IndexError>(op.kName, "a label is not one of the ", length, " classes: got ", label);
      }
      const auto logit = static_cast<T>(x.data<E>()[(i * length) + label]);
      losses[i] = statistics[(2 * i) + 1] - (logit - statistics[2 * i]);
    }
  });
}

template <class E, class T = Wide<E>>
void label_cross_entropy_grad(const op::LabelCrossEntropyGrad& op, KernelCall& call) {
  Tensors in;
  for (const Tensor& input : call.inputs) in.push_back(contiguous(input));
  E* slopes = call.allocate().data<E>();
  const int64_t length = in[0].size(1);
  parallel_for(in[0].size(0), grain_for(length * kWorkPerElement), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t label = in[1].data<int64_t>()[i];
      if (is_ignored(op.forward, label)) {
        std::fill_n(slopes + (i * length), length, E(0.0F));
        continue;
      }
      loops<SoftmaxLoops<E>>().label_slopes(length, in[0].data<E>() + (i * length),
                                            in[2].data<T>() + (2 * i), label, in[3].data<T>()[i],
                                            slopes + (i * length));
    }
  });
}

}  // namespace

const Kernels kKernels([] {
  add_floating_kernel<op::Softmax, []<class T> { return forward<T>; }>();
  add_floating_kernel<op::SoftmaxGrad, []<class T> { return backward<T>; }>();
  add_floating_kernel<op::DenseCrossEntropy, []<class T> { return cross_entropy<T>; }>();
  add_floating_kernel<op::LabelCrossEntropy, []<class T> { return label_cross_entropy<T>; }>();
  add_floating_kernel<op::LabelCrossEntropyGrad,
                      []<class T> { return label_cross_entropy_grad<T>; }>();
});

}  // namespace sporeling::cpu

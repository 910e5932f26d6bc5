// Products, convolutions, pooling, norms, resizing and the LSTM.

#include "sporeling/ops/basics.h"
#include "sporeling/ops/convolution.h"
#include "sporeling/ops/matmul.h"
#include "sporeling/ops/normalization.h"
#include "sporeling/ops/pooling.h"
#include "sporeling/ops/random.h"
#include "sporeling/ops/recurrent.h"
#include "sporeling/ops/resize.h"
#include "sporeling/ops/softmax.h"
#include "sporeling/programs/mindir/operators.h"

namespace sporeling::mindir {
namespace {

using A = const Arguments&;

/// Input 0, which must have its channels on axis 1.
Tensor channels_first(A a, size_t position = SIZE_MAX) {
  const Value format = a.get(position, "format", a.attribute("data_format", 0));
  const auto* text = format.get_if<std::string>();
  if (text != nullptr ? !text->starts_with("NC") : format.integer() == 1) {
    throw RareForm("A format with the channels last");
  }
  return a.tensor(0);
}

/// Files put 1 for the batch and the channels in front of some lists.
Dims spatial(const Value& setting, const Tensor& x) {
  Dims values = setting.dims();
  while (std::ssize(values) > std::max<int64_t>(x.rank() - 2, 1)) values.erase(0);
  return values;
}

Sliding sliding_of(A a, const Tensor& x, const Value& stride, const Value& mode) {
  enum : uint8_t { kPad, kSame, kValid };
  const size_t choice = mode.choice({"pad", "same", "valid", "calculated"});
  const Value widths = a.attribute("pad_list", a.attribute("pad", 0));
  return {.stride = spatial(stride, x),
          .padding = choice == kSame || choice == kValid ? Dims{0} : widths.dims(),
          .dilation = spatial(a.attribute("dilations", a.attribute("dilation", 1)), x),
          .same = choice == kSame};
}

Sliding sliding_of(A a) {
  const Tensor x = channels_first(a);
  const Value stride = x.rank() == 5 ? a.attribute("strides") : Value();
  return sliding_of(a, x, stride.is_none() ? a.attribute("stride", 1) : stride,
                    a.attribute("pad_mode", 2));
}

void add_products(Operators& all) {
  all.add("MatMul BatchMatMul", [](A a) -> Value {
    return matmul(a.tensor(0), a.tensor(1), a.get(2, "transpose_a", false).flag(),
                  a.get(3, "transpose_b", false).flag());
  });
  all.add("MatMulExt BatchMatMulExt Mm",
          [](A a) -> Value { return matmul(a.tensor(0), a.tensor(1)); });
  all.add("Dense", [](A a) -> Value {
    return linear(a.tensor(0), a.tensor(1), a.get(2, "bias").optional_tensor());
  });
  all.add("BiasAdd", [](A a) -> Value {
    const Tensor x = channels_first(a, 2);
    Shape column(std::max<int64_t>(x.rank() - 1, 1), 1);
    column[0] = x.size(wrap_axis("BiasAdd", 1, x.rank()));
    return x + reshape(a.tensor(1), column);
  });
  all.add("Conv2D Conv3D", [](A a) -> Value {
    return convolution(a.tensor(0), a.tensor(1), {}, sliding_of(a),
                       a.attribute("group", 1).integer());
  });
  all.add("Conv2DTranspose Conv2DBackpropInput", [](A a) -> Value {
    return conv_input_grad(a.tensor(0), a.tensor(1), a[2].dims(), sliding_of(a),
                           a.attribute("group", 1).integer());
  });
  all.add("Conv3DTranspose", [](A a) -> Value {
    return conv_transpose(a.tensor(0), a.tensor(1), {}, sliding_of(a),
                          a.attribute("group", 1).integer(),
                          spatial(a.attribute("output_padding", 0), a.tensor(0)));
  });
}

void add_pooling(Operators& all) {
  for (const auto* name : {"MaxPool", "AvgPool"}) {
    all.add(name, [is_max = name[0] == 'M'](A a) -> Value {
      const Tensor x = channels_first(a, 4);
      const Dims size = spatial(a.get(1, "kernel_size", a.attribute("ksize", 1)), x);
      const Sliding sliding = sliding_of(a, x, a.get(2, "strides", 1), a.get(3, "pad_mode", 2));
      return is_max ? max_pool(x, size, sliding) : avg_pool(x, size, sliding);
    });
  }
  all.add("AdaptiveAvgPool2D", [](A a) -> Value {
    const Dims size = a.get(1, "output_size").dims();
    if (a.tensor(0).rank() != 4 || size.contains(-1)) throw RareForm("An open size");
    return adaptive_avg_pool(a.tensor(0), size);
  });
}

Value batch_norm(A a) {
  const Tensor x = channels_first(a, 8);
  const double epsilon = a.get(6, "epsilon", 1e-5).real();
  const auto t = [&](size_t position) { return a.tensor(position); };
  const Tensors found =
      a.get(5, "is_training", false).flag()
          ? batch_norm_train(x, t(1), t(2), t(3), t(4), a.get(7, "momentum", 0.1).real(), epsilon)
          : Tensors{batch_norm_infer(x, t(1), t(2), t(3), t(4), epsilon), t(3), t(4)};
  return as_sequence(std::array{found[0], t(1), t(2), found[1], found[2]});
}

void add_norms(Operators& all) {
  all.add("BatchNorm", batch_norm);
  all.add("LayerNorm", [](A a) -> Value {
    return as_sequence(layer_norm(a.tensor(0), a.tensor(1), a.tensor(2),
                                  a.get(3, "begin_norm_axis", 1).integer(),
                                  a.get(5, "epsilon", 1e-7).real()));
  });
  all.add("GroupNorm", [](A a) -> Value {
    return as_sequence(group_norm(a.tensor(0), a[1].integer(), a[2].optional_tensor(),
                                  a[3].optional_tensor(), a.get(4, "eps", 1e-5).real()));
  });
  all.add("Softmax", [](A a) -> Value {
    const Dims axes = a.get(1, "axis", -1).dims();
    if (axes.size() != 1) throw RareForm("A softmax over several axes");
    return softmax(a.tensor(0), axes[0]);
  });
  all.add("LogSoftmax",
          [](A a) -> Value { return log_softmax(a.tensor(0), a.get(1, "axis", -1).integer()); });
  all.add("Dropout", [](A a) -> Value {
    return as_sequence(dropout(a.tensor(0), 1 - a.get(1, "keep_prob", 0.5).real()));
  });
}

Value resized(A a, Filter filter) {
  const Tensor x = a.tensor(0);
  const Dims sizes = a.get(1, "size").dims();
  if (x.rank() != 4 || sizes.size() != 2) {
    fail<ValueError>("Resize", "an image needs 4 axes and 2 sizes, but got ", x.shape(), " and ",
                     sizes);
  }
  if (!is_floating(x.dtype())) throw RareForm("Resizing integers");
  const bool corners = a.get(2, "align_corners", false).flag();
  const bool centres = a.get(3, "half_pixel_centers", false).flag();
  const Alignment otherwise = centres ? Alignment::HalfPixel : Alignment::Asymmetric;
  return resize(x, sizes, filter, corners ? Alignment::Corners : otherwise);
}

Value lstm(A a) {
  if (a.attribute("num_layers", 1).integer() != 1 || a.attribute("bidirectional", false).flag() ||
      a.attribute("proj_size", 0).integer() != 0) {
    throw RareForm("An LSTM of several passes");
  }
  const Tensor x = a.tensor(0);
  const Tensor h = a.tensor(1);
  if (x.rank() != 3 || h.rank() != 3 || h.size(0) != 1 || h.shape() != a.tensor(2).shape()) {
    fail<ValueError>("LSTM", "the input and the state need 3 axes, but got ", x.shape(), ", ",
                     h.shape(), " and ", a.tensor(2).shape());
  }
  const Tensor flat = flatten(a.tensor(3));
  const int64_t gates = 4 * h.size(2);
  int64_t start = 0;
  const auto next = [&](const Shape& shape) {
    const int64_t count = element_count("LSTM", shape);
    return reshape(narrow(flat, 0, std::exchange(start, start + count), count), shape);
  };
  const detail::RecurrentWeights weights{
      next({gates, x.size(2)}), next({gates, h.size(2)}),
      a.attribute("has_bias", true).flag() ? next({gates}) : Tensor()};
  Tensors results =
      detail::unroll(detail::Recurrence::Lstm, x, std::array{h, a.tensor(2)}, {weights}, 1, 0);
  results.resize(5, zeros({1, 1}, x.dtype(), x.device()));
  return as_sequence(results);
}

}  // namespace

void add_layers(Operators& operators) {
  add_products(operators);
  add_pooling(operators);
  add_norms(operators);
  operators.add("ResizeNearestNeighbor ResizeNearestNeighborV2",
                [](A a) { return resized(a, Filter::Nearest); });
  operators.add("ResizeBilinearV2", [](A a) { return resized(a, Filter::Linear); });
  operators.add("LSTM", lstm);
}

}  // namespace sporeling::mindir

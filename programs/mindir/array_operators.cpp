// Shapes, creation, indexing and reductions.

#include "sporeling/ops/basics.h"
#include "sporeling/ops/gather.h"
#include "sporeling/ops/index.h"
#include "sporeling/ops/random.h"
#include "sporeling/ops/reduce.h"
#include "sporeling/ops/scan.h"
#include "sporeling/ops/sort.h"
#include "sporeling/programs/mindir/operators.h"

namespace sporeling::mindir {
namespace {

using A = const Arguments&;

Value strided_slice(A a) {
  const Dims begin = a[1].dims();
  const Dims end = a[2].dims();
  const Dims step = a[3].dims();
  if (end.size() != begin.size() || step.size() != begin.size() || begin.size() > kMaxRank) {
    throw ValueError("'begin', 'end' and 'strides' must have one length, of at most 32.");
  }
  std::vector<Subscript> subscripts;
  for (size_t i = 0; i < begin.size(); ++i) {
    const auto has = [&](size_t position, std::string_view mask) {
      return (a.get(position, mask, 0).integer() >> i & 1) != 0;
    };
    const auto unless = [](bool is_open, int64_t bound) {
      return is_open ? std::nullopt : std::optional(bound);
    };
    if (has(6, "ellipsis_mask")) {
      subscripts.emplace_back(Ellipsis());
    } else if (has(7, "new_axis_mask")) {
      subscripts.emplace_back(NewAxis());
    } else if (has(8, "shrink_axis_mask")) {
      subscripts.emplace_back(begin[i]);
    } else {
      subscripts.emplace_back(Slice{unless(has(4, "begin_mask"), begin[i]),
                                    unless(has(5, "end_mask"), end[i]), step[i]});
    }
  }
  return index(a.tensor(0), subscripts);
}

/// `widths` has a pair for each of the last axes, the last first.
Value padded(const Tensor& x, const Dims& widths, const Value& fill) {
  if (widths.size() % 2 != 0 || std::ssize(widths) > 2 * x.rank()) {
    fail<ValueError>("Pad", "there must be two widths per axis, but got ", widths);
  }
  Dims before(x.rank(), 0);
  Dims after = before;
  for (size_t i = 0; i < widths.size(); ++i) {
    (i % 2 == 0 ? before : after)[x.rank() - 1 - (i / 2)] = widths[i];
  }
  return pad(x, before, after, fill.operand());
}

void add_shapes(Operators& all) {
  all.add("Reshape View", [](A a) -> Value { return reshape(a.tensor(0), a[1].dims()); });
  all.add("Flatten", [](A a) -> Value {
    const Tensor x = a.tensor(0);
    return x.rank() > 1 ? flatten(x, 1) : reshape(x, {x.numel(), 1});
  });
  all.add("ExpandDims ExpandDimsView",
          [](A a) -> Value { return unsqueeze(a.tensor(0), a[1].integer()); });
  all.add("Squeeze", [](A a) -> Value { return squeeze(a.tensor(0), a.get(1, "axis").dims()); });
  all.add("Transpose TransposeView",
          [](A a) -> Value { return permute(a.tensor(0), a[1].dims()); });
  all.add("BroadcastTo BroadcastToView DynamicBroadcastTo",
          [](A a) -> Value { return broadcast_to(a.tensor(0), a.get(1, "shape").dims()); });
  all.add("Tile", [](A a) -> Value { return tile(a.tensor(0), a[1].dims()); });
  all.add("ReverseV2", [](A a) -> Value { return flip(a.tensor(0), a.get(1, "axis").dims()); });
  all.add("Concat",
          [](A a) -> Value { return concat(a[0].tensors(), a.get(1, "axis", 0).integer()); });
  all.add("Stack StackExt Pack",
          [](A a) -> Value { return stack(a[0].tensors(), a.get(1, "axis", 0).integer()); });
  all.add("Unstack Unpack", [](A a) -> Value {
    return as_sequence(unbind(a.tensor(0), a.get(1, "axis", 0).integer()));
  });
  all.add("Split", [](A a) -> Value {
    const Tensor x = a.tensor(0);
    const int64_t axis = wrap_axis("Split", a.get(1, "axis", 0).integer(), x.rank());
    const int64_t parts = a.get(2, "output_num", 1).integer();
    if (parts < 1 || parts > std::clamp<int64_t>(x.size(axis), 1, 1 << 24)) {
      fail<ValueError>("Split", "shape ", x.shape(), " cannot be cut into ", parts, " parts");
    }
    return as_sequence(split(x, Dims(parts, x.size(axis) / parts), axis));
  });
  all.add("StridedSlice", strided_slice);
  all.add("PadV3", [](A a) -> Value {
    const Value mode = a.attribute("mode", Value("constant"));
    if (mode.choice({"constant", "reflect", "edge", "circular", "symmetric"}) != 0 ||
        !a.attribute("paddings_contiguous", true).flag()) {
      throw RareForm("Padding with other than a constant");
    }
    return padded(a.tensor(0), a[1].dims(), a.get(2, "constant_value", 0));
  });
  all.add("Pad", [](A a) -> Value {
    Dims widths;
    const Value pairs = a.attribute("paddings");
    for (const Value& pair : pairs.items()) {
      size_t position = 0;
      for (const int64_t width : pair.dims()) widths.insert(position++, width);
    }
    return padded(a.tensor(0), widths, Scalar(0));
  });
}

void add_creation(Operators& all) {
  for (const int fill : {0, 1}) {
    all.add(fill == 0 ? "Zeros" : "Ones", [fill](A a) -> Value {
      return full(a[0].dims(), fill, a.get(1, "dtype", DType::Float32).dtype());
    });
    all.add(fill == 0 ? "ZerosLike" : "OnesLike",
            [fill](A a) -> Value { return full_like(a.tensor(0), fill); });
  }
  all.add("FillV2", [](A a) -> Value { return clone(broadcast_to(a.tensor(1), a[0].dims())); });
  all.add("Range", [](A a) -> Value {
    const auto* first = a[0].get_if<Tensor>();
    return arange(a[0].number(), a[1].number(), a[2].number(),
                  first != nullptr ? first->dtype() : a[0].number().default_dtype());
  });
  all.add("UniformReal", [](A a) -> Value {
    return random(Distribution::Uniform, a[0].dims(), 0, 1, DType::Float32);
  });
  all.add("StandardNormal", [](A a) -> Value {
    return random(Distribution::Normal, a[0].dims(), 0, 1, DType::Float32);
  });
}

void add_indexing(Operators& all) {
  all.add("Gather GatherV2 SparseGatherV2", [](A a) -> Value {
    if (a.get(3, "batch_dims", 0).integer() != 0) throw RareForm("A gather by batches");
    return take(a.tensor(0), a.tensor(1), a[2].integer());
  });
  all.add("Embedding", [](A a) -> Value {
    if (!a.get(3, "max_norm").is_none()) throw ValueError("'max_norm' is not supported.");
    return take(a.tensor(1), a.tensor(0));
  });
  all.add("GatherD",
          [](A a) -> Value { return take_along_axis(a.tensor(0), a.tensor(2), a[1].integer()); });
  all.add("GatherNd", [](A a) -> Value { return gather(a.tensor(0), unbind(a.tensor(1), -1)); });
  using enum ScatterMode;
  for (const auto& [name, mode] :
       {std::pair{"Update", Assign}, {"Add", Add}, {"Mul", Mul}, {"Max", Max}, {"Min", Min}}) {
    all.add(join_text("TensorScatter", name), [mode](A a) -> Value {
      return scatter(a.tensor(0), unbind(a.tensor(1), -1), a.tensor(2), {}, mode);
    });
  }
  all.add("TensorScatterElements", [](A a) -> Value {
    const auto mode = static_cast<ScatterMode>(a.get(4, "reduction", 0).choice({"none", "add"}));
    return scatter(a.tensor(0), std::array{a.tensor(1)}, a.tensor(2),
                   {.axis = a.get(3, "axis", 0).integer(), .along = true}, mode);
  });
  all.add("NonZero", [](A a) -> Value { return nonzero(a.tensor(0)); });
  all.add("OneHot", [](A a) -> Value {
    const Tensor classes = arange(0, a[1].integer(), 1, DType::Int64, a.tensor(0).device());
    const Tensor hot = where(unsqueeze(a.tensor(0), -1) == classes, a[2].operand(), a[3].operand());
    return move_axis(hot, -1, a.get(4, "axis", -1).integer());
  });
  static constexpr auto kRanked = [](const Tensors& found) {
    return as_sequence(std::array{found[0], cast(found[1], DType::Int32)});
  };
  all.add("TopK", [](A a) -> Value { return kRanked(topk(a.tensor(0), a[1].integer())); });
  all.add("Sort", [](A a) -> Value {
    return kRanked(
        sort(a.tensor(0), a.get(1, "axis", -1).integer(), a.get(2, "descending", false).flag()));
  });
}

void add_reductions(Operators& all) {
  for (const auto& [name, reduce] : {std::pair{"Sum", &sum},
                                     {"Mean", mean},
                                     {"Prod", prod},
                                     {"Max", amax},
                                     {"Min", amin},
                                     {"All", sporeling::all},
                                     {"Any", any}}) {
    all.add(join_text("Reduce", name), [reduce](A a) -> Value {
      const Dims axes = a.get(1, "axis").dims();
      if (axes.empty() && a.get(3, "skip_mode", false).flag()) return a[0];
      return reduce(a.tensor(0), axes, a.get(2, "keep_dims", false).flag());
    });
  }
  for (const auto& [name, reduce] : {std::pair{"SumExt", &sum}, {"MeanExt", mean}}) {
    all.add(name, [reduce](A a) -> Value {
      const Tensor x = a.tensor(0);
      const bool counts = reduce == sum && x.dtype() < DType::Float16;
      const DType dtype = a.get(3, "dtype", counts ? DType::Int64 : x.dtype()).dtype();
      return reduce(cast(x, dtype), a[1].dims(), a[2].flag());
    });
  }
  all.add("Max", [](A a) -> Value { return amax(a.tensor(0)); });
  all.add("Min", [](A a) -> Value { return amin(a.tensor(0)); });
  for (const auto locate : {argmax, argmin}) {
    all.add(locate == argmax ? "Argmax" : "Argmin", [locate](A a) -> Value {
      return cast(locate(a.tensor(0), a.get(1, "axis", -1).integer(), false),
                  a.get(2, "output_type", DType::Int32).dtype());
    });
  }
  for (const auto scan : {cumsum, cumprod}) {
    all.add(scan == cumsum ? "CumSum" : "CumProd", [scan](A a) -> Value {
      if (a.get(2, "exclusive", false).flag() || a.get(3, "reverse", false).flag()) {
        throw RareForm("An exclusive or reversed scan");
      }
      return scan(a.tensor(0), a[1].integer());
    });
  }
}

}  // namespace

void add_arrays(Operators& operators) {
  add_shapes(operators);
  add_creation(operators);
  add_indexing(operators);
  add_reductions(operators);
}

}  // namespace sporeling::mindir
